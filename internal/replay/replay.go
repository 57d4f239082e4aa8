// Package replay executes a recorded run again, on its own source or on a
// candidate, in a sandboxed worker that is answered from the log. It also owns
// the file that a thread is exported to. It calls no model and no action, and
// writes nothing to a node.
package replay

import (
	"context"
	"errors"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/internal/notes"
	"github.com/skein/skein/internal/replay/executor"
	"github.com/skein/skein/projections"
	"github.com/skein/skein/protocol"
)

const cachedBlobs = 64

// Archive is where recorded threads are read from: a node, or an exported file.
type Archive interface {
	// Log returns all of a thread's events.
	Log(ctx context.Context, thread string) ([]events.Event, error)
	// Blob returns a value that events name. Thread is set only for an action's whole output.
	Blob(ctx context.Context, thread, hash string) (events.Blob, error)
}

// goneError marks a missing thread, to distinguish it from a missing blob.
type goneError struct{ error }

func (e goneError) Unwrap() error { return e.error }

// Gone reports whether an error says that the thread has been deleted, or never was.
func Gone(err error) bool { return errors.As(err, new(goneError)) }

// Replayer replays the threads of one archive. It is safe for concurrent use.
type Replayer struct {
	archive  Archive
	start    executor.Start
	sources  *lru.Cache[string, events.Blob]
	surfaces *lru.Cache[string, host.Surface]
	noted    *lru.Cache[string, notes.Notes]
}

// New returns a Replayer that executes runs through start.
func New(archive Archive, start executor.Start) *Replayer {
	r := &Replayer{archive: archive, start: start}
	r.sources, _ = lru.New[string, events.Blob](cachedBlobs) // fails only for a size below 1
	r.surfaces, _ = lru.New[string, host.Surface](cachedBlobs)
	r.noted, _ = lru.New[string, notes.Notes](cachedBlobs)
	return r
}

// Thread is a recorded thread. It does not change once it is open.
type Thread struct {
	ID   string
	Log  []events.Event
	Runs []*projections.Run

	surfaces map[string]host.Surface
	// latest returns the moment after the last event, from the state that Open folded.
	latest func() Moment
}

// Open reads a thread, and the lists of actions that it was offered.
func (r *Replayer) Open(ctx context.Context, id string) (*Thread, error) {
	log, err := readLog(ctx, r.archive, id)
	if err != nil {
		return nil, err
	}
	t := &Thread{ID: id, Log: log, surfaces: map[string]host.Surface{}}
	var state projections.State
	for _, e := range log {
		if err := state.Apply(e); err != nil {
			return nil, err
		}
		if state.Deleted {
			return nil, goneError{protocol.ErrNotFound.Errorf("thread %s was deleted", id)}
		}
		if state.Run != nil && state.Run.Seq == e.Seq {
			t.Runs = append(t.Runs, state.Run)
		}
	}
	t.latest = sync.OnceValue(func() Moment { return t.moment(&state) })
	for _, hash := range kernel.Surfaces(log) {
		if t.surfaces[hash], err = r.surface(ctx, hash); err != nil {
			return nil, err
		}
	}
	return t, nil
}

func readLog(ctx context.Context, archive Archive, id string) ([]events.Event, error) {
	log, err := archive.Log(ctx, id)
	switch {
	case errors.Is(err, protocol.ErrNotFound):
		return nil, goneError{err}
	case err != nil:
		return nil, err
	case len(log) > 0:
		if _, created := log[0].Body.(*events.ThreadCreated); created {
			return log, nil
		}
	}
	return nil, goneError{protocol.ErrNotFound.Errorf("thread %s was deleted, or never made", id)}
}

func (r *Replayer) surface(ctx context.Context, hash string) (host.Surface, error) {
	if surface, ok := r.surfaces.Get(hash); ok {
		return surface, nil
	}
	blob, err := r.archive.Blob(ctx, "", hash)
	if err != nil {
		return host.Surface{}, err
	}
	surface, err := blob.Surface()
	if err == nil {
		r.surfaces.Add(hash, surface)
	}
	return surface, err
}

// Source returns what a run is replayed on: the candidate if there is one, and otherwise its own source.
func (r *Replayer) Source(ctx context.Context, run *projections.Run, candidate *events.Blob) (events.Blob, error) {
	if candidate != nil {
		return *candidate, nil
	}
	if blob, ok := r.sources.Get(run.Started.Source); ok {
		return blob, nil
	}
	blob, err := r.archive.Blob(ctx, "", run.Started.Source)
	if err == nil {
		r.sources.Add(blob.Hash, blob)
	}
	return blob, err
}

// RunAt returns the last run that had started by an event, or nil.
func (t *Thread) RunAt(seq int) *projections.Run {
	var found *projections.Run
	for _, run := range t.Runs {
		if run.Seq <= seq {
			found = run
		}
	}
	return found
}

// end returns a run's run_ended event, or the zero event while it is open.
func (t *Thread) end(run *projections.Run) events.Event {
	for _, e := range t.Log[run.Seq:] {
		if _, ended := e.Body.(*events.RunEnded); ended {
			return e
		}
	}
	return events.Event{}
}

// stateAt returns a state of the caller's own, as of an event that the thread has.
func (t *Thread) stateAt(seq int) *projections.State {
	state, _ := projections.Fold(t.Log[:seq]) // Open has folded it once
	return state
}
