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

// shortSleep is the length from which a sleep makes the thread wait. A shorter one leaves it running.
const shortSleep = time.Minute

// Wait is a wait of the orchestrator's or of one call's.
type Wait struct {
	events.Wait
	// State is the action's own.
	State string
	// Deadline is when the wait ends by itself, or zero. It is never before the wait began.
	Deadline time.Time
	// Woken is set once the wait has ended, and Signal is the seq of the message or event that ended it.
	Woken  *hostcall.Woken
	Signal int

	began time.Time
	// shown is the seq at which the thread first settled with the question. Only a later message answers it.
	shown int
	// late is the seq of the first signal after the deadline, which came too late even if the timer has not fired.
	late int
}

// keptEvent is an event that no wait has taken yet.
type keptEvent struct {
	name    string
	message host.Message
}

// waits is what a thread remembers for its waits.
type waits struct {
	// any says that the thread has begun a wait, so a turn of any other costs nothing here.
	any  bool
	kept []keptEvent
	// taken holds the events that the orchestrator's own waits took in the latest run. The first takenBeforeCheckpoint precede its last checkpoint.
	taken                 []keptEvent
	takenBeforeCheckpoint int
	// skipped is the time that an evaluation has passed over. The thread's clock is ahead by as much.
	skipped time.Duration
	// completions holds the digest of each completion that counted, by its call's key.
	completions map[string]string
}

func (w *Wait) open() bool { return w != nil && w.Woken == nil }

func (w *Wait) short() bool {
	return !w.Message && w.Question == "" && w.Event == "" && !w.Result && w.Deadline.Sub(w.began) < shortSleep
}

// KeptEvents counts the events that no wait has taken, and the bytes of their texts.
func (s *State) KeptEvents() (count, bytes int) {
	for _, kept := range s.waits.kept {
		bytes += len(kept.message.Text)
	}
	return len(s.waits.kept), bytes
}

// Completion returns the digest of the completion that ended the call with this key, or "".
func (s *State) Completion(key string) string { return s.waits.completions[key] }

func (s *State) newWait(e events.Event, asked events.Wait, state string) *Wait {
	s.waits.any = true
	if !asked.Until.IsZero() {
		asked.Until = asked.Until.Add(-s.waits.skipped)
	}
	return &Wait{Wait: asked, State: state, Deadline: asked.Waiting(e.Time).Until, began: e.Time}
}

// earliest treats the zero time as never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// openWaits returns the waits that have not ended. Those that stand for a child's are among them.
func (s *State) openWaits() (open []*Wait) {
	if !s.waits.any || !s.Running() || s.Run.Pending() == nil {
		return nil
	}
	step := s.Run.Pending()
	if step.Wait.open() {
		return []*Wait{step.Wait}
	}
	if step.Batch != nil {
		for i := range step.Batch.Calls {
			if wait := step.Batch.Calls[i].Wait; wait.open() {
				open = append(open, wait)
			}
		}
	}
	return open
}

// Sleeping reports whether the open run is in a short sleep, which leaves the thread running.
func (s *State) Sleeping() bool { return slices.ContainsFunc(s.openWaits(), (*Wait).short) }

// NextDeadline returns the first time after another at which one of the thread's own waits runs out, or zero.
func (s *State) NextDeadline(after time.Time) (next time.Time) {
	for _, wait := range s.openWaits() {
		if wait.Deadline.After(after) {
			next = earliest(next, wait.Deadline)
		}
	}
	return next
}

// Arrived returns the message or the event that ends a wait, whichever came first, or a zero seq.
func (s *State) Arrived(w *Wait) (by host.WakeCause, seq int) {
	inTime := func(m host.Message) bool { return w.late == 0 || m.Seq < w.late }
	if w.Message && w.Question == "" || w.shown > 0 {
		if i := slices.IndexFunc(s.Inbox, func(m host.Message) bool { return sentByUser(m) && m.Seq > w.shown && inTime(m) }); i >= 0 {
			by, seq = host.ByMessage, s.Inbox[i].Seq
		}
	}
	i := slices.IndexFunc(s.waits.kept, func(kept keptEvent) bool { return kept.name == w.Event && inTime(kept.message) })
	if i >= 0 && (seq == 0 || s.waits.kept[i].message.Seq < seq) {
		return host.ByEvent, s.waits.kept[i].message.Seq
	}
	return by, seq
}

// signalArrived keeps an event, and notes for which waits a message or an event comes too late.
func (s *State) signalArrived(e events.Event, body *events.SignalReceived) {
	for _, wait := range s.openWaits() {
		if wait.late == 0 && !wait.Deadline.IsZero() && e.Time.After(wait.Deadline) {
			wait.late = e.Seq
		}
	}
	if body.Signal == protocol.SignalEvent {
		s.waits.kept = append(s.waits.kept, keptEvent{body.Name, host.Message{Seq: e.Seq, Role: host.RoleUser, Untrusted: true, Text: body.Text}})
	}
}

// showQuestion marks the question that a thread shows as it starts to wait. It shows one at a time.
func (s *State) showQuestion(seq int) {
	for _, wait := range s.openWaits() {
		if wait.Question != "" {
			wait.shown = cmp.Or(wait.shown, seq)
			return
		}
	}
}

func (s *State) waitRequested(e events.Event, body *events.WaitRequested) bool {
	if body.Wait == (events.Wait{}) {
		return s.Run.answer(e, 0, hostcall.Answer{Woken: &hostcall.Woken{By: host.ByTime, UnixMicro: s.clockAt(e)}})
	}
	step := s.Run.begin(e, len(body.Question))
	if step != nil {
		step.Wait = s.newWait(e, body.Wait, "")
	}
	return step != nil
}

func (s *State) clockAt(e events.Event) int { return int(e.Time.Add(s.waits.skipped).UnixMicro()) }

// childWaiting gives the call a wait for the message or event that its child needs. The deadline is the child's to keep.
func (s *State) childWaiting(e events.Event, call *Call, body *events.ChildWaiting) {
	call.Waiting = body
	switch needs := (events.Wait{Question: body.Question, Event: body.Event}); {
	case needs == events.Wait{}:
		call.Wait = nil
	case !call.Wait.open() || call.Wait.Wait != needs:
		call.Wait = s.newWait(e, needs, "")
	}
}

func (s *State) waitEnded(e events.Event, body *events.WaitEnded) bool {
	step := s.Run.Pending()
	if step == nil {
		return false
	}
	wait := step.Wait
	if body.Index != nil && step.Batch != nil {
		if call := step.Batch.unfinished(*body.Index); call != nil {
			wait, call.Waiting = call.Wait, nil
		}
	}
	if !wait.open() {
		return false
	}
	message, found := s.takeSignal(body.Signal)
	if found != (body.By == host.ByMessage || body.By == host.ByEvent) {
		return false
	}
	if body.By == host.ByTime && wait.Deadline.After(e.Time) {
		s.waits.skipped += wait.Deadline.Sub(e.Time)
	} else if found || e.Time.Sub(wait.began) >= time.Second {
		s.Run.IdleCalls, s.Run.IdleBytes = 0, 0 // a loop that really waits is not running away
	}
	wait.Woken, wait.Signal = &hostcall.Woken{By: body.By, Message: message, UnixMicro: s.clockAt(e)}, body.Signal
	if wait != step.Wait {
		return true
	}
	step.Done, step.Answer.Woken = true, wait.Woken
	if found {
		s.Run.requests.remember(message)
	}
	if body.By == host.ByMessage {
		s.History.add(message)
		s.identities.unmatched = nil // calls made for a new message are new calls
	} else if found {
		s.waits.taken = append(s.waits.taken, keptEvent{wait.Event, message})
	}
	return true
}

// takeSignal removes the message or the event that a signal brought.
func (s *State) takeSignal(seq int) (message host.Message, found bool) {
	if i := slices.IndexFunc(s.Inbox, func(m host.Message) bool { return m.Seq == seq && sentByUser(m) }); i >= 0 {
		message, s.Inbox = s.Inbox[i], slices.Concat(s.Inbox[:i], s.Inbox[i+1:]) // earlier answers share the inbox's memory
		return message, true
	}
	if i := slices.IndexFunc(s.waits.kept, func(kept keptEvent) bool { return kept.message.Seq == seq }); i >= 0 {
		message = s.waits.kept[i].message
		s.waits.kept = slices.Delete(s.waits.kept, i, i+1)
		return message, true
	}
	return message, false
}

// closeWait ends a finished call's wait. A message or an event that the call could not use goes back.
func (s *State) closeWait(batch *Batch, body *events.ActionFinished) {
	call := &batch.Calls[body.Index]
	wait := call.Wait
	call.Wait = nil
	if body.Completion != "" {
		if s.waits.completions == nil {
			s.waits.completions = map[string]string{}
		}
		s.waits.completions[s.Key(batch, body.Index)] = body.Completion
	}
	if wait == nil || wait.Signal == 0 || !body.Unread {
		return
	}
	if wait.Woken.By == host.ByEvent {
		s.waits.kept = slices.Insert(s.waits.kept, 0, keptEvent{wait.Event, wait.Woken.Message})
	} else {
		s.Inbox = slices.Concat([]host.Message{wait.Woken.Message}, s.Inbox)
	}
}

// runStarted gives back the events that the last run took, if this run starts over and so will wait for them again.
func (w *waits) runStarted(cause events.Cause, hasCheckpoint bool) {
	if cause != events.CauseGoal && cause != events.CauseFollowUp {
		if hasCheckpoint {
			w.taken = w.taken[w.takenBeforeCheckpoint:]
		}
		w.kept = slices.Concat(w.taken, w.kept)
	}
	w.taken, w.takenBeforeCheckpoint = nil, 0
}

// working reports whether a running thread's time budget is being spent.
func (s *State) working() bool {
	return s.Due != events.CauseReview && (!s.Running() || s.Run.Replying == 0 && !s.Sleeping())
}

// waiting returns what a thread whose status is waiting waits for.
func (s *State) waiting() (w protocol.Waiting) {
	if !s.Running() || s.Run.Pending() == nil {
		return w
	}
	order := append(protocol.WaitKinds(), "")
	add := func(other protocol.Waiting) {
		w = protocol.Waiting{
			WaitingFor: order[min(slices.Index(order, w.WaitingFor), max(slices.Index(order, other.WaitingFor), 0))],
			Until:      earliest(w.Until, other.Until), Question: cmp.Or(w.Question, other.Question), Event: cmp.Or(w.Event, other.Event),
		}
	}
	step := s.Run.Pending()
	switch {
	case step.Wait != nil:
		return step.Wait.public()
	case step.Batch == nil:
		return protocol.Waiting{WaitingFor: protocol.WaitMessage} // TransitionTo
	}
	for _, call := range step.Batch.Calls {
		switch {
		case call.Undecided():
			add(protocol.Waiting{WaitingFor: protocol.WaitApproval, Until: call.Approval.ExpiresAt})
		case call.Waiting != nil && len(call.Waiting.Approvals) > 0 && call.Waiting.WaitingFor == "": // format 1
			add(protocol.Waiting{WaitingFor: protocol.WaitApproval})
		case call.Waiting != nil:
			add(call.Waiting.Waiting)
		case call.Wait.open():
			add(call.Wait.public())
		}
	}
	return w
}

// public describes the wait as a thread shows it.
func (w *Wait) public() protocol.Waiting {
	public := w.Waiting(w.began)
	public.Until = w.Deadline
	return public
}
