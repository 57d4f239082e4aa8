package kernel

import (
	"fmt"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/kernel/policy"
	"github.com/skein/skein/projections"
	"github.com/skein/skein/protocol"
)

// There is one kind of wait, for a message, an event, a late result or a time. The orchestrator asks for it with
// a host call, and an action by returning a policy.Pause. A parent waits in the same way for what its child needs.

// waitAsked returns the event for a host call's JSON, or nil if a worker could not have sent that.
func waitAsked(text string) events.Body {
	asked := &events.WaitRequested{}
	if protocol.Unmarshal([]byte(text), &asked.Wait) != nil || asked.Result {
		return nil
	}
	return asked
}

// waitBreach says which rule of the host a wait breaks, if any.
func waitBreach(wait events.Wait) string {
	if err := protocol.CheckEventName(wait.Event); wait.Event != "" && err != nil {
		return "it waited for an event, but " + err.Error()
	}
	if len(wait.Question) > protocol.MaxQuestionBytes {
		return fmt.Sprintf("it asked a question of %d bytes; the limit is %d", len(wait.Question), protocol.MaxQuestionBytes)
	}
	return ""
}

// endOf returns the event that ends a wait now, or nil if it goes on.
func (k *Kernel) endOf(wait *projections.Wait) *events.WaitEnded {
	if by, seq := k.state.Arrived(wait); seq != 0 {
		return &events.WaitEnded{By: by, Signal: seq}
	}
	// An evaluation skips the time, except where the case's next message is to end the wait.
	skip := k.state.Settings.Evaluation != nil && !wait.Message && wait.Question == ""
	if !wait.Deadline.IsZero() && (skip || !k.now.Before(wait.Deadline)) {
		return &events.WaitEnded{By: host.ByTime}
	}
	return nil
}

// stepHostWait advances the orchestrator's own wait.
func (k *Kernel) stepHostWait(wait *projections.Wait) bool {
	ended := k.endOf(wait)
	if ended == nil {
		k.parkOrSleep()
		return false
	}
	if !k.proceed() {
		return false
	}
	k.emit(ended)
	return true
}

// parkOrSleep leaves a thread that has nothing to do. In a short sleep it stays running and keeps its worker.
func (k *Kernel) parkOrSleep() {
	if k.state.Sleeping() {
		k.proceed()
		k.Flush()
		return
	}
	k.park(host.StatusWaiting)
}

// sleeping reports whether the thread is in a short sleep that this kernel is to see out.
func (k *Kernel) sleeping() bool {
	return k.awake && !k.draining && k.state.Status == host.StatusRunning && k.state.Sleeping()
}

// stepCallWait advances a call whose wait is over, and which has no job. It reports whether it could.
func (k *Kernel) stepCallWait(batch *projections.Batch, index int) bool {
	if !k.proceed() {
		return false
	}
	call := &batch.Calls[index]
	wait := call.Wait
	again := wait.Woken != nil
	if !again {
		ended := k.endOf(wait)
		ended.Index = &index
		k.emit(ended)
	}
	ruling := k.rule(call)
	switch {
	case call.Started.Child != "":
		k.stepAction(batch, index, ruling) // it finds the child again, and passes the message or event on
	case wait.Result && wait.State == "":
		k.refuse(index, call, host.ActionUnknown, fmt.Sprintf("%s accepted the call, but no result came by %s, so its outcome is unknown: "+
			"it may or may not have taken effect. Check before you repeat it.", call.Name, wait.Deadline.Format(time.RFC3339)))
	case ruling.Refusal != "" && !ruling.Remote:
		k.interrupt(index, call, "The thread lost the right to this action")
	default:
		k.startAction(batch, index, ruling, false, &policy.Resumption{
			By: wait.Woken.By, Text: wait.Woken.Message.Text, State: wait.State, Now: time.UnixMicro(int64(wait.Woken.UnixMicro)).UTC(), Again: again,
		})
	}
	return true
}

// waitIsOver reports whether a call has waited, and can go on.
func (k *Kernel) waitIsOver(call *projections.Call) bool {
	switch wait := call.Wait; {
	case wait == nil:
		return false
	case call.Started.Child != "":
		// Until the child has been asked again, it may no longer need what it did.
		return call.Waiting != nil && wait.Woken == nil && k.endOf(wait) != nil
	default:
		return wait.Woken != nil || k.endOf(wait) != nil
	}
}

// relayed returns the signal by which a call passes on what its child waits for, or nil. Its key makes resending safe.
func relayed(call *projections.Call) *protocol.Signal {
	wait := call.Wait
	if wait == nil || wait.Woken == nil {
		return nil
	}
	signal := &protocol.Signal{ID: call.Started.Child, Signal: protocol.SignalInject, Text: wait.Woken.Message.Text, Key: fmt.Sprint("parent-signal-", wait.Signal)}
	if wait.Woken.By == host.ByEvent {
		signal.Signal, signal.Name = protocol.SignalEvent, wait.Event
	}
	return signal
}

// checkEvent refuses an event if the thread keeps too many, unless it waits for this one.
func (k *Kernel) checkEvent(name string) error {
	kept, bytes := k.state.KeptEvents()
	if full := kept >= protocol.MaxKeptEvents || bytes >= protocol.MaxKeptEventBytes; full && k.state.Thread().Event != name {
		return protocol.ErrBusy.Errorf("thread %s keeps %d events of %d bytes that it has not waited for; check their names, or let it catch up", k.id, kept, bytes)
	}
	return nil
}
