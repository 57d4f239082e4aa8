package orchestrator

import (
	"context"
	"errors"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/notes"
	"github.com/skein/skein/internal/retry"
	"github.com/skein/skein/projections"
	"github.com/skein/skein/protocol"
)

// restorePoll is how often a node looks for notes that a restore has yet to bring.
const restorePoll = 20 * time.Millisecond

// Notes returns the notes in the source of a version, or of a candidate that has been prepared. It does not block.
func (v *Versions) Notes(source string) notes.Notes {
	found, _ := v.notes.Load(source)
	n, _ := found.(notes.Notes)
	return n
}

func (v *Versions) keepNotes(source events.Blob) error {
	n, err := notes.Of(source)
	if err == nil && !n.Empty() {
		v.notes.LoadOrStore(source.Hash, n)
	}
	return err
}

// loadNotes reads every version's notes into memory, and reports whether it found them all. Source that is missing
// or damaged is no error here: its runs report it, and the node must stay up so that the version can be rolled back.
func (v *Versions) loadNotes(ctx context.Context, state *projections.Versions) (all bool, err error) {
	all = true
	for _, e := range state.Log {
		deployed, ok := e.Body.(*events.VersionDeployed)
		if !ok || !deployed.Notes || !v.Notes(deployed.Source).Empty() {
			continue
		}
		source, err := v.Source(ctx, deployed.Source)
		if err == nil {
			err = v.keepNotes(source)
		}
		if err != nil && !errors.Is(err, protocol.ErrNotFound) && !errors.Is(err, protocol.ErrDamaged) {
			return false, err
		}
		all = all && err == nil
	}
	return all, nil
}

// awaitNotes waits for the notes that are missing during a restore, which may bring the versions' log before their source.
func (v *Versions) awaitNotes(ctx context.Context, state *projections.Versions) error {
	for {
		restoring := v.store.Restoring() != nil
		if all, err := v.loadNotes(ctx, state); all || err != nil || !restoring {
			return err
		}
		if err := retry.Sleep(ctx, restorePoll); err != nil {
			return err
		}
	}
}

// Complete returns a candidate's files. If they are only notes, it adds the Go source of an orchestrator's active version.
func (v *Versions) Complete(ctx context.Context, name string, files map[string]string) (map[string]string, error) {
	source, err := v.activeSource(ctx, name)
	if err != nil {
		return nil, err
	}
	active, err := source.Source()
	return notes.Over(active, files), err
}

func (v *Versions) activeSource(ctx context.Context, name string) (events.Blob, error) {
	state := v.State()
	return v.Source(ctx, state.All[state.Lineage(name).Active.Version].Source)
}
