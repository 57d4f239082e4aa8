// Package rehearsal plays a scenario to an orchestrator on the real kernel, in
// this process, with a scripted model and scripted actions. The gate and the
// authors' test harness both use it. It stores nothing and reaches nothing outside.
//
// One thing happens at a time and the clock follows the log, so a scenario
// gives the same events every time, compiled or interpreted.
package rehearsal

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/internal/replay/executor"
	"github.com/skein/skein/internal/sandbox"
	"github.com/skein/skein/protocol"
)

const threadID = "rehearsal"

// Loop is the orchestrator under test.
type Loop struct {
	Source events.Blob
	Start  executor.Start
	// Pool runs its code steps.
	Pool *sandbox.Pool
}

// Request is a question to the model as it left the kernel.
type Request struct {
	Messages []host.Message
	Actions  host.Surface
	Aside    bool
}

// Rehearsal is one thread. It is not safe for concurrent use.
type Rehearsal struct {
	Events   []events.Event
	Requests []Request
	// Missed holds an error for each cue that could not be carried out.
	Missed []error
	// Runaway says that a run has had its worker killed, as an endless loop or too much memory does.
	Runaway bool

	loop   Loop
	world  *world
	kernel *kernel.Kernel
	cues   []Cue
	seen   map[string]int // events by type
	// jobs holds the work that is yet to be done, oldest first.
	jobs     []job
	sessions map[kernel.ID]executor.Session
	inbox    *inbox
	// skipped is the time that waits have passed over, in so many skips.
	skipped time.Duration
	skips   int
}

// Play returns once the thread has ended, waits or is suspended, and no cue is left.
func Play(ctx context.Context, loop Loop, scenario Scenario) (*Rehearsal, error) {
	for _, cue := range scenario.Cues {
		if cue.After != "" && !slices.Contains(events.Types(), cue.After) {
			return nil, fmt.Errorf("a cue comes after %q, which is no type of event", cue.After)
		}
	}
	w, err := newWorld(scenario, loop.Source)
	if err != nil {
		return nil, err
	}
	created, err := w.created()
	if err != nil {
		return nil, err
	}
	r := &Rehearsal{
		loop: loop, world: w, cues: scenario.Cues, seen: map[string]int{}, sessions: map[kernel.ID]executor.Session{}, inbox: newInbox(),
	}
	if r.kernel, err = kernel.Load(w, threadID, nil, nil); err != nil {
		return nil, err
	}
	if err := r.kernel.Create(r.now(), created); err != nil {
		return nil, err
	}
	r.kernel.Wake(r.now())
	return r, r.runUntilIdle(ctx)
}

// Thread returns the thread as it is now.
func (r *Rehearsal) Thread() protocol.Thread { return r.kernel.State().Thread() }

// Blobs returns the values that the thread's events name.
func (r *Rehearsal) Blobs() []events.Blob { return r.world.blobs }

// Do carries out a cue now, and returns once the thread has settled again.
func (r *Rehearsal) Do(ctx context.Context, cue Cue) error {
	if err := r.do(cue); err != nil {
		return err
	}
	return r.runUntilIdle(ctx)
}

func (r *Rehearsal) do(cue Cue) error {
	input, text := cue.Do, cue.Text
	if input == Complete {
		return r.complete(text)
	}
	if input != Approve && input != Deny {
		signal := protocol.Signal{ID: threadID, Signal: protocol.SignalKind(input), Name: cue.Name, Text: text}
		if err := signal.Validate(); err != nil {
			return err
		}
		return r.kernel.Signal(r.now(), signal)
	}
	thread := r.Thread()
	if len(thread.Approvals) == 0 {
		return fmt.Errorf("there is no call to %s: the thread is %s", input, thread.Status)
	}
	return r.kernel.Decide(r.now(), protocol.Decision{ID: thread.Approvals[0].ID, Approve: new(input == Approve), Reason: text}, true)
}

// now is a simulated clock, which advances a millisecond for each event and skips the time of waits.
func (r *Rehearsal) now() time.Time {
	return time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC).Add(time.Duration(r.kernel.State().Seq)*time.Millisecond + r.skipped)
}

func (r *Rehearsal) runUntilIdle(ctx context.Context) error {
	defer func() {
		for id := range r.sessions {
			r.cancel(id)
		}
	}()
	for ctx.Err() == nil {
		r.collect()
		switch idle := len(r.jobs) == 0 && len(r.sessions) == 0; {
		case len(r.jobs) == 0 && r.maySkip():
			r.skip()
		case len(r.cues) > 0 && (idle || r.due(r.cues[0])):
			r.takeCue()
		case len(r.jobs) > 0:
			next := r.jobs[0]
			r.jobs = r.jobs[1:]
			next.run(ctx)
		case idle:
			return nil
		default:
			r.receive(ctx)
		}
	}
	return context.Cause(ctx)
}

func (r *Rehearsal) due(cue Cue) bool { return r.seen[cue.After] >= cmp.Or(cue.Count, 1) }

func (r *Rehearsal) takeCue() {
	cue := r.cues[0]
	r.cues = r.cues[1:]
	if cue.After != "" && !r.due(cue) {
		r.Missed = append(r.Missed, fmt.Errorf("the cue to %s waits for %s number %d, but the thread settled after %d", cue.Do, cue.After, cmp.Or(cue.Count, 1), r.seen[cue.After]))
	} else if err := r.do(cue); err != nil {
		r.Missed = append(r.Missed, fmt.Errorf("the cue to %s: %w", cue.Do, err))
	}
}

// collect takes all that the kernel has decided. Events are stored only in Events, so no barrier has to wait.
func (r *Rehearsal) collect() {
	for more := true; more; {
		r.kernel.Flush()
		entry, effects := r.kernel.Ready()
		for _, e := range entry.Events {
			r.Events = append(r.Events, e)
			r.seen[e.Body.Type()]++
		}
		r.world.blobs = append(append(r.world.blobs, entry.Shared...), entry.Own...)
		for _, effect := range effects {
			r.perform(effect)
		}
		r.kernel.Stored(r.now(), len(r.Events))
		more = len(entry.Events) > 0
	}
}
