package client

import (
	"cmp"
	"context"

	"github.com/skein/skein/protocol"
)

// Signal returns the thread once the signal is on disk. A signal with no Key
// gets one, so that the thread takes it once however often it is sent.
func (c *Client) Signal(ctx context.Context, signal Signal) (Thread, error) {
	signal.Key = cmp.Or(signal.Key, protocol.NewID())
	return ask[Thread](ctx, c, protocol.SubjectSignal, quick, signal)
}

// Send steers a live thread, or follows up on one that has ended.
func (c *Client) Send(ctx context.Context, id, text string) (Thread, error) {
	return c.Signal(ctx, Signal{ID: id, Signal: protocol.SignalInject, Text: text})
}

// Stop ends a thread, cancelling its calls in flight, and returns it once it has ended.
func (c *Client) Stop(ctx context.Context, id string) (Thread, error) {
	return c.Signal(ctx, Signal{ID: id, Signal: protocol.SignalStop})
}

// Suspend lets a thread's calls in flight finish, and starts no more.
func (c *Client) Suspend(ctx context.Context, id string) (Thread, error) {
	return c.Signal(ctx, Signal{ID: id, Signal: protocol.SignalSuspend})
}

// Resume carries on a thread that was suspended or interrupted.
func (c *Client) Resume(ctx context.Context, id string) (Thread, error) {
	return c.Signal(ctx, Signal{ID: id, Signal: protocol.SignalResume})
}

// Retry carries on a failed or stopped thread with a fresh budget. It repeats no finished action.
func (c *Client) Retry(ctx context.Context, id string) (Thread, error) {
	return c.Signal(ctx, Signal{ID: id, Signal: protocol.SignalRetry})
}

// Revoke takes the actions that match a name or a glob from a thread and its children.
func (c *Client) Revoke(ctx context.Context, id, actions string) (Thread, error) {
	return c.Signal(ctx, Signal{ID: id, Signal: protocol.SignalRevoke, Text: actions})
}

// Decide answers an approval and returns its thread. It needs an approver or an admin.
func (c *Client) Decide(ctx context.Context, decision Decision) (Thread, error) {
	if err := decision.Validate(); err != nil {
		return Thread{}, err
	}
	decision.Key = cmp.Or(decision.Key, protocol.NewID())
	return ask[Thread](ctx, c, protocol.SubjectApproval, quick, decision)
}

// Approve lets a call run. By says who decided, for the log. To edit the arguments or approve always, use Decide.
func (c *Client) Approve(ctx context.Context, approval, by string) (Thread, error) {
	return c.Decide(ctx, Decision{ID: approval, Approve: new(true), By: by})
}

// Deny refuses a call. The model is told the reason.
func (c *Client) Deny(ctx context.Context, approval, by, reason string) (Thread, error) {
	return c.Decide(ctx, Decision{ID: approval, Approve: new(false), By: by, Reason: reason})
}
