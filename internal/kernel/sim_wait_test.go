package kernel_test

import (
	"slices"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/internal/kernel/policy"
	"github.com/skein/skein/protocol"
)

// patient makes each kind of wait itself.
func patient(h *host.Host, _ host.Input) host.Outcome {
	began := h.Now()
	for _, wait := range []host.Wait{{After: time.Second}, {Event: "a", Until: began.Add(time.Hour)}, {Question: "Well?", Event: "b"}} {
		woken := h.Wait(wait)
		if woken.By == host.ByStop {
			return host.Stopped()
		}
		h.EmitEvent(string(woken.By), woken.Now.String()+woken.Text) // a replay that differs is a fault
	}
	return host.Completed("woken")
}

// resultOf plays a tool. The action "wait" always waits, and any other may answer "pending".
func (s *sim) resultOf(id string, run kernel.RunAction) kernel.ActionResult {
	const second, hour = protocol.Duration(time.Second), protocol.Duration(time.Hour)
	switch {
	case run.Call.Name == "wait":
		return kernel.ActionResult{Pause: &policy.Pause{Wait: pick(s,
			events.Wait{After: second}, events.Wait{After: hour}, events.Wait{Event: "a"}, events.Wait{Event: "b", After: second}, events.Wait{Question: id + s.token()},
		)}}
	case s.chance(20):
		s.pending = append(s.pending, run.Key) // so a completion may overtake the reply
		return kernel.ActionResult{Pause: &policy.Pause{Wait: events.Wait{Result: true, After: pick(s, second, hour)}}}
	}
	return kernel.ActionResult{Output: s.token()}
}

func (s *sim) sendEvent() {
	if id, ok := s.anyThread(); ok {
		s.send(protocol.Signal{ID: id, Signal: protocol.SignalEvent, Name: pick(s, "a", "b"), Text: s.token()})
	}
}

// complete also sends results for calls that have had one, or have ended.
func (s *sim) complete() {
	if len(s.pending) == 0 {
		return
	}
	completion := protocol.Completion{Key: s.pending[max(0, len(s.pending)-1-s.IntN(2))], Output: s.token()}
	s.node.command(must(completion.Thread()),
		func(k *kernel.Kernel) error {
			return k.Complete(s.now, completion, kernel.ActionResult{Output: completion.Output})
		},
		func() { s.completed = append(s.completed, completion) })
}

// answers counts the calls that have had a message as their result, or have passed it on to a child.
func answers(log []events.Event, text string) (n int) {
	var batch []host.Call
	for _, e := range log {
		switch body := e.Body.(type) {
		case *events.ActionsRequested:
			batch = body.Calls
		case *events.ActionFinished:
			if body.Output == "woken "+text {
				n++
			}
		case *events.WaitEnded:
			if body.Index != nil && body.Signal != 0 && batch[*body.Index].Name == kernel.SpawnAction && signalAt(log, body.Signal).Text == text {
				n++
			}
		}
	}
	return n
}

func signalAt(log []events.Event, seq int) *events.SignalReceived {
	signal, _ := log[seq-1].Body.(*events.SignalReceived)
	return signal
}

func (s *sim) checkAcknowledgedWaits() {
	for _, event := range s.events {
		log := s.log(event.ID)
		if count(log, func(e *events.SignalReceived) bool { return e.Text == event.Text }) != 1 || answers(log, event.Text) > 1 {
			s.failf(event.ID, "the event %s was acknowledged, and is lost or was delivered twice", event.Text)
		}
	}
	for _, completion := range s.completed {
		id := must(completion.Thread())
		if count(s.log(id), func(e *events.ActionFinished) bool { return e.Output == completion.Output && e.Reuses == 0 }) != 1 {
			s.failf(id, "the completion %s was acknowledged, and is not the result of one call", completion.Output)
		}
	}
}

// checkWaits holds each end of a wait against its start.
func (s *sim) checkWaits(id string) {
	log, began := s.log(id), map[int]events.Event{}
	for _, e := range log {
		switch body := e.Body.(type) {
		case *events.ActionsRequested:
			clear(began)
		case *events.WaitRequested:
			began[-1] = e
		case *events.ActionWaiting:
			began[body.Index] = e
		case *events.WaitEnded:
			index := -1
			if body.Index != nil {
				index = *body.Index
			}
			if start, own := began[index]; own && !mayEnd(log, start, e, body, s.inEvaluation(id)) {
				s.failf(id, "the wait of event %d may not end as event %d says", start.Seq, e.Seq)
			}
		}
	}
}

func mayEnd(log []events.Event, start, end events.Event, how *events.WaitEnded, skipsTime bool) bool {
	var wait events.Wait
	switch body := start.Body.(type) {
	case *events.WaitRequested:
		wait = body.Wait
	case *events.ActionWaiting:
		wait = body.Wait
	}
	deadline := wait.Until
	if wait.After > 0 {
		deadline = start.Time.Add(time.Duration(wait.After))
	}
	switch how.By {
	case host.ByTime:
		return !deadline.IsZero() && (skipsTime || !end.Time.Before(deadline))
	case host.ByMessage:
		return wait.Question != "" && how.Signal > start.Seq
	case host.ByEvent:
		inTime := deadline.IsZero() || how.Signal < start.Seq || !log[how.Signal-1].Time.After(deadline)
		return signalAt(log, how.Signal).Name == wait.Event && inTime
	default:
		return slices.ContainsFunc(log[end.Seq:], func(e events.Event) bool { _, ended := e.Body.(*events.RunEnded); return ended })
	}
}
