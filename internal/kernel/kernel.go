// Package kernel holds the rules of a thread as a state machine with no clock,
// goroutine or I/O. Inputs go in through its methods; Ready hands out the events
// to append and the work to do. Every guarantee of skein is kept here, whatever
// the orchestrator does.
//
// The kernel's state is a fold of the log, and all that it does follows from
// that state. So recovery is no separate path: Load the events, then Wake.
package kernel

import (
	"slices"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/kernel/policy"
	"github.com/skein/skein/internal/notes"
	"github.com/skein/skein/projections"
	"github.com/skein/skein/protocol"
)

// World is what the kernel may look up about its node. No method blocks.
type World interface {
	// Engine names the interpreter and the rules that runs are recorded under.
	Engine() string
	// Actions returns the actions that a grant has.
	Actions(events.Grant) policy.View
	// Agent returns what an agent may do now, or nil if it has been removed.
	Agent(name string) *policy.Agent
	// Clustered reports whether there are other nodes, which may have an agent that this one lacks.
	Clustered() bool
	// Pick returns the code for a new run: the pinned version if there is one,
	// else the orchestrator's active one or, for its share of tickets, a canary.
	Pick(orchestrator string, pinned *int, ticket string) events.Code
	// Rescuer returns the code that takes over from a version above 0.
	Rescuer(events.Code) events.Code
	// Notes returns the notes in a version's source, given its hash.
	Notes(source string) notes.Notes
	// Cost returns what some tokens would cost on a model, in USD.
	Cost(model string, usage protocol.Usage) float64
	// RolledBack reports whether a version has been rolled back.
	RolledBack(version int) bool
	// OnProbation reports whether failures that a version may have caused can still get it rolled back.
	OnProbation(version int) bool
	// HasMemory reports whether there is any document to search.
	HasMemory() bool
}

// Kernel is one thread's state machine. It is not safe for concurrent use.
type Kernel struct {
	world World
	id    string
	state *projections.State
	now   time.Time
	// advancedAt is when the kernel last did all that its state called for.
	advancedAt time.Time

	awake    bool
	draining bool
	// readsOnly is set by HoldWrites.
	readsOnly bool
	// surfaces holds each one that the open run has been given, for replay.
	surfaces map[string]host.Surface
	rights   *Rights
	// recovering is set in a thread with a time budget that was loaded while running, until its downtime is recorded.
	recovering bool

	run
	family
	outbox
	lastID ID
}

// ID names a job or a session. An input that bears an ID which the kernel has
// cancelled or finished with is ignored.
type ID int

// New returns the kernel of a thread whose stored events, which may be none, fold into state.
// Surfaces holds those that state.Surfaces names. It does nothing until it is woken.
func New(world World, id string, state *projections.State, surfaces map[string]host.Surface) *Kernel {
	k := &Kernel{world: world, id: id, state: state, now: state.UpdatedAt, surfaces: surfaces}
	k.stored, k.published, k.mustNotifyParent = state.Seq, k.summary(), state.Seq > 0
	k.recovering = state.Status == host.StatusRunning && state.Settings.Budget.Time != nil
	return k
}

// Load is New for the fold of log.
func Load(world World, id string, log []events.Event, surfaces map[string]host.Surface) (*Kernel, error) {
	state, err := projections.Fold(log)
	if err != nil {
		return nil, err
	}
	return New(world, id, state, surfaces), nil
}

// Surfaces returns the hashes of the lists of actions that events name.
func Surfaces(log []events.Event) []string {
	var hashes []string
	for _, e := range log {
		if listed, ok := e.Body.(*events.ActionsListed); ok && !slices.Contains(hashes, listed.Surface) {
			hashes = append(hashes, listed.Surface)
		}
	}
	return hashes
}

// State returns the thread as of its latest event, stored or not. The caller may not change it.
func (k *Kernel) State() *projections.State { return k.state }

// Exists returns ErrNotFound for a thread that was never created, or was deleted.
func (k *Kernel) Exists() error {
	switch {
	case k.state.Deleted:
		return protocol.ErrNotFound.Errorf("thread %s was deleted", k.id)
	case k.state.Created == nil:
		return protocol.ErrNotFound.Errorf("there is no thread %s; `skein threads` lists those there are", k.id)
	}
	return nil
}

// Wake lets the thread carry on from wherever its log ends.
func (k *Kernel) Wake(now time.Time) {
	k.awake = true
	k.setTime(now)
	k.recordDowntime()
	k.advance()
}

// Awake reports whether the thread has been woken since it was loaded.
func (k *Kernel) Awake() bool { return k.awake }

// Tick tells the kernel the time. It is due at Deadline.
func (k *Kernel) Tick(now time.Time) {
	k.setTime(now)
	k.advance()
}

// HoldWrites comes before Drain. From now on the thread goes on only until its next action that is not a read.
func (k *Kernel) HoldWrites() { k.readsOnly = true }

// Drain starts nothing more, and drops all work but actions in flight, so that
// another node can take the thread over once the kernel is Idle.
func (k *Kernel) Drain(now time.Time) {
	k.draining = true
	k.endSessions()
	k.cancelJobs(func(j *job) bool { return j.kind != actionJob })
	k.Flush()
	k.Tick(now)
}

// Idle reports that nothing is under way and everything is on disk, so the
// kernel can be thrown away. If there is a Deadline, it must be loaded again by then.
func (k *Kernel) Idle() bool {
	return len(k.jobs) == 0 && k.orchestrator == nil && k.code == nil && k.stored == k.state.Seq && !k.sleeping() && !k.inReview()
}

// Deadline returns when the kernel next needs a Tick, or the zero time.
func (k *Kernel) Deadline() time.Time {
	s := k.state
	if k.inReview() {
		return k.reviewEnds()
	}
	if !k.awake || k.draining || !s.Running() || k.hasJob(parentJob) {
		return time.Time{}
	}
	deadline := k.stopBy
	earlier := func(t time.Time) {
		if deadline.IsZero() || !t.IsZero() && t.Before(deadline) {
			deadline = t
		}
	}
	if limit := s.Settings.Budget.Time; limit != nil && s.Status == host.StatusRunning && !s.Sleeping() {
		earlier(k.now.Add(time.Duration(*limit) - s.Spending.Elapsed(k.now)))
	}
	earlier(s.WakeAt())
	if s.Status == host.StatusRunning {
		earlier(s.NextDeadline(k.advancedAt)) // a wait that ran out before then is held up by a job, whose end advances it
	}
	if k.hasJob(stopJob) && !deadline.After(k.now) {
		return time.Time{} // the run ends when its children have stopped
	}
	return deadline
}

// setTime keeps event times in order when the clock steps back, or the thread moves to a node whose clock is
// behind.
func (k *Kernel) setTime(now time.Time) {
	if now = now.UTC().Truncate(time.Microsecond); now.After(k.now) {
		k.now = now
	}
}

func (k *Kernel) newID() ID {
	k.lastID++
	return k.lastID
}
