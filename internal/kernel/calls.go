package kernel

import (
	"fmt"
	"slices"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/kernel/hostcall"
	"github.com/skein/skein/projections"
	"github.com/skein/skein/protocol"
)

// Asked returns the event that records a call's arguments, or nil for a last
// call. Text is made valid UTF-8, so that the state is the same after a restart.
func Asked(call hostcall.Call) events.Body {
	switch call.Kind {
	case hostcall.Model:
		for i := range call.Request.Add {
			m := &call.Request.Add[i]
			m.Role, m.Text, m.CallID, m.Opaque = valid(m.Role), valid(m.Text), valid(m.CallID), valid(m.Opaque)
			validCalls(m.Calls)
		}
		return call.Request
	case hostcall.Actions:
		validCalls(call.Calls)
		return &events.ActionsRequested{Calls: call.Calls}
	case hostcall.CodeStep:
		return &events.CodeStarted{Code: valid(call.Text)}
	case hostcall.Signals:
		return &events.SignalsChecked{}
	case hostcall.Budget:
		return &events.BudgetChecked{}
	case hostcall.Surface:
		return &events.ActionsListed{}
	case hostcall.Docs:
		return &events.DocsRequested{Query: valid(call.Text), Limit: call.Limit}
	case hostcall.Checkpoint:
		return &events.CheckpointSaved{State: valid(call.Text)}
	case hostcall.Note:
		return &events.NoteEmitted{Name: valid(call.Name), Text: valid(call.Text)}
	case hostcall.Transition:
		return &events.TransitionRequested{Status: host.Status(call.Text)}
	case hostcall.Wait:
		return waitAsked(call.Text)
	default:
		return nil
	}
}

// hasArguments reports whether an event holds a call's arguments, which replay compares, and not its result.
func hasArguments(asked events.Body) bool {
	switch asked.(type) {
	case *events.SignalsChecked, *events.BudgetChecked, *events.ActionsListed:
		return false
	}
	return true
}

// oneWay reports whether an event records a call that gets no answer.
func oneWay(asked events.Body) bool {
	switch asked.(type) {
	case *events.CheckpointSaved, *events.NoteEmitted:
		return true
	}
	return false
}

// cancelled returns the event that answers a pending call when its run ends first, or nil if there is no single one.
func cancelled(asked events.Body, cause string) events.Body {
	switch asked.(type) {
	case *events.ModelRequested:
		return &events.ModelReplied{Error: host.ModelStopped, Detail: cause + "."}
	case *events.DocsRequested:
		return &events.DocsRetrieved{Error: cause + "."}
	case *events.WaitRequested:
		return &events.WaitEnded{By: host.ByStop}
	}
	return nil
}

// stepCall starts the work that a pending call needs, and reports whether the kernel can go on at once.
func (k *Kernel) stepCall(step *projections.Step) bool {
	switch asked := step.Event.Body.(type) {
	case *events.ActionsRequested:
		return k.stepBatch(step.Batch)
	case *events.ModelRequested:
		return !k.hasJob(callJob) && k.proceed() && k.callModel(step.Event.Seq)
	case *events.DocsRequested:
		return !k.hasJob(callJob) && k.proceed() && k.searchDocs(asked)
	case *events.WaitRequested:
		return k.stepHostWait(step.Wait)
	}
	// The orchestrator has asked to wait for a message.
	k.park(host.StatusWaiting)
	return false
}

// Calls takes a session's host calls, in the order that it made them.
func (k *Kernel) Calls(now time.Time, id ID, calls []hostcall.Call) {
	k.setTime(now)
	for _, call := range calls {
		switch from := k.session(id); {
		case from == nil || call.Kind == hostcall.Print:
		case from.tape.Next() != nil:
			k.replayed(from, call)
		case from == k.code:
			k.codeCall(call)
		default:
			k.orchestratorCall(call)
		}
	}
	k.advance()
}

func (k *Kernel) replayed(from *session, call hostcall.Call) {
	divergence := from.tape.Match(call)
	switch {
	case divergence == nil:
	case from == k.code:
		k.failCode("the code was interrupted, and did not make the same calls when it was run again; the calls listed were made")
	default:
		from.tape.next-- // it is still replaying, as far as blame goes
		k.fault(host.ReasonOrchestratorError, divergence.Error())
	}
}

// log records a session's new call.
func (k *Kernel) log(from *session, call hostcall.Call, body events.Body) {
	k.emit(body)
	k.lost = 0
	from.tape.next++
	if call.Local || !call.Kind.Answered() {
		from.answered++
	}
}

func (k *Kernel) orchestratorCall(call hostcall.Call) {
	if call.Kind == hostcall.Return {
		k.returned(*call.Outcome)
		return
	}
	body := Asked(call)
	if reason, breach := k.breach(body); breach != "" {
		k.fault(reason, breach)
		return
	}
	if _, asksModel := body.(*events.ModelRequested); asksModel && k.rolledBack() {
		k.end(k.moved())
		return
	}
	if !k.allowed(body) {
		return
	}
	switch body := body.(type) {
	case *events.SignalsChecked:
		if !call.Local {
			body.Messages, body.Stop = len(k.state.Inbox), k.state.Stop
		}
	case *events.BudgetChecked:
		*body = k.orchestrator.budget
		if !call.Local {
			*body = k.checkBudget()
		}
	case *events.ActionsListed:
		body.Surface = k.state.Run.Surface
		if !call.Local {
			body.Surface = k.offer()
		}
	}
	k.log(k.orchestrator, call, body)
}

// breach says which rule of the host a call breaks, if any.
func (k *Kernel) breach(body events.Body) (host.Reason, string) {
	run := k.state.Run
	if body == nil || run.Pending() != nil || run.Code() != nil {
		return host.ReasonOrchestratorError, "its worker made a call out of turn"
	}
	if run.IdleCalls >= protocol.MaxIdleCalls || run.IdleBytes > protocol.MaxIdleBytes {
		return host.ReasonOrchestratorError, fmt.Sprintf("it made %d host calls with %d bytes of text without a turn of the model; the limits are %d and %d",
			run.IdleCalls, run.IdleBytes, protocol.MaxIdleCalls, protocol.MaxIdleBytes)
	}
	switch body := body.(type) {
	case *events.NoteEmitted:
		return "", ""
	case *events.CheckpointSaved:
		if limit := k.state.Settings.CheckpointBytes; len(body.State) > limit {
			return host.ReasonCheckpointFailed, fmt.Sprintf("it saved a checkpoint of %d bytes; the limit is %d", len(body.State), limit)
		}
		return "", ""
	case *events.TransitionRequested:
		if body.Status == host.StatusCreated || !slices.Contains(protocol.Statuses(), body.Status) {
			return host.ReasonPlannerContract, fmt.Sprintf("a running thread cannot move to the status %.40q", body.Status)
		}
	case *events.WaitRequested:
		if breach := waitBreach(body.Wait); breach != "" {
			return host.ReasonPlannerContract, breach
		}
	case *events.ActionsRequested:
		if len(body.Calls) > protocol.MaxCalls {
			return host.ReasonPlannerContract, fmt.Sprintf("it asked for %d actions at once; the limit is %d", len(body.Calls), protocol.MaxCalls)
		}
	case *events.ModelRequested:
		if !run.Fits(body) {
			return host.ReasonOrchestratorError, "its worker sent a request that refers to messages the run does not have"
		}
	}
	if run.Final != "" {
		return host.ReasonPlannerContract, fmt.Sprintf("it went on with %s after moving to the final status %s", body.Type(), run.Final)
	}
	return "", ""
}

// allowed ends the run, through no fault of its source, if a stop or a budget forbids the call.
func (k *Kernel) allowed(body events.Body) bool {
	if k.state.Seq >= protocol.MaxEvents {
		k.end(failure(host.ReasonIterationLimit, events.VerdictNeutral,
			fmt.Sprintf("The thread has reached the limit of %d events. Start a new one.", protocol.MaxEvents)))
		return false
	}
	switch body := body.(type) {
	case *events.ModelRequested:
		if reason := k.exhausted(body.Aside); reason != "" {
			k.end(k.overBudget(reason))
			return false
		}
	case *events.ActionsRequested, *events.CodeStarted, *events.DocsRequested, *events.TransitionRequested, *events.WaitRequested:
	default:
		return true
	}
	if k.state.Stop {
		k.endSessions()
	}
	return !k.state.Stop
}

func (k *Kernel) codeCall(call hostcall.Call) {
	run := k.state.Run
	asks := call.Kind == hostcall.Model && call.Request.Aside && call.Request.Surface == "" && run.Fits(call.Request)
	switch {
	case run.Pending() != nil:
		k.fault(host.ReasonOrchestratorError, "the worker of its code step made a call out of turn")
	case call.Kind == hostcall.CodeReturn:
		k.finishCode(*call.Code)
	case !asks && (call.Kind != hostcall.Actions || len(call.Calls) != 1):
		k.failCode("the code made a host call that a code step may not make")
	case len(run.Code().Inner) >= protocol.MaxCalls:
		k.failCode(fmt.Sprintf("the code made more than %d calls; split the work over several steps", protocol.MaxCalls))
	default:
		if body := Asked(call); k.allowed(body) {
			k.log(k.code, call, body)
		}
	}
}

// offer returns the hash of the thread's actions, and has their list stored before the event that names it.
func (k *Kernel) offer() string {
	offer := k.view().Offer()
	if _, known := k.surfaces[offer.Blob.Hash]; !known {
		if k.surfaces == nil {
			k.surfaces = map[string]host.Surface{}
		}
		k.surfaces[offer.Blob.Hash] = offer.Surface
		k.entry.Shared = append(k.entry.Shared, offer.Blob)
	}
	return offer.Blob.Hash
}
