package actors

import (
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/skein/skein/internal/store"
	"github.com/skein/skein/protocol"
)

// Messages to a partition.
type (
	request struct {
		Command
		done Done
	}
	// idle says that a thread's actor can be stopped. If wakeAt is set, the thread must be woken then.
	idle struct {
		slot    *slot
		handled int
		awake   bool
		wakeAt  time.Time
		// drained says that it has heard leave, and awaited that requests still wait for the thread to settle.
		drained, awaited bool
	}
	// due says that timers may have run out.
	due struct{}
	// wakeFailed says that a thread could not be woken, and must be tried again.
	wakeFailed struct{ thread string }
	// erased ends an OpDelete.
	erased struct{ ids []string }
	// leave takes the partition, or one of its threads, to a later phase.
	leave struct{ phase }
)

// phase is how far a partition has got with being given up.
type phase int

const (
	serving phase = iota
	// draining lasts until the actions in flight have finished. Commands are answered and stored, but no thread starts
	// anything: the next owner carries them on.
	draining
	// closing refuses commands, and lets those that were accepted reach the disk.
	closing
	// cutOff drops whatever is still under way.
	cutOff
)

// partition routes commands to its threads' actors, which it starts and stops.
// A thread with nothing under way has no actor: at most a timer.
type partition struct {
	*Owned
	// self is used instead of Owned.pid, which is not set yet when recovery starts its timers.
	self    *actor.PID
	slots   map[string]*slot
	byPID   map[string]*slot
	erasing map[string]bool
	phase   phase
	// busy holds the actors that were at work when draining began, until each has been idle.
	busy   map[*slot]bool
	closed bool
}

// slot is a thread that has an actor.
type slot struct {
	thread      string
	pid         *actor.PID
	reservation *reservation
	sent        int // by the partition
	// The rest belongs to the thread's actor, and outlasts its restarts.
	handled int
	awake   bool
	phase   phase
}

func newPartition(o *Owned) *partition {
	return &partition{Owned: o, slots: map[string]*slot{}, byPID: map[string]*slot{}, erasing: map[string]bool{}}
}

func (p *partition) Receive(ctx actor.Context) {
	switch m := ctx.Message().(type) {
	case *actor.Started:
		p.self = ctx.Self()
		p.recover(ctx)
	case *request:
		p.route(ctx, m)
	case due:
		p.timers.wakeDue(time.Now(), p.hasRoomForTimers, func(thread string) { p.wake(ctx, thread) })
	case inheritedTimers:
		if p.phase == serving {
			p.timers.inherit(m)
		}
	case wakeFailed:
		p.wakeAt(m.thread, time.Now().Add(5*time.Second))
	case *idle:
		p.retire(ctx, m)
	case *actor.Terminated:
		p.lose(p.byPID[m.Who.Id])
	case erased:
		p.erased(m.ids)
	case leave:
		p.leave(ctx, m.phase)
	}
	if p.phase == draining && len(p.busy) == 0 {
		p.leave(ctx, closing)
	}
}

func (p *partition) recover(ctx actor.Context) {
	if p.timers != nil { // they outlast a restart of this actor
		return
	}
	p.timers = newTimers(func() { p.engine.system.Root.Send(p.self, due{}) })
	if p.engine.config.OnDemand {
		return
	}
	for _, thread := range p.log.Unfinished() {
		p.wake(ctx, thread)
	}
	go func() { // there may be millions, so the partition takes work meanwhile
		select {
		case at := <-p.log.Timers():
			p.engine.system.Root.Send(p.self, inheritedTimers{at, queueOf(at)})
		case <-p.ctx.Done():
		}
	}()
}

// hasRoomForTimers keeps a million timers that ran out during a downtime from loading their threads all at once.
// The limit is above that for new goals, so those cannot hold a timer up.
func (p *partition) hasRoomForTimers() bool {
	return p.engine.admission.count()/2 < p.engine.config.MaxThreads
}

// wake resumes a thread. It retries while the store is unavailable, because no client is there to ask again.
func (p *partition) wake(ctx actor.Context, thread string) {
	if p.phase != serving {
		return
	}
	if p.erasing[thread] { // it has not ended, so the deletion will be refused
		p.wakeAt(thread, time.Now().Add(time.Second))
		return
	}
	p.route(ctx, &request{Command: Command{Op: OpWake, Thread: thread}, done: func(_ Reply, err error) {
		if err != nil && p.ctx.Err() == nil && protocol.AsError(err).Code == protocol.ErrUnavailable {
			p.engine.config.Logger.Warn("cannot carry a thread on; trying again", "thread", thread, "error", err)
			p.engine.system.Root.Send(p.self, wakeFailed{thread})
		}
	}})
}

func (p *partition) wakeAt(thread string, at time.Time) {
	if p.phase == serving {
		p.timers.set(thread, at)
	}
}

func (p *partition) route(ctx actor.Context, r *request) {
	s := p.slots[r.Thread]
	switch {
	case p.phase >= closing:
		r.done(Reply{}, store.ErrClosed)
	case r.Op == OpDelete:
		p.erase(r)
	case r.Op == OpFlush:
		go p.flush(r)
	case p.erasing[r.Thread]:
		r.done(Reply{}, protocol.ErrBusy.Errorf("thread %s is being deleted", r.Thread))
	case s == nil && r.Op == OpEvents:
		go p.page(r, 0)
	default:
		if s == nil {
			reservation, err := p.engine.admission.reserve(r.Command)
			if err != nil {
				r.done(Reply{}, err)
				return
			}
			s = p.spawn(ctx, r.Thread, reservation)
		}
		s.sent++
		ctx.Send(s.pid, r)
	}
}

func (o *Owned) page(r *request, reached int) {
	page, err := o.log.Page(o.ctx, r.Thread, r.After, reached)
	r.done(Reply{Page: page}, err)
}

func (p *partition) spawn(ctx actor.Context, id string, reservation *reservation) *slot {
	s := &slot{thread: id, reservation: reservation, phase: p.phase}
	s.pid = ctx.Spawn(actor.PropsFromProducer(func() actor.Actor { return &thread{Owned: p.Owned, slot: s} }, actor.WithDispatcher(p.engine.dispatcher)))
	p.slots[id], p.byPID[s.pid.Id] = s, s
	return s
}

// retire stops an idle actor, unless a command has been sent to it since.
func (p *partition) retire(ctx actor.Context, m *idle) {
	s := m.slot
	if m.drained {
		delete(p.busy, s)
	}
	if p.slots[s.thread] != s || m.handled != s.sent || m.awaited {
		return
	}
	ctx.Stop(s.pid)
	p.forget(s)
	if !m.wakeAt.IsZero() {
		p.wakeAt(s.thread, m.wakeAt)
	} else if m.awake {
		p.timers.cancel(s.thread)
	}
}

// lose handles the end of an actor. One that was not retired has panicked too often, and its thread is woken
// later.
func (p *partition) lose(s *slot) {
	p.forget(s)
	if s != nil && s.awake {
		p.wakeAt(s.thread, time.Now().Add(restartWindow))
	}
}

func (p *partition) forget(s *slot) {
	if s != nil {
		delete(p.slots, s.thread)
		delete(p.byPID, s.pid.Id)
		delete(p.busy, s)
		s.reservation.release()
	}
	if p.phase >= closing && len(p.slots) == 0 && !p.closed {
		p.closed = true
		close(p.empty)
	}
}

func (p *partition) erase(r *request) {
	for _, id := range r.IDs {
		if p.slots[id] != nil || p.erasing[id] {
			r.done(Reply{}, protocol.ErrBusy.Errorf("thread %s is in use; delete it once it has ended", id))
			return
		}
	}
	for _, id := range r.IDs {
		p.erasing[id] = true
	}
	go func() {
		err := p.writeTombstones(r.Command)
		p.engine.system.Root.Send(p.self, erased{r.IDs})
		r.done(Reply{}, err)
	}()
}

func (p *partition) erased(ids []string) {
	for _, id := range ids {
		delete(p.erasing, id)
	}
}

func (p *partition) leave(ctx actor.Context, next phase) {
	p.phase, p.busy = next, map[*slot]bool{}
	p.timers.stop()
	if next >= closing {
		p.withdraw()
	}
	for _, s := range p.slots {
		p.busy[s] = true
		ctx.Send(s.pid, leave{next})
	}
	p.forget(nil)
}
