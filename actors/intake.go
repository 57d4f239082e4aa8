package actors

import (
	"context"
	"errors"
	"strings"
	"sync"

	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/internal/retry"
	"github.com/skein/skein/internal/store"
	"github.com/skein/skein/protocol"
)

const (
	// maxGoalsInFlight bounds the queued goals that are on their way to becoming threads.
	maxGoalsInFlight = 256
	// refusedBytes is how much of an invalid goal its failed thread keeps.
	refusedBytes = 10_000
)

// ErrAgentPending is in a Router's error for a goal whose agent another node has, but the thread's owner not yet.
var ErrAgentPending = protocol.ErrBusy.Errorf("the node that would run this thread does not have its agent yet; run `skein reload`")

// TakeGoals turns what is published to skein.goals into threads until ctx ends.
// A goal leaves the queue only once its thread is on disk, and waits there while the node is full.
func (e *Engine) TakeGoals(ctx context.Context) error {
	var taking sync.WaitGroup
	defer taking.Wait()
	inFlight := make(chan struct{}, maxGoalsInFlight)
	// Goals with the same id are submitted in order, so that the first one creates the thread.
	var turns sync.Map
	return e.config.Store.Goals(ctx, func(queued store.QueuedGoal) {
		select {
		case inFlight <- struct{}{}:
		case <-ctx.Done():
			queued.Release()
			return
		}
		goal, invalid := protocol.ParseQueuedGoal(queued.Body)
		id := queued.DefaultID
		if invalid == nil && goal.ID != "" {
			id = goal.ID
		}
		mine := make(chan struct{})
		earlier, _ := turns.Swap(id, mine)
		taking.Go(func() {
			defer func() { turns.CompareAndDelete(id, mine); close(mine); <-inFlight }()
			if earlier, ok := earlier.(chan struct{}); ok {
				<-earlier
			}
			if invalid == nil {
				invalid = e.take(ctx, id, goal, queued)
			}
			if invalid != nil && !errors.Is(invalid, ErrAgentPending) && !retry.IsPermanent(invalid) && ctx.Err() == nil {
				invalid = e.refuse(ctx, queued, invalid)
			}
			switch {
			case retry.IsPermanent(invalid):
				e.config.Logger.Error("cannot store a queued goal; it stays in the queue", "thread", id, "error", invalid)
				queued.Release()
			case errors.Is(invalid, ErrAgentPending), ctx.Err() != nil:
				queued.Release() // it comes again, and the goals behind it are not held up
			default:
				queued.Ack()
			}
		})
	})
}

func (e *Engine) take(ctx context.Context, id string, goal protocol.Goal, queued store.QueuedGoal) error {
	submit := Command{Op: OpSubmit, Thread: id, Goal: &goal, Traceparent: queued.Traceparent, Nonce: kernel.NonceFrom(queued.DefaultID)}
	pending, err := retry.Do(ctx, func() (bool, error) {
		_, err := e.Do(ctx, submit)
		if errors.Is(err, ErrAgentPending) {
			return true, nil
		}
		return false, err
	})
	if pending {
		return ErrAgentPending
	}
	if errors.Is(err, protocol.ErrConflict) {
		// Recording a deleted thread's goal as refused would store it again.
		if _, gone := e.DoWithRetry(ctx, Command{Op: OpGet, Thread: id}); errors.Is(gone, protocol.ErrNotFound) {
			return nil
		}
	}
	return err
}

// RefusedGoal is what the failed thread of an invalid goal keeps of it.
func RefusedGoal(body []byte) protocol.Goal {
	goal := protocol.Goal{Text: strings.ToValidUTF8(protocol.Cut(string(body), refusedBytes), "\uFFFD")}
	// With its owner and labels, the thread is found and deleted along with that customer's others.
	var owned struct {
		Owner string `json:"owner"`
	}
	if protocol.Unmarshal(body, &owned) == nil && protocol.CheckOwner(owned.Owner) == nil {
		goal.Owner = owned.Owner
	}
	var labelled struct {
		Labels map[string]string `json:"labels"`
	}
	if protocol.Unmarshal(body, &labelled) == nil && protocol.CheckLabels(labelled.Labels) == nil {
		goal.Labels = labelled.Labels
	}
	return goal
}

func (e *Engine) refuse(ctx context.Context, queued store.QueuedGoal, why error) error {
	goal := RefusedGoal(queued.Body)
	_, err := e.DoWithRetry(ctx, Command{Op: OpReject, Thread: queued.DefaultID, Goal: &goal, Detail: why.Error()})
	if err != nil && ctx.Err() == nil {
		e.config.Logger.Warn("cannot record a refused goal", "thread", queued.DefaultID, "error", err)
	}
	return err
}
