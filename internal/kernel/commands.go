package kernel

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

// Create makes the thread, unless it exists with the same goal. It does not wake it.
func (k *Kernel) Create(now time.Time, created events.ThreadCreated) error {
	if k.state.Created != nil || k.state.Deleted {
		return k.SameGoal(created.Goal, created.Parent)
	}
	k.setTime(now)
	created.Format, created.Goal.ID = events.Format, ""
	created.Goal.Attachments = k.keepAttachments(created.Goal.Attachments)
	k.emit(&created)
	k.mustNotifyParent, k.fresh = true, true
	return nil
}

// SameGoal returns nil if the thread exists with this goal and parent, and
// ErrConflict if its id is otherwise taken.
func (k *Kernel) SameGoal(goal protocol.Goal, parent string) error {
	switch s := k.state; {
	case s.Deleted:
		return protocol.ErrConflict.Errorf("thread %s was deleted, and its id stays taken; choose another", k.id)
	case s.Created == nil:
		return k.Exists()
	// A child's goal is not compared: its parent derives it, and may have lost actions since.
	case s.Created.Parent == parent && (parent != "" || bytes.Equal(canonical(goal), canonical(s.Created.Goal))):
		return nil
	}
	return protocol.ErrConflict.Errorf("thread %s exists with another goal; choose another id, or follow up with `skein send`", k.id)
}

func canonical(goal protocol.Goal) []byte {
	goal.ID, goal.Agent = "", cmp.Or(goal.Agent, protocol.DefaultAgent)
	goal.Attachments, _ = events.Detach(goal.Attachments)
	goal.Priority = "" // its default depends on how the goal was sent
	if goal.OutputSchema = goal.OutputSchema.Clone(); len(goal.OutputSchema) > 0 {
		_ = goal.OutputSchema.Canonicalize() // it has been parsed; if this fails, it is compared as written
	}
	return protocol.Marshal(goal)
}

// Reject records an invalid goal as a failed thread. It is for queued goals, whose sender gets no reply.
func (k *Kernel) Reject(now time.Time, created events.ThreadCreated, detail string) error {
	if err := k.Create(now, created); err != nil {
		return err
	}
	if k.state.Status == host.StatusCreated {
		k.emit(&events.StatusChanged{Status: host.StatusFailed, Reason: host.ReasonInvalidGoal, Detail: valid(protocol.Cut(detail, detailBytes))})
		k.publishResult()
	}
	return nil
}

// Signal takes a signal, which has passed Validate, and wakes the thread.
func (k *Kernel) Signal(now time.Time, signal protocol.Signal) error {
	return k.SignalBy(now, signal, "", false)
}

// SignalBy is Signal, and records who sent it. An end user may not stop a suspended thread, since a retry would then carry it on.
func (k *Kernel) SignalBy(now time.Time, signal protocol.Signal, by string, endUser bool) error {
	if err := k.Exists(); err != nil {
		return err
	}
	if endUser && signal.Signal == protocol.SignalStop && k.state.Suspended() {
		return protocol.ErrForbidden.Errorf("permission denied: a token, or a key with an owner, may not stop a suspended thread")
	}
	k.setTime(now)
	if !k.state.HasSignal(signal.Key) {
		changes, err := k.checkSignal(signal)
		if err != nil {
			return err
		}
		if changes {
			k.receiveFrom(by, signal)
		}
		k.resumed = k.resumed || signal.Signal == protocol.SignalResume
	}
	k.Wake(now)
	return nil
}

func (k *Kernel) receive(signal protocol.Signal) { k.receiveFrom("", signal) }

func (k *Kernel) receiveFrom(by string, signal protocol.Signal) {
	k.emit(&events.SignalReceived{By: by, Signal: signal.Signal, Name: valid(signal.Name), Text: valid(signal.Text), Key: signal.Key, Attachments: k.keepAttachments(signal.Attachments)})
	k.forwardToChildren(signal)
	k.leaveForNextOwner()
	k.Flush()
}

// leaveForNextOwner marks a waiting or suspended thread as running, if this kernel is draining and so cannot act on
// what the thread was just sent. Only a thread that is marked as running is recovered.
func (k *Kernel) leaveForNextOwner() {
	if k.draining && k.state.Running() && k.state.Status != host.StatusRunning {
		k.emit(&events.StatusChanged{Status: host.StatusRunning})
	}
}

// checkSignal reports whether a signal would change anything, or why the thread cannot take it.
func (k *Kernel) checkSignal(signal protocol.Signal) (bool, error) {
	s := k.state
	ended := s.Status.Final() && s.Due == ""
	switch signal.Signal {
	case protocol.SignalStop:
		return !ended && !s.Stop, nil
	case protocol.SignalResume:
		return s.Suspend || s.Status == host.StatusWaiting && len(k.children()) > 0, nil
	case protocol.SignalSuspend:
		if ended {
			return false, protocol.ErrConflict.Errorf("thread %s is %s, so there is nothing to suspend", k.id, s.Status)
		}
		return !s.Suspend, nil
	case protocol.SignalRetry:
		if !ended || s.Status == host.StatusCompleted {
			return false, protocol.ErrConflict.Errorf("thread %s is %s; only a failed or stopped thread can be retried", k.id, s.Status)
		}
	case protocol.SignalInject:
		// Any client may send one, and it would speak as the user of a thread that can write the orchestrator.
		if slices.Contains(s.Settings.Grant.Private, events.PrivateMission) {
			return false, protocol.ErrConflict.Errorf("thread %s is a mission, which takes no messages; deny its patch with a reason, or start another with `skein improve`", k.id)
		}
		if s.Unread() >= maxUnreadMessages {
			return false, protocol.ErrBusy.Errorf("thread %s has %d messages that it has not read yet; wait for it to catch up", k.id, s.Unread())
		}
	case protocol.SignalEvent:
		if err := k.checkEvent(signal.Name); err != nil {
			return false, err
		}
	case protocol.SignalRevoke:
	}
	switch {
	case s.Ended.Reason == host.ReasonInvalidGoal:
		return false, protocol.ErrConflict.Errorf("thread %s only records a goal that was refused; correct the goal and submit it again", k.id)
	case s.Seq >= protocol.MaxEvents:
		return false, protocol.ErrTooLarge.Errorf("thread %s has reached the limit of %d events; start a new one", k.id, protocol.MaxEvents)
	}
	return true, nil
}

// maxUnreadMessages bounds the messages that wait for a thread.
const maxUnreadMessages = 100

// forwardToChildren passes a signal on to the children. A stop is not sent here, but when their calls are
// cancelled.
func (k *Kernel) forwardToChildren(signal protocol.Signal) {
	switch signal.Signal {
	case protocol.SignalResume:
		k.toResume = map[string]bool{}
		for _, call := range k.children() {
			k.toResume[call.Started.Child] = true
			if j := k.jobOf(call.Started.Index); j != nil {
				j.askAgain = true
			}
		}
	case protocol.SignalSuspend:
		k.toResume = nil
		fallthrough
	case protocol.SignalRevoke:
		for _, call := range k.children() {
			k.afterBarrier(0, SignalChild{protocol.Signal{ID: call.Started.Child, Signal: signal.Signal, Text: signal.Text}})
		}
	default:
	}
}

// NonceFrom derives a thread's nonce from a unique name that a backup keeps: the id of its queued goal, or the key of the
// call that spawned it. If the thread is created again after a restore, its calls then have the same idempotency keys.
func NonceFrom(origin string) string { return events.Hash([]byte("nonce " + origin))[:16] }
