package kernel_test

import (
	"maps"
	"slices"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/internal/kernel/hostcall"
	"github.com/skein/skein/internal/kernel/policy"
	"github.com/skein/skein/protocol"
)

// stored is what the disk holds of a thread. Its events have been through JSON.
type stored struct {
	events []events.Event
	thread protocol.Thread
	wakeAt time.Time
	// snapshot, if set, is of the first snapshotSeq events.
	snapshot    []byte
	snapshotSeq int
}

// node plays a partition's owner: its actors and its end of the journal.
type node struct {
	*sim
	world          world
	dead, draining bool
	// holding is set while the node waits for a slow action before it drains.
	holding bool
	actors  map[string]*actor
	// wakeAt holds the deadlines of threads that have no actor.
	wakeAt  map[string]time.Time
	journal []appended
}

type appended struct {
	from  *actor
	entry events.Entry
}

type actor struct {
	*node
	id       string
	kernel   *kernel.Kernel
	work     map[kernel.ID]bool
	sessions map[kernel.ID]*session
	acks     []ack
	waiters  []func(protocol.Thread, events.Spent)
	// earlier holds what was in force before each reload, deploy or rollback that the actor has lived through.
	earlier []conditions
	// decided holds the thread's events, with those that are not on disk yet.
	decided []events.Event
	// released is the last event whose effects have been carried out.
	released int
}

type ack struct {
	seq  int
	send func()
}

// newNode recovers as a real owner does: from the last State of each thread, and nothing else.
func (s *sim) newNode() *node {
	n := &node{sim: s, world: world{s, s.agent}, actors: map[string]*actor{}, wakeAt: map[string]time.Time{}}
	for _, id := range s.ids {
		thread := s.disk[id].thread
		if !thread.Settled() {
			n.later(func() { n.wake(id) })
		}
		if at := s.disk[id].wakeAt; !at.IsZero() {
			n.wakeAt[id] = at
		}
	}
	return n
}

func (n *node) later(do func()) { n.tasks = append(n.tasks, task{n, do}) }

func (n *node) die() {
	n.dead = true
	for _, a := range n.actors {
		for _, session := range a.sessions {
			session.stop()
		}
	}
}

// crash kills the owner. Any number of its appends in flight may have reached the disk unacknowledged.
func (s *sim) crash() {
	s.replaceOwner().die()
}

// fence replaces the owner, which carries on unaware.
func (s *sim) fence() { s.fenced = append(s.fenced, s.replaceOwner()) }

func (s *sim) replaceOwner() *node {
	old := s.node
	for _, next := range old.journal[:s.IntN(len(old.journal)+1)] {
		s.store(next.entry)
	}
	old.journal = nil
	s.node = s.newNode()
	return old
}

// holdWrites begins a handover. Commands are still taken, and the owner may die before it drains.
func (s *sim) holdWrites() {
	s.node.holding = true
	for _, a := range s.node.actors {
		a.kernel.HoldWrites()
	}
}

// handOver is a shutdown that waits for actions in flight, after which no outcome may be unknown.
func (s *sim) handOver() {
	n := s.node
	n.draining = true
	for _, a := range n.sortedActors() {
		a.kernel.Drain(s.now)
		a.pump()
	}
	for steps := 0; len(n.actors) > 0; steps++ {
		if !s.runTask() && !s.fireTimer() || steps > 10_000 {
			s.failf(n.sortedActors()[0].id, "it does not let its node stop")
		}
	}
	s.crash()
}

func (s *sim) loseWorker() {
	for _, a := range s.node.sortedActors() {
		for _, id := range slices.Sorted(maps.Keys(a.sessions)) {
			if a.sessions[id] != nil {
				a.fault(id, hostcall.Fault{Blame: pick(s, hostcall.WorkerLost, hostcall.NeedsIsolation)})
			}
		}
	}
}

func (n *node) sortedActors() []*actor {
	var list []*actor
	for _, id := range slices.Sorted(maps.Keys(n.actors)) {
		list = append(list, n.actors[id])
	}
	return list
}

func (s *sim) store(entry events.Entry) {
	id := entry.Thread
	if s.disk[id] == nil {
		s.disk[id], s.ids = &stored{}, append(s.ids, id)
	}
	log := s.disk[id]
	for _, e := range entry.Events {
		var read events.Event
		if err := read.UnmarshalJSON(e.AppendJSON(nil)); err != nil || read.Seq != len(log.events)+1 {
			s.failf(id, "event %d cannot be stored after %d: %v", e.Seq, len(log.events), err)
		}
		log.events = append(log.events, read)
	}
	for _, blob := range entry.Shared {
		s.blobs[blob.Hash] = blob
	}
	if entry.State != nil {
		log.thread, log.wakeAt = *entry.State, entry.WakeAt
	}
	s.records = append(s.records, entry.Runs...)
	s.checkStored(entry)
	for _, result := range entry.Results {
		s.asked = append(s.asked, result.Approvals...)
	}
}

func (s *sim) surfaces(id string, hashes []string) map[string]host.Surface {
	surfaces := map[string]host.Surface{}
	for _, hash := range hashes {
		surface, err := s.blobs[hash].Surface()
		if err != nil {
			s.failf(id, "it names a list of actions that is not stored: %v", err)
		}
		surfaces[hash] = surface
	}
	return surfaces
}

func (n *node) actor(id string) *actor {
	if n.actors[id] == nil {
		var log []events.Event
		if n.disk[id] != nil {
			log = n.disk[id].events
		}
		var world kernel.World = &n.world
		if n.inEvaluation(id) {
			world = evaluationWorld{world}
		}
		state := n.load(id)
		k := kernel.New(world, id, state, n.surfaces(id, state.Surfaces()))
		if n.holding {
			k.HoldWrites()
		}
		n.actors[id] = &actor{node: n, id: id, kernel: k, decided: slices.Clip(log), work: map[kernel.ID]bool{}, sessions: map[kernel.ID]*session{}}
	}
	return n.actors[id]
}

// command calls acked once the command's events are on disk, unless it was refused.
func (n *node) command(id string, obey func(*kernel.Kernel) error, acked func()) {
	if n.draining {
		return
	}
	a := n.actor(id)
	if obey(a.kernel) == nil {
		a.acks = append(a.acks, ack{a.kernel.Flush(), acked})
	}
	a.pump()
}

func (n *node) wake(id string) {
	delete(n.wakeAt, id)
	n.command(id, func(k *kernel.Kernel) error { k.Wake(n.now); return nil }, func() {})
}

func (n *node) nextDeadline() (next time.Time) {
	deadlines := slices.Collect(maps.Values(n.wakeAt))
	if n.draining {
		deadlines = nil
	}
	for _, a := range n.actors {
		deadlines = append(deadlines, a.kernel.Deadline())
	}
	for _, at := range deadlines {
		if !at.IsZero() && (next.IsZero() || at.Before(next)) {
			next = at
		}
	}
	return next
}

func (n *node) tick() {
	for _, id := range slices.Sorted(maps.Keys(n.wakeAt)) {
		if !n.wakeAt[id].After(n.now) {
			n.wake(id)
		}
	}
	for _, a := range n.sortedActors() {
		if at := a.kernel.Deadline(); !at.IsZero() && !at.After(n.now) {
			a.kernel.Tick(n.now)
			a.pump()
		}
	}
}

// commit stores the oldest append, if this node is still the owner. Its ack may come late, and twice.
func (n *node) commit() {
	if n != n.node || len(n.journal) == 0 {
		return
	}
	next := n.journal[0]
	n.journal = n.journal[1:]
	n.store(next.entry)
	for range pick(n.sim, 1, 1, 1, 2) {
		n.later(func() {
			next.from.kernel.Stored(n.now, next.entry.Events[len(next.entry.Events)-1].Seq)
			next.from.pump()
		})
	}
}

func (a *actor) pump() {
	if a.actors[a.id] != a {
		return
	}
	entry, effects := a.kernel.Ready()
	if len(entry.Events) > 0 {
		a.checkDecided(entry.Events)
		a.journal = append(a.journal, appended{a, entry})
		a.later(a.commit)
	}
	if len(entry.Results) > 0 {
		spent := a.kernel.State().Spending.Spent
		for _, waiter := range a.waiters {
			a.acks = append(a.acks, ack{a.kernel.State().Seq, func() { waiter(entry.Results[0], spent) }})
		}
		a.waiters = nil
	}
	for _, effect := range effects {
		a.perform(effect)
	}
	a.released = a.kernel.StoredSeq()
	acks := a.acks
	a.acks = nil
	for _, pending := range acks {
		if pending.seq <= a.kernel.StoredSeq() {
			pending.send()
		} else {
			a.acks = append(a.acks, pending)
		}
	}
	if a.kernel.Idle() {
		a.retire()
	}
}

func (a *actor) retire() {
	if len(a.waiters) > 0 && !a.draining {
		if a.holding {
			return // a real parent would ask again, and so load it again
		}
		a.failf(a.id, "it is idle, but its parent still waits for it")
	}
	if a.node == a.sim.node {
		a.checkReplayed(a.id, a.kernel.State())
		a.saveSnapshot(a.id, a.kernel.State())
	}
	if a.kernel.Awake() {
		delete(a.wakeAt, a.id)
	}
	if at := a.kernel.Deadline(); !at.IsZero() {
		a.wakeAt[a.id] = at
	}
	delete(a.actors, a.id)
}

// job reports to the kernel later, and now and then even after it was cancelled, as a real job may.
func (a *actor) job(id kernel.ID, report func()) {
	a.work[id] = true
	a.later(func() {
		if a.work[id] || a.chance(50) {
			report()
			a.pump()
		}
	})
}

func (a *actor) perform(effect kernel.Effect) {
	k := a.kernel
	switch e := effect.(type) {
	case kernel.StartRun:
		a.startRun(e)
	case kernel.StartCode:
		a.startCode(e)
	case kernel.Answer:
		a.answer(e)
	case kernel.Cancel:
		delete(a.work, e.ID)
		a.endSession(e.ID)
	case kernel.CallModel:
		a.checkRequest(a.id, e)
		a.checkModel(a.id, e)
		a.job(e.Job, func() { k.ModelDone(a.now, e.Job, a.reply(e)) })
	case kernel.RunAction:
		a.checkRights(e)
		if a.inEvaluation(a.id) && a.simulate(e) {
			return
		}
		a.checkApproved(a.id, e)
		if e.Resumed != nil {
			a.job(e.Job, func() { k.ActionDone(a.now, e.Job, kernel.ActionResult{Output: "woken " + e.Resumed.Text}) })
			return
		}
		a.checkAction(a.id, e)
		if e.Child != nil {
			a.spawn(e)
			return
		}
		result := a.resultOf(a.id, e)
		a.job(e.Job, func() { k.ActionDone(a.now, e.Job, result) })
	case kernel.Preview:
		a.job(e.Job, func() { k.PreviewDone(a.now, e.Job, policy.Preview{Text: "preview"}, nil) })
	case kernel.SearchDocs:
		a.job(e.Job, func() {
			k.DocsDone(a.now, e.Job, events.DocsRetrieved{Docs: []host.Doc{{Title: "t", Text: a.token()}}})
		})
	case kernel.SignalChild:
		a.later(func() {
			a.command(e.Signal.ID, func(child *kernel.Kernel) error { return child.Signal(a.now, e.Signal) }, func() {})
		})
	case kernel.StopChild:
		a.stopChild(e)
	case kernel.WakeParent:
		a.wakeParent(e)
	}
}

func (a *actor) wakeParent(e kernel.WakeParent) {
	a.later(func() {
		var orders kernel.Orders
		var busy error
		a.command(e.Parent, func(parent *kernel.Kernel) error { orders, busy = parent.ChildMoved(a.now, a.id, e.Fresh); return nil }, func() {
			switch {
			case busy == nil:
				a.job(e.Job, func() { a.kernel.ParentAwake(a.now, e.Job, orders) })
			case a.node == a.sim.node: // on a fenced node the parent is busy for ever
				a.wakeParent(e)
			}
		})
	})
}

func (a *actor) spawn(e kernel.RunAction) {
	settled := func(child protocol.Thread, spent events.Spent) {
		a.job(e.Job, func() {
			a.kernel.ActionDone(a.now, e.Job, kernel.ActionResult{Output: child.Answer, Child: &child, Spent: spent})
		})
	}
	a.later(func() {
		if a.draining {
			return
		}
		child := a.actor(e.Child.ID)
		if err := child.kernel.Create(a.now, e.Child.Created); err != nil {
			a.failf(a.id, "its child cannot be created: %v", err)
		}
		for _, signal := range e.Child.Signals {
			_ = child.kernel.Signal(a.now, signal)
		}
		child.kernel.Wake(a.now)
		child.whenSettled(settled)
	})
}

func (a *actor) whenSettled(settled func(protocol.Thread, events.Spent)) {
	a.pump()
	a = a.actor(a.id)
	if state := a.kernel.State(); state.Thread().Settled() {
		thread, spent := state.Thread(), state.Spending.Spent
		a.acks = append(a.acks, ack{a.kernel.Flush(), func() { settled(thread, spent) }})
	} else {
		a.waiters = append(a.waiters, settled)
	}
	a.pump()
}

func (a *actor) stopChild(e kernel.StopChild) {
	stopped := func(_ protocol.Thread, spent events.Spent) {
		a.job(e.Job, func() { a.kernel.ChildStopped(a.now, e.Job, &spent) })
	}
	a.later(func() {
		if a.draining {
			return
		}
		child := a.actor(e.Child)
		if child.kernel.Signal(a.now, protocol.Signal{Signal: protocol.SignalStop}) != nil {
			child.pump()
			stopped(protocol.Thread{}, events.Spent{})
			return
		}
		child.whenSettled(stopped)
	})
}
