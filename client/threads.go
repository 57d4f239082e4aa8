package client

import (
	"cmp"
	"context"

	"github.com/skein/skein/protocol"
)

// Run submits a goal and returns its thread once that has ended, waits or is
// suspended. Ending ctx leaves the thread running. A goal with no id gets one,
// and the Thread has that ID even when there is an error, so the caller can retry.
func (c *Client) Run(ctx context.Context, goal Goal) (Thread, error) {
	return c.submit(ctx, protocol.SubjectRun, held, goal)
}

// Submit is Run, but returns as soon as the thread is on disk.
func (c *Client) Submit(ctx context.Context, goal Goal) (Thread, error) {
	return c.submit(ctx, protocol.SubjectSubmit, quick, goal)
}

func (c *Client) submit(ctx context.Context, subject string, how sendOptions, goal Goal) (Thread, error) {
	if goal.ID == "" {
		goal.ID = protocol.NewID()
	}
	if len(goal.OutputSchema) == 0 {
		goal.OutputSchema = nil // an empty one is none, but is no JSON
	}
	// Encoding would replace bytes that are not UTF-8, and cannot hold a broken schema or a budget of NaN.
	if err := goal.Validate(); err != nil {
		return Thread{ID: goal.ID}, err
	}
	thread, err := ask[Thread](ctx, c, subject, how, goal)
	thread.ID = goal.ID
	return thread, err
}

// Wait returns a thread once it has ended, waits or is suspended.
func (c *Client) Wait(ctx context.Context, id string) (Thread, error) {
	return ask[Thread](ctx, c, protocol.SubjectWait, held, protocol.ThreadRequest{ID: id})
}

// Thread returns a thread as it is now.
func (c *Client) Thread(ctx context.Context, id string) (Thread, error) {
	return ask[Thread](ctx, c, protocol.SubjectThread, quick, protocol.ThreadRequest{ID: id})
}

// Fork starts a thread from another's history, and returns it once it is on disk.
func (c *Client) Fork(ctx context.Context, fork Fork) (Thread, error) {
	fork.NewID = cmp.Or(fork.NewID, protocol.NewID())
	return ask[Thread](ctx, c, protocol.SubjectFork, quick, fork)
}

// Delete erases threads and returns their ids, children's included. It needs an admin.
func (c *Client) Delete(ctx context.Context, request Delete) ([]string, error) {
	deleted, err := c.DeleteAndListForks(ctx, request)
	return deleted.IDs, err
}

// Deleted is what DeleteAndListForks returns.
type Deleted = protocol.Deleted

// DeleteAndListForks is Delete, and also names the forks that still hold copies. It does not delete those.
func (c *Client) DeleteAndListForks(ctx context.Context, request Delete) (Deleted, error) {
	return ask[Deleted](ctx, c, protocol.SubjectDelete, slow, request)
}

// Stats sums up threads in groups.
func (c *Client) Stats(ctx context.Context, request StatsRequest) ([]Group, error) {
	stats, err := ask[protocol.Stats](ctx, c, protocol.SubjectStats, slow, request)
	return stats.Groups, err
}

// Status describes the nodes, partitions and streams.
func (c *Client) Status(ctx context.Context) (Status, error) {
	return ask[Status](ctx, c, protocol.SubjectStatus, quick, nothing{})
}
