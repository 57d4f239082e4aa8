package client

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/skein/skein/events"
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
	how := sendOptions{timeout: quick.timeout}
	thread, err := ask[Thread](ctx, c, protocol.SubjectApproval, how, decision)
	if !errors.Is(err, errInDoubt) {
		return thread, err
	}
	// A repeated decision is refused, even if it is a retry of this one.
	thread, err = ask[Thread](ctx, c, protocol.SubjectApproval, quick, decision)
	if id, recorded := c.recorded(ctx, decision, err); recorded {
		return c.Thread(ctx, id)
	}
	return thread, err
}

// recorded reports whether a decision that was refused is in its thread's log already.
func (c *Client) recorded(ctx context.Context, decision Decision, refusal error) (id string, found bool) {
	if !errors.Is(refusal, ErrConflict) && !errors.Is(refusal, ErrNotFound) {
		return "", false
	}
	id, number, _ := strings.Cut(decision.ID, ".")
	seq, _ := strconv.Atoi(number) // no approval has the seq 0
	for event, err := range c.Events(ctx, id, seq) {
		if err != nil {
			break
		}
		if decided, ok := event.Body.(*events.ApprovalDecided); ok && decided.Request == seq {
			return id, decided.Approved == *decision.Approve && decided.Always == decision.Always && sameEdit(decided, decision)
		}
	}
	return "", false
}

// sameEdit keeps another person's approval, with other arguments, from being taken for this one.
func sameEdit(decided *events.ApprovalDecided, decision Decision) bool {
	if !decision.Edits() {
		return decided.Arguments == ""
	}
	return decided.Arguments == string(protocol.Marshal(decision.Arguments))
}

// Approve lets a call run. By says who decided, for the log. To edit the arguments or approve always, use Decide.
func (c *Client) Approve(ctx context.Context, approval, by string) (Thread, error) {
	return c.Decide(ctx, Decision{ID: approval, Approve: new(true), By: by})
}

// Deny refuses a call. The model is told the reason.
func (c *Client) Deny(ctx context.Context, approval, by, reason string) (Thread, error) {
	return c.Decide(ctx, Decision{ID: approval, Approve: new(false), By: by, Reason: reason})
}
