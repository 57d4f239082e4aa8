package projections

import (
	"cmp"
	"slices"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/kernel/hostcall"
	"github.com/skein/skein/protocol"
)

// Run is one call of an orchestrator's Run.
type Run struct {
	// Seq is that of the run_started event.
	Seq     int
	Started *events.RunStarted
	Ended   *events.RunEnded
	EndedAt time.Time
	// EndedSeq is that of the run_ended event, or 0.
	EndedSeq int
	// Answer is set once the run has ended with one.
	Answer *Answer
	Input  host.Input
	// Steps are the host calls so far. All but the last are done.
	Steps []*Step
	// Rescues is the version whose failed run this one carries on, or 0.
	Rescues int
	// Counted says that the run's end counts for or against its version.
	Counted bool
	Usage   protocol.Usage
	// Final is the final status that the run has moved to, if it has.
	Final host.Status
	// Surface is the one that GetActions returned last.
	Surface string
	// ModelError is the class of the last model call's failure, or "".
	ModelError host.ModelError
	// IdleCalls and IdleBytes count host calls, and their text, since the model's last turn.
	IdleCalls int
	IdleBytes int
	// Replying is the seq of the kernel's request for a reply during a wait, until it is answered or dropped.
	Replying int

	// instructions are the agent's, without the version's note.
	instructions string
	// iterationsBefore is how many of the budget's iterations had been used when the run started.
	iterationsBefore int
	requests         requests
	// lastReply is the model's latest reply that was not to an aside.
	lastReply host.Message
	// startedOver says that the run's first request showed the model none of its earlier replies.
	startedOver bool
}

// Step is one host call and, once it is done, its answer. Live runs and replay
// are both answered from here, so they cannot differ.
type Step struct {
	// Event holds the call's arguments.
	Event events.Event
	Done  bool
	// Answer lacks the surface of a GetActions, which the event names.
	Answer hostcall.Answer
	Batch  *Batch
	Wait   *Wait
	// Inner holds the calls of a code step.
	Inner []*Step
}

func newRun(seq int, started *events.RunStarted, input host.Input) *Run {
	run := &Run{Seq: seq, Started: started, Input: input, Counted: started.Activation != 0 || started.Trial != 0, instructions: input.Settings.Instructions}
	run.Input = run.InputWith(started.Note)
	run.requests.remember(input.History...)
	return run
}

// InputWith returns the run's input as it would be on a version that has this note for its agent.
func (r *Run) InputWith(note string) host.Input {
	input := r.Input
	input.Settings.Instructions = events.WithNote(r.instructions, note)
	return input
}

// Surfaces returns the hashes of the lists of actions that the open run has been given, which its replay needs.
func (s *State) Surfaces() (hashes []string) {
	if !s.Running() {
		return nil
	}
	for _, step := range s.Run.Steps {
		if listed, ok := step.Event.Body.(*events.ActionsListed); ok && !slices.Contains(hashes, listed.Surface) {
			hashes = append(hashes, listed.Surface)
		}
	}
	return hashes
}

func unfinished(steps []*Step) *Step {
	if len(steps) == 0 || steps[len(steps)-1].Done {
		return nil
	}
	return steps[len(steps)-1]
}

// Code returns the code step that is under way, or nil.
func (r *Run) Code() *Step {
	if step := unfinished(r.Steps); step != nil {
		if _, ok := step.Event.Body.(*events.CodeStarted); ok {
			return step
		}
	}
	return nil
}

// Pending returns the call that the orchestrator, or its code step, waits for.
// It is nil if the next move is theirs.
func (r *Run) Pending() *Step {
	if code := r.Code(); code != nil {
		return unfinished(code.Inner)
	}
	return unfinished(r.Steps)
}

// Batch returns the calls that are under way, or nil.
func (r *Run) Batch() *Batch {
	if step := r.Pending(); step != nil {
		return step.Batch
	}
	return nil
}

// begin adds a step. It returns nil if another is still pending.
func (r *Run) begin(e events.Event, bytes int) *Step {
	if r.Pending() != nil {
		return nil
	}
	step := &Step{Event: e}
	if code := r.Code(); code != nil {
		code.Inner = append(code.Inner, step)
		return step
	}
	r.Steps = append(r.Steps, step)
	r.IdleCalls++
	r.IdleBytes += bytes
	return step
}

// answer adds a step that is done at once.
func (r *Run) answer(e events.Event, bytes int, answer hostcall.Answer) bool {
	step := r.begin(e, bytes)
	if step != nil {
		step.Done, step.Answer = true, answer
	}
	return step != nil
}

// pending returns the pending step and its event's body, if that is a T.
func pending[T events.Body](r *Run) (step *Step, asked T, ok bool) {
	if step = r.Pending(); step != nil {
		asked, ok = step.Event.Body.(T)
	}
	return step, asked, ok
}

func (s *State) hostCall(e events.Event) (fits bool) {
	run := s.Run
	switch body := e.Body.(type) {
	case *events.SignalsChecked:
		return s.signalsChecked(e, body)
	case *events.BudgetChecked:
		budget := s.Budget(body)
		return run.answer(e, 0, hostcall.Answer{Budget: &budget})
	case *events.ActionsListed:
		run.Surface = body.Surface
		return run.answer(e, 0, hostcall.Answer{})
	case *events.CheckpointSaved:
		s.Checkpoint = body.State
		s.identities.checkpointSaved()
		s.waits.takenBeforeCheckpoint = len(s.waits.taken)
		return run.answer(e, len(body.State), hostcall.Answer{})
	case *events.NoteEmitted:
		return run.answer(e, len(body.Name)+len(body.Text), hostcall.Answer{})
	case *events.TransitionRequested:
		return s.transitionRequested(e, body)
	case *events.WaitRequested:
		return run.Code() == nil && s.waitRequested(e, body)
	case *events.WaitEnded:
		return s.waitEnded(e, body)
	case *events.DocsRequested:
		return run.begin(e, len(body.Query)) != nil
	case *events.DocsRetrieved:
		step, _, ok := pending[*events.DocsRequested](run)
		if ok {
			step.Done, step.Answer.Docs = true, body.Docs
		}
		return ok
	case *events.ModelRequested:
		if body.Waiting {
			return s.replyRequested(e, body)
		}
		return run.modelRequested(e, body)
	case *events.ModelReplied:
		if run.Replying != 0 {
			s.replied(e, body)
			return true
		}
		return s.modelReplied(e, body)
	case *events.CodeStarted:
		return run.Code() == nil && run.begin(e, len(body.Code)) != nil
	case *events.CodeFinished:
		return s.codeFinished(e, body)
	case *events.ActionsRequested:
		return s.actionsRequested(e, body)
	}
	return run.Batch() != nil && s.batchEvent(e, run.Pending())
}

func (s *State) signalsChecked(e events.Event, body *events.SignalsChecked) bool {
	if body.Messages < 0 || body.Messages > len(s.Inbox) {
		return false
	}
	signals := &host.Signals{Stop: body.Stop}
	if body.Messages > 0 {
		signals.Messages, s.Inbox = s.Inbox[:body.Messages:body.Messages], s.Inbox[body.Messages:]
		s.History.add(signals.Messages...)
		if slices.ContainsFunc(signals.Messages, sentByUser) {
			s.identities.unmatched = nil // calls made for a new message are new calls
		}
		s.Run.requests.remember(signals.Messages...)
	}
	return s.Run.answer(e, 0, hostcall.Answer{Signals: signals})
}

func (s *State) transitionRequested(e events.Event, body *events.TransitionRequested) bool {
	step := s.Run.begin(e, 0)
	switch {
	case step == nil:
		return false
	case body.Status == host.StatusSuspended:
		s.Suspend = true
	case body.Status == host.StatusWaiting:
		step.Done = len(s.Inbox) > 0
	case body.Status.Final():
		s.Run.Final, step.Done = body.Status, true
	default:
		step.Done = true
	}
	return true
}

func (r *Run) modelRequested(e events.Event, body *events.ModelRequested) bool {
	first := r.requests.latest == nil
	if r.begin(e, 0) == nil || !r.requests.apply(body) {
		return false
	}
	if first && !body.Aside {
		r.startedOver = !slices.ContainsFunc(r.requests.conversation.raw, func(m host.Message) bool { return m.Role == host.RoleAssistant })
	}
	return true
}

func (s *State) modelReplied(e events.Event, body *events.ModelReplied) bool {
	run := s.Run
	step, asked, ok := pending[*events.ModelRequested](run)
	if !ok {
		return false
	}
	reply := &host.Reply{
		Finish: body.Finish, InputTokens: cmp.Or(body.PromptTokens, body.Usage.InputTokens), OutputTokens: body.Usage.OutputTokens,
		Error: body.Error, Detail: body.Detail, ContextTokens: body.ContextTokens,
	}
	step.Done, step.Answer.Reply = true, reply
	run.ModelError = body.Error
	if body.Error == host.ModelStaleSurface {
		return true
	}
	run.Usage = run.Usage.Add(body.Usage)
	s.Spending.modelCall(asked.Aside, body.Usage)
	if !asked.Aside {
		run.IdleCalls, run.IdleBytes = 0, 0
		run.requests.counted(reply.InputTokens, body.Usage.Estimated)
	}
	if body.Error == "" {
		reply.Message = host.Message{Seq: e.Seq, Role: host.RoleAssistant, Text: body.Text, Calls: body.Calls, Opaque: body.Opaque}
		run.requests.remember(reply.Message)
		if !asked.Aside {
			s.History.reply(reply.Message)
			run.lastReply = reply.Message
		}
	}
	return true
}
