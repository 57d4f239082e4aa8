package client

import (
	"context"

	"github.com/skein/skein/protocol"
)

type (
	// Completion is the late result of a call.
	Completion = protocol.Completion
	// Completed names the thread that took a Completion.
	Completed = protocol.Completed
)

// What a thread can wait for.
const (
	WaitApproval = protocol.WaitApproval
	WaitMessage  = protocol.WaitMessage
	WaitEvent    = protocol.WaitEvent
	WaitResult   = protocol.WaitResult
	WaitTime     = protocol.WaitTime
)

// SendEvent gives a thread a named event. If the thread does not wait for it yet, it is kept until it does.
func (c *Client) SendEvent(ctx context.Context, id, name, text string) (Thread, error) {
	return c.Signal(ctx, Signal{ID: id, Signal: protocol.SignalEvent, Name: name, Text: text})
}

// Complete gives the result of a call that a tool answered as pending, and returns once that is on disk.
// Repeating it is safe. Any other completion of the call is then ErrConflict. It needs a tool or an admin.
func (c *Client) Complete(ctx context.Context, completion Completion) (Completed, error) {
	return ask[Completed](ctx, c, protocol.SubjectComplete, quick, completion)
}
