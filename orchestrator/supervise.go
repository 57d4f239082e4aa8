package orchestrator

import (
	"context"
	"errors"
	"slices"

	"github.com/skein/skein/events"
	"github.com/skein/skein/projections"
	"github.com/skein/skein/protocol"
)

const tallyCell = "tally"

// Thresholds returns the supervisor's settings.
func (v *Versions) Thresholds() projections.Thresholds { return v.limits }

// Tally returns how every flushed run has ended.
func (v *Versions) Tally(ctx context.Context) (*projections.Tally, error) {
	tally, _, err := v.savedTally(ctx)
	if err != nil {
		return nil, err
	}
	return tally, v.store.RunsAfter(ctx, tally.Position, func(position uint64, runs []events.RunRecord) {
		tally.Add(position, runs, v.limits)
	})
}

func (v *Versions) savedTally(ctx context.Context) (*projections.Tally, uint64, error) {
	data, revision, err := v.store.Cell(tallyCell).Get(ctx)
	tally := &projections.Tally{}
	if err == nil && data != nil {
		err = protocol.Unmarshal(data, tally)
	}
	return tally, revision, err
}

// SaveTally stores a tally, unless one that has read as far is stored.
func (v *Versions) SaveTally(ctx context.Context, tally *projections.Tally) error {
	saved, revision, err := v.savedTally(ctx)
	if err != nil || saved.Position >= tally.Position {
		return err
	}
	if _, err = v.store.Cell(tallyCell).Set(ctx, revision, protocol.Marshal(tally)); errors.Is(err, protocol.ErrConflict) {
		return nil
	}
	return err
}

// Decision returns the rollback or promotion that a tally calls for, or nil. It
// looks only at versions in service, so nothing is ever rolled back twice.
func Decision(state *projections.Versions, tally *projections.Tally, limits projections.Thresholds) events.Body {
	for _, service := range state.InService() {
		if service.Version > 0 && tally.ReachedLimit(service.Activation, limits) {
			return &events.SelfImprovementRollback{
				Rollback: events.Rollback{From: service.Version, To: state.Fallback(service.Version)},
				Failures: tally.Streaks[service.Activation],
			}
		}
	}
	if canary := state.Canary; canary != nil && tally.Versions[canary.Version].Answers >= limits.Probation {
		return &events.VersionPromoted{Version: canary.Version}
	}
	return nil
}

// Enforce appends every Decision of a tally, and returns them.
func (v *Versions) Enforce(ctx context.Context, tally *projections.Tally) ([]events.Body, error) {
	var made []events.Body
	for {
		var decision events.Body
		err := v.change(ctx, func(now *projections.Versions) (events.Body, error) {
			decision = Decision(now, tally, v.limits)
			return decision, nil
		})
		if err != nil || decision == nil {
			return made, err
		}
		made = append(made, decision)
	}
}

// List returns every version with its record, and the log.
func (v *Versions) List(ctx context.Context) (protocol.Versions, error) {
	at, err := v.read(ctx)
	if err != nil {
		return protocol.Versions{}, err
	}
	tally, err := v.Tally(ctx)
	if err != nil {
		return protocol.Versions{}, err
	}
	list := protocol.Versions{Versions: slices.Clone(at.All)}
	list.Versions[0].CreatedAt = v.store.Created()
	for i := range list.Versions {
		version, record := &list.Versions[i], tally.Versions[i]
		version.Runs, version.Failures, version.Usage = record.Runs, record.Failures, record.Usage
	}
	for _, e := range at.Log {
		list.Log = append(list.Log, e.AppendJSON(nil))
	}
	return list, nil
}
