package actors

import (
	"cmp"
	"crypto/rand"
	"errors"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/internal/kernel/policy"
	"github.com/skein/skein/internal/store"
	"github.com/skein/skein/protocol"
)

// errDraining refuses a new thread on a single node. In a cluster it is stored, for the partition's next owner.
var errDraining = protocol.ErrUnavailable.Errorf("the node is draining and starts no new thread; ask again once it has restarted, or publish to %s, which queues", protocol.SubjectGoals)

// serveQueue answers commands in the order that they came. Each stays in the
// queue while it is served, so that it is refused if the actor fails or panics.
func (t *thread) serveQueue() {
	for len(t.queue) > 0 && !t.preparing && (t.kernel != nil || t.failed != nil) {
		r := t.queue[0]
		t.serve(r)
		if !t.preparing {
			t.queue = t.queue[1:]
		}
	}
}

func (t *thread) serve(r *request) {
	switch {
	case t.failed != nil:
		r.done(Reply{}, t.failed)
	case t.slot.phase >= closing, t.slot.phase == draining && r.needsWork():
		r.done(Reply{}, store.ErrClosed)
	case t.slot.phase == draining && t.engine.router == nil && r.createsThread() && t.kernel.Exists() != nil:
		r.done(Reply{}, errDraining)
	case r.Op == OpFork:
		t.fork(r)
	case t.startsEvaluation(r):
		t.createEvaluation(r)
	case !r.FirstSpawned.IsZero() && t.kernel.State().Created == nil && !t.kernel.State().Deleted:
		t.createMissingChild(r)
	case r.Op == OpComplete:
		t.complete(r)
	default:
		// A child asks its parent before it stops, so the reply to OpChildMoved must not wait for the child.
		if r.Op != OpChildMoved && !r.reads() {
			r.done = t.afterChildren(r.done)
		}
		orders, err := t.execute(time.Now(), r.Command)
		t.answer(r, orders, err)
	}
}

func (t *thread) execute(now time.Time, c Command) (orders kernel.Orders, err error) {
	k := t.kernel
	switch c.Op {
	case OpSubmit:
		err = t.create(now, c)
	case OpReject:
		err = k.Reject(now, events.ThreadCreated{Goal: *c.Goal, Nonce: randomNonce()}, c.Detail)
	case OpSignal:
		err = k.SignalBy(now, *c.Signal, c.By, c.EndUser)
	case OpDecide:
		err = k.Decide(now, *c.Decision, c.Admin)
	case OpScore:
		err = k.Score(now, *c.Score)
	case OpRescue:
		err = k.Rescue(now, c.After)
	case OpChildMoved:
		if err = k.Exists(); err == nil {
			orders, err = k.ChildMoved(now, c.Child, c.Fresh)
		}
	default:
		err = k.Exists()
	}
	return orders, err
}

func (t *thread) create(now time.Time, c Command) error {
	created := c.Created
	if created == nil {
		// Submitting a goal again returns its thread, even if the configuration would refuse the goal now.
		if err := t.kernel.SameGoal(*c.Goal, ""); !errors.Is(err, protocol.ErrNotFound) {
			return err
		}
		settings, err := t.engine.config.Settings(*c.Goal)
		if err != nil {
			return err
		}
		created = &events.ThreadCreated{Goal: *c.Goal, Settings: settings, Traceparent: c.Traceparent, By: c.By}
	}
	if agent := created.Settings.Agent; created.Parent != "" && t.kernel.Exists() != nil && t.engine.config.Agent(agent) == nil {
		return policy.UnknownAgent{Name: agent}
	}
	own := *created
	own.Nonce = cmp.Or(own.Nonce, c.Nonce, randomNonce())
	return t.kernel.Create(now, own)
}

// randomNonce returns the random part of a new thread's idempotency keys.
func randomNonce() string { return rand.Text()[:16] }

func (t *thread) answer(r *request, orders kernel.Orders, err error) {
	k := t.kernel
	if err == nil && t.wakes(r.Command) {
		k.Wake(time.Now())
	}
	t.slot.awake = k.Awake()
	if err != nil {
		r.done(Reply{}, err)
		return
	}
	// Deliver earlier results to the requests that were waiting for them, before this one starts to wait.
	t.pump()
	state := k.State()
	reply := Reply{Thread: state.Thread(), Spent: state.Spending.Spent, Orders: orders}
	if r.Draft && !reply.Thread.Status.Final() {
		reply.Draft = t.readDraft()
	}
	switch {
	case r.Op == OpEvents:
		t.whenStored(k.Flush(), reply, func(_ Reply, err error) {
			if err != nil {
				r.done(Reply{}, err)
				return
			}
			go t.page(r, reply.Thread.Seq)
		})
	case !reply.Thread.Settled() && (r.Wait || r.Op == OpSignal && state.Stop):
		t.wait(time.Now(), time.Duration(r.Patience), r.done)
	default:
		t.whenStored(k.Flush(), reply, r.done)
	}
}

func (t *thread) wakes(c Command) bool {
	if c.Op == OpSubmit || c.Op == OpFork {
		return c.Wait || !t.engine.config.OnDemand
	}
	return c.Op == OpWake
}

// prepare runs read outside the actor and then apply inside it, and holds later commands back until it has.
func (t *thread) prepare(r *request, read func() error, apply func(now time.Time) error) {
	t.preparing = true
	go func() {
		err := read()
		t.post(func(now time.Time) {
			t.preparing = false
			if err == nil && t.slot.phase >= closing {
				err = store.ErrClosed
			}
			if err == nil {
				err = apply(now)
			}
			t.answer(r, kernel.Orders{}, err)
			t.queue = t.queue[1:]
		})
	}()
}
