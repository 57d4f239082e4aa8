package actors

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/internal/retry"
	"github.com/skein/skein/protocol"
)

// signalTimeout is how long a signal to a child is retried. A child that misses a stop learns of it when it next
// runs.
const signalTimeout = time.Minute

// signalReplyTimeout is how long a reply waits for those signals to arrive.
const signalReplyTimeout = 5 * time.Second

// signalChild delivers a signal in the background, because the actor may stop before it arrives.
func (t *thread) signalChild(signal protocol.Signal) {
	e := t.engine
	t.deliver(func(ctx context.Context) {
		_, err := e.tellRelative(ctx, signalCommand(signal))
		if err != nil && e.ctx.Err() == nil && !errors.Is(err, protocol.ErrNotFound) && !errors.Is(err, protocol.ErrConflict) {
			e.config.Logger.Warn("cannot signal a child", "thread", signal.ID, "signal", signal.Signal, "error", err)
		}
	})
}

// deliver sends a signal to a child or a tool, which may outlast the actor.
func (t *thread) deliver(send func(context.Context)) {
	e, delivered := t.engine, make(chan struct{})
	t.deliveries = append(t.deliveries, delivered)
	e.background.Go(func() {
		defer t.post(func(time.Time) {
			t.deliveries = slices.DeleteFunc(t.deliveries, func(c chan struct{}) bool { return c == delivered })
		})
		defer close(delivered)
		ctx, cancel := context.WithTimeout(e.ctx, signalTimeout)
		defer cancel()
		send(ctx)
	})
}

// afterChildren delays a reply until the thread's children and tools have received the signals forwarded to them. A
// temporary node exits as soon as it has replied, which would lose those signals.
func (t *thread) afterChildren(done Done) Done {
	return func(reply Reply, err error) {
		if len(t.deliveries) == 0 {
			done(reply, err)
			return
		}
		passing := slices.Clone(t.deliveries)
		go func() {
			ctx, cancel := context.WithTimeout(t.engine.ctx, signalReplyTimeout)
			defer cancel()
			for _, delivered := range passing {
				select {
				case <-delivered:
				case <-ctx.Done():
				}
			}
			done(reply, err)
		}()
	}
}

func (t *thread) stopChild(e kernel.StopChild) {
	t.job(e.Job, func(ctx context.Context) func(time.Time) {
		ctx, cancel := context.WithTimeout(ctx, signalTimeout)
		defer cancel()
		reply, err := t.engine.tellRelative(ctx, signalCommand(protocol.Signal{ID: e.Child, Signal: protocol.SignalStop}))
		spent := &reply.Spent
		if err != nil && !errors.Is(err, protocol.ErrNotFound) { // a child that was never created has spent nothing
			spent = nil
		}
		return func(now time.Time) { t.kernel.ChildStopped(now, e.Job, spent) }
	})
}

// tellRelative sends a command between a parent and its child. It outlasts a refusal by NATS,
// which would otherwise lose a revocation or a stop, or make a child believe that its parent is gone.
func (e *Engine) tellRelative(ctx context.Context, c Command) (Reply, error) {
	return retry.DoUntilCorrected(ctx, func() (Reply, error) { return e.Do(ctx, c) })
}

func signalCommand(signal protocol.Signal) Command {
	return Command{Op: OpSignal, Thread: signal.ID, Signal: &signal}
}

func (t *thread) wakeParent(e kernel.WakeParent) {
	t.job(e.Job, func(ctx context.Context) func(time.Time) {
		moved := Command{Op: OpChildMoved, Thread: e.Parent, Child: t.slot.thread, Fresh: e.Fresh}
		reply, _ := t.engine.tellRelative(ctx, moved) // if the parent is missing, the orders are empty and the child stops
		return func(now time.Time) { t.kernel.ParentAwake(now, e.Job, reply.Orders) }
	})
}
