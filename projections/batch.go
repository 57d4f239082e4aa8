package projections

import (
	"cmp"
	"slices"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

// Batch is the calls of one ExecuteActions.
type Batch struct {
	// Seq is that of the actions_requested event.
	Seq   int
	Calls []Call
	open  int
	// reply is the latest one that the model gave while a call waited for approval.
	reply string
}

// Call is one call of a batch, and how far it has come.
type Call struct {
	host.Call
	// Approval was asked for by event ApprovalSeq, at ApprovalAt.
	Approval    *events.ApprovalRequested
	ApprovalSeq int
	ApprovalAt  time.Time
	Decision    *events.ApprovalDecided
	Started     *events.ActionStarted
	// Waiting is set while the child that the call spawned waits.
	Waiting *events.ChildWaiting
	// Wait is the call's latest wait until it has a result. For a spawn, it is for the message or event that the child needs.
	Wait   *Wait
	Result *host.Result
	// Whole is the hash of the blob that holds all of the result's output, if the result has only a part.
	Whole string
	// Outage is set if the result is an error because the tool's server gave no answer.
	Outage bool
	// Earlier is the call of an earlier run that this one repeats, or nil. It has started and has a result.
	Earlier *Call
	callIdentity
	// edited holds the arguments that an approver gave, and notes what the model is told of the decisions.
	edited string
	notes  []host.Message
}

// Undecided reports whether the call waits for a person.
func (c *Call) Undecided() bool { return c.Approval != nil && c.Decision == nil && c.Result == nil }

// Paused reports whether the call's action has asked for a wait, or its child waits.
func (c *Call) Paused() bool { return c.Waiting != nil || c.Wait != nil && c.Started.Child == "" }

// forked leaves the calls' approvals and keys to the original.
func (b *Batch) forked() {
	for i := range b.Calls {
		call := &b.Calls[i]
		call.Approval, call.Decision, call.key = nil, nil, ""
		if call.Wait != nil && (call.Wait.Result || call.Wait.State != "") {
			call.Wait = nil // the tool will answer the original
		}
		if call.Started == nil {
			call.edited, call.editedContent, call.notes = "", "", nil
		}
	}
}

func (b *Batch) forgetWaitingChildren() {
	for i := range b.Calls {
		b.Calls[i].Waiting = nil
	}
}

func (b *Batch) unfinished(index int) *Call {
	if index < 0 || index >= len(b.Calls) || b.Calls[index].Result != nil {
		return nil
	}
	return &b.Calls[index]
}

func (s *State) actionsRequested(e events.Event, body *events.ActionsRequested) bool {
	batch := &Batch{Seq: e.Seq, Calls: make([]Call, len(body.Calls)), open: len(body.Calls)}
	bytes := 0
	for i, call := range body.Calls {
		call.Arguments = cmp.Or(call.Arguments, "{}")
		batch.Calls[i].Call = call
		bytes += len(call.Arguments)
	}
	step := s.Run.begin(e, bytes)
	if step == nil {
		return false
	}
	for i := range batch.Calls {
		s.identities.requested(&batch.Calls[i], s.Run)
	}
	step.Batch, step.Done = batch, batch.open == 0
	s.Run.IdleCalls += max(len(body.Calls)-1, 0)
	return true
}

func (s *State) batchEvent(e events.Event, step *Step) (fits bool) {
	batch := step.Batch
	var call *Call
	switch body := e.Body.(type) {
	case *events.ApprovalRequested:
		if call = batch.unfinished(body.Index); call != nil {
			call.Approval, call.ApprovalSeq, call.ApprovalAt, call.Decision = body, e.Seq, e.Time, nil
			s.decided(e.Seq, nil)
		}
	case *events.ApprovalDecided:
		index := slices.IndexFunc(batch.Calls, func(c Call) bool { return c.Undecided() && c.ApprovalSeq == body.Request })
		if call = batch.unfinished(index); call != nil {
			s.approvalDecided(e, call, body)
		}
	case *events.ActionStarted:
		if call = batch.unfinished(body.Index); call != nil {
			call.Started = body
			s.actionStarted(body)
			s.identifyStarted(batch, body)
		}
	case *events.ChildWaiting:
		if call = batch.unfinished(body.Index); call != nil && call.Started != nil {
			s.childWaiting(e, call, body)
		}
	case *events.ActionWaiting:
		if call = batch.unfinished(body.Index); call == nil || call.Started == nil {
			return false
		}
		call.Wait = s.newWait(e, body.Wait, body.State)
	case *events.ActionFinished:
		if call = batch.unfinished(body.Index); call != nil {
			s.actionFinished(e, body, step, call)
		}
	}
	return call != nil
}

func (s *State) decided(request int, decision *events.ApprovalDecided) {
	if s.Decisions == nil {
		s.Decisions = map[int]*events.ApprovalDecided{}
	}
	s.Decisions[request] = decision
}

func (s *State) actionStarted(body *events.ActionStarted) {
	for i := range s.Quotas {
		if protocol.Matches(body.Action, s.Quotas[i].Actions) {
			s.Quotas[i].Used++
		}
	}
	if body.Child != "" {
		s.Spending.Children++
	}
}

func (s *State) actionFinished(e events.Event, body *events.ActionFinished, step *Step, call *Call) {
	s.closeWait(step.Batch, body)
	call.Waiting, call.Whole, call.Outage = nil, body.Whole, body.Outage
	call.Result = &host.Result{
		Seq: e.Seq, CallID: call.ID, Name: call.Name, Output: body.Output, Error: body.Error, Terminate: body.Terminate,
	}
	if body.Trusted {
		s.Run.requests.trust(call.Result)
	}
	if body.Spent != nil {
		s.Spending.child(*body.Spent)
	}
	if grant := &s.Settings.Grant; body.Whole != "" && !slices.Contains(grant.Private, events.PrivateOutput) {
		grant.Private = append(slices.Clip(grant.Private), events.PrivateOutput)
		s.GrantChanges++
	}
	s.stopReplying(e)
	s.deliverNotes(call)
	if step.Batch.open--; step.Batch.open > 0 {
		return
	}
	s.closeReplies()
	inCode := s.Run.Code() != nil
	step.Done, step.Answer.Results = true, make([]host.Result, len(step.Batch.Calls))
	for i, call := range step.Batch.Calls {
		step.Answer.Results[i] = *call.Result
		if !inCode {
			s.Run.requests.remember(call.Result.Message())
			s.History.result(call.Effective(), *call.Result)
		}
	}
}
