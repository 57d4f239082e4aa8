package events

import (
	"time"

	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

// Wait says what ends a wait: whichever of these comes first. See host.Wait.
type Wait struct {
	Message  bool   `json:"message,omitzero"`
	Question string `json:"question,omitzero"`
	Event    string `json:"event,omitzero"`
	// Result waits for a protocol.Completion. Only an action's call can.
	Result bool `json:"result,omitzero"`
	// After counts from the time of the event that holds the Wait.
	After protocol.Duration `json:"after,omitzero"`
	Until time.Time         `json:"until,omitzero"`
}

// Waiting describes a wait that began at a time. Its Until is never before that.
func (w Wait) Waiting(began time.Time) protocol.Waiting {
	waiting := protocol.Waiting{WaitingFor: protocol.WaitTime, Question: w.Question, Event: w.Event}
	switch {
	case w.Question != "" || w.Message:
		waiting.WaitingFor = protocol.WaitMessage
	case w.Event != "":
		waiting.WaitingFor = protocol.WaitEvent
	case w.Result:
		waiting.WaitingFor = protocol.WaitResult
	}
	until := w.Until
	if after := began.Add(time.Duration(w.After)); w.After > 0 && (until.IsZero() || after.Before(until)) {
		until = after
	}
	if !until.IsZero() && until.Before(began) {
		until = began
	}
	waiting.Until = until.UTC().Truncate(time.Microsecond)
	return waiting
}

// WaitRequested records the host call Wait. With nothing to wait for it records Now, and no WaitEnded follows.
type WaitRequested struct {
	Wait
}

// Type implements Body.
func (*WaitRequested) Type() string { return "wait_requested" }

// ActionWaiting records that a started call waits before it has a result.
type ActionWaiting struct {
	Index  int    `json:"index"`
	Action string `json:"action"`
	Wait
	// State is the action's own note of how far it has come, such as the id of an MCP task. It gets that back after the wait.
	State string `json:"state,omitzero"`
}

// Type implements Body.
func (*ActionWaiting) Type() string { return "action_waiting" }

// WaitEnded records what ended the wait of the host call or, if Index is set, of that call of the batch.
// For a call whose child waits, it records that the message or event is passed on to the child.
type WaitEnded struct {
	Index *int           `json:"index,omitzero"`
	By    host.WakeCause `json:"by"`
	// Signal is the seq of the signal_received event that brought the message or the event.
	Signal int `json:"signal,omitzero"`
}

// Type implements Body.
func (*WaitEnded) Type() string { return "wait_ended" }
