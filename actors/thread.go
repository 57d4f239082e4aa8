package actors

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/internal/store"
	"github.com/skein/skein/protocol"
)

// input is the result of work that ran outside the actor. It names the instance that started the work, so that
// an actor restarted after a panic ignores it.
type input struct {
	to    *thread
	apply func(now time.Time)
}

// thread is the actor of one active thread.
type thread struct {
	*Owned
	slot   *slot
	self   *actor.PID
	ctx    context.Context
	cancel context.CancelFunc

	kernel *kernel.Kernel // nil while it loads
	// evaluation is nil unless the thread is a run of one.
	evaluation *evaluationRun
	// fingerprint is that of the model which last replied.
	fingerprint string
	// draft is that of the latest call in flight, or nil.
	draft *draftWriter
	// progress is the latest report of an action, or nil. Actions set it from their own goroutines.
	progress atomic.Pointer[protocol.TextPiece]
	// logBytes is the size of the kernel's events.
	logBytes int
	// snapshotSeq is the last event in the thread's snapshot, and saving says that the snapshot is being written.
	snapshotSeq int
	saving      bool
	// failed is why the actor can do nothing more.
	failed error
	// queue holds the commands that wait for the log, or for an earlier command's preparation.
	queue     []*request
	preparing bool

	replies
	work     map[kernel.ID]work
	timer    *time.Timer
	deadline time.Time
	// deliveries holds a channel for each signal on its way to a child or a tool. It is closed on delivery.
	deliveries []chan struct{}
}

func (t *thread) Receive(ctx actor.Context) {
	t.holdWrites()
	switch m := ctx.Message().(type) {
	case *actor.Started:
		t.start(ctx.Self())
	case *request:
		t.slot.handled++
		t.queue = append(t.queue, m)
	case *input:
		if m.to == t && t.failed == nil {
			m.apply(time.Now())
		}
	case leave:
		t.slot.phase = m.phase
		t.drain()
		if m.phase == cutOff {
			t.fail(store.ErrClosed)
		}
	case *actor.Restarting, *actor.Stopping:
		t.fail(protocol.ErrUnavailable.Errorf("the actor of thread %s has stopped; ask again", t.slot.thread))
		t.kernel = nil // protoactor's set of children keeps stopped actors reachable
		return
	default:
		return
	}
	t.serveQueue()
	t.pump()
	t.offerIdle(ctx)
}

// post has the actor call apply. Any goroutine may call it.
func (t *thread) post(apply func(now time.Time)) {
	t.engine.system.Root.Send(t.self, &input{to: t, apply: apply})
}

func (t *thread) start(self *actor.PID) {
	t.self = self
	t.ctx, t.cancel = context.WithCancel(t.Owned.ctx)
	t.work = map[kernel.ID]work{}
	if t.slot.awake { // it was restarted after a panic, and no client will wake it
		t.queue = append(t.queue, &request{Command: Command{Op: OpWake}, done: func(Reply, error) {}})
	}
	t.engine.dispatcher.Schedule(func() {
		l, err := t.load()
		t.post(func(time.Time) {
			t.kernel, t.evaluation, t.snapshotSeq = l.kernel, l.evaluation, l.snapshotSeq
			t.grow(l.bytes)
			if err != nil {
				t.fail(err)
			}
			t.holdWrites()
			t.drain()
		})
	})
}

func (t *thread) grow(bytes int) {
	t.logBytes += bytes
	if t.kernel != nil && t.kernel.State().Created != nil {
		t.slot.reservation.update(t.logBytes, t.kernel.State().Created.Goal.Priority)
	}
}

// holdWrites tells the kernel if the partition is about to be given up.
func (t *thread) holdWrites() {
	if t.kernel != nil && t.releasing.Load() {
		t.kernel.HoldWrites()
	}
}

// drain stops the kernel's work, if the partition is being given up.
func (t *thread) drain() {
	if t.slot.phase != serving && t.kernel != nil && t.failed == nil {
		t.kernel.Drain(time.Now())
	}
}

// fail drops all that is under way. Whoever loads the thread next recovers it as after a crash.
func (t *thread) fail(err error) {
	if t.failed == nil {
		t.failed = err
	}
	t.cancel()
	for id := range t.work {
		t.end(id)
	}
	t.setTimer(time.Time{})
	t.preparing = false
	t.serveQueue()
	t.refuseAll(t.failed)
}

// pump appends the kernel's new events and starts its effects.
func (t *thread) pump() {
	if t.kernel == nil || t.failed != nil {
		return
	}
	entry, effects := t.kernel.Ready()
	if len(entry.Events) > 0 {
		last := entry.Events[len(entry.Events)-1].Seq
		results := entry.Results
		if t.evaluation != nil { // no consumer of results, and no supervisor, hears of it
			entry.Results, entry.Runs = nil, nil
		}
		bytes := t.log.Append(entry, func(err error) {
			t.post(func(now time.Time) {
				if err != nil {
					t.fail(err)
					return
				}
				t.kernel.Stored(now, last)
			})
		})
		t.grow(bytes)
		if len(results) > 0 {
			t.settled(last, Reply{Thread: results[0], Spent: t.kernel.State().Spending.Spent})
		}
		if observe := t.engine.config.Observe; observe != nil && t.evaluation == nil {
			observe(t.kernel.State(), entry)
		}
	}
	for _, effect := range effects {
		t.perform(effect)
	}
	t.release(t.kernel.StoredSeq())
	t.setTimer(t.kernel.Deadline())
}

func (t *thread) setTimer(deadline time.Time) {
	if deadline.Equal(t.deadline) {
		return
	}
	if t.timer != nil {
		t.timer.Stop()
	}
	t.deadline, t.timer = deadline, nil
	if !deadline.IsZero() {
		t.timer = time.AfterFunc(time.Until(deadline), func() {
			t.post(func(now time.Time) {
				t.deadline = time.Time{} // if the clock has stepped back, pump sets it again
				t.kernel.Tick(now)
			})
		})
	}
}

func (t *thread) offerIdle(ctx actor.Context) {
	offer := idle{slot: t.slot, handled: t.slot.handled, awake: t.slot.awake, drained: t.slot.phase != serving}
	switch {
	case t.failed != nil:
		if t.slot.awake {
			offer.wakeAt = time.Now().Add(time.Second)
		}
	case t.kernel == nil || t.preparing || t.saving || !t.kernel.Idle():
		return
	case t.slot.phase == draining && len(t.waiters) > 0: // they would only ask again, and load the thread each time
		offer.awaited = true
	default:
		if t.saveSnapshot(); t.saving {
			return
		}
		offer.wakeAt = t.kernel.Deadline()
		t.refuseAll(store.ErrClosed) // an idle thread has waiters only while its partition is given up
	}
	ctx.Send(ctx.Parent(), new(offer))
}
