package protocol

import (
	"strings"
	"time"
	"unicode"
)

// WaitKind is what a thread waits for.
type WaitKind string

// The kinds.
const (
	WaitApproval WaitKind = "approval"
	WaitMessage  WaitKind = "message"
	WaitEvent    WaitKind = "event"
	// WaitResult is the late result of a call, which a Completion brings.
	WaitResult WaitKind = "result"
	WaitTime   WaitKind = "time"
)

// WaitKinds lists the kinds, starting with the one that needs a person most.
func WaitKinds() []WaitKind {
	return []WaitKind{WaitApproval, WaitMessage, WaitEvent, WaitResult, WaitTime}
}

// Waiting says what a waiting thread, or a child of it, waits for.
type Waiting struct {
	// WaitingFor is the first of WaitKinds that applies.
	WaitingFor WaitKind `json:"waiting_for,omitzero"`
	// Until is when the wait ends by itself, if it does.
	Until time.Time `json:"until,omitzero"`
	// Question is answered by the next message.
	Question string `json:"question,omitzero"`
	// Event is the name of the event that would end the wait.
	Event string `json:"event,omitzero"`
}

// The limits on waits.
const (
	// MaxEventNameBytes bounds the name of an event.
	MaxEventNameBytes = 200
	// MaxKeptEvents and MaxKeptEventBytes bound the events that a thread keeps until it waits for them.
	MaxKeptEvents     = 1000
	MaxKeptEventBytes = 32 << 20
	// MaxQuestionBytes bounds a question to the user.
	MaxQuestionBytes = 16 << 10
)

// CheckEventName refuses a name that is blank, too long or not one line.
func CheckEventName(name string) error {
	if strings.TrimSpace(name) == "" || len(name) > MaxEventNameBytes || strings.ContainsFunc(name, unicode.IsControl) {
		return ErrInvalid.Errorf("%.40q cannot name an event; use one line of 1 to %d bytes", name, MaxEventNameBytes)
	}
	return nil
}

const (
	// HeaderThread on a request to an action or a hook is the id of the thread that calls.
	HeaderThread = "Skein-Thread"
	// HeaderPending is "true" on a service's reply to say that the result comes later, as a Completion.
	HeaderPending = "Skein-Pending"
)

// Completion is the late result of a call.
type Completion struct {
	// Key is the call's idempotency key.
	Key    string `json:"key"`
	Output string `json:"output,omitzero"`
	// Error, if set, says why the call failed.
	Error string `json:"error,omitzero"`
}

// Completed says that a Completion is on disk. It holds nothing else of the thread, which a tool may not read.
type Completed struct {
	Thread string `json:"thread"`
}

// CallKey joins a thread's id and the name of one of its calls, which has no "_", into an idempotency key.
func CallKey(thread, call string) string { return thread + "_" + call }

// Thread returns the thread whose call this completes.
func (c Completion) Thread() (string, error) {
	if c.Key == "" {
		return "", ErrInvalid.Errorf(`completion: "key" is missing; send the idempotency key that came with the call`)
	}
	thread := c.Key[:max(strings.LastIndex(c.Key, "_"), 0)]
	if CheckID(thread) != nil {
		return "", c.NotFound()
	}
	return thread, nil
}

// NotFound returns the error for a key that is no call's.
func (c Completion) NotFound() error {
	return ErrNotFound.Errorf("no call has the key %.200q; send the whole idempotency key that came with the call", c.Key)
}
