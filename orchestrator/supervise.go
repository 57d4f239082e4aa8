package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/projections"
	"github.com/skein/skein/protocol"
)

// TallyCell is the name of the stored tally.
const TallyCell = "tally"

// ErrTallyReplaced says that a restore has stored another tally. Read it again.
var ErrTallyReplaced = errors.New("the tally has been restored from a backup")

// Thresholds returns the supervisor's settings.
func (v *Versions) Thresholds() projections.Thresholds { return v.limits }

// Tally returns how every flushed run has ended.
func (v *Versions) Tally(ctx context.Context) (*projections.Tally, error) {
	tally, _, err := v.savedTally(ctx)
	if err != nil {
		return nil, err
	}
	return tally, v.store.RunsAfter(ctx, tally.Position, func(position events.RunPosition, runs []events.RunRecord) {
		tally.Add(position, runs, v.limits)
	})
}

func (v *Versions) savedTally(ctx context.Context) (*projections.Tally, uint64, error) {
	data, revision, err := v.store.Cell(TallyCell).Get(ctx)
	tally := &projections.Tally{}
	if err == nil && data != nil {
		err = protocol.Unmarshal(data, tally)
	}
	return tally, revision, err
}

// TalliedThrough returns how far the stored tally has read.
func (v *Versions) TalliedThrough(ctx context.Context) (events.RunCursor, error) {
	tally, _, err := v.savedTally(ctx)
	return tally.Position, err
}

// ExportTally returns the value of TallyCell for other data, and which runs of this data it has.
func (v *Versions) ExportTally(ctx context.Context) (value []byte, counted events.RunCursor, err error) {
	tally, err := v.Tally(ctx)
	if err != nil {
		return nil, nil, err
	}
	counted, tally.Position, tally.Origin = tally.Position, nil, time.Now().UnixNano()
	return protocol.Marshal(tally), counted, nil
}

// SaveTally stores a tally, if it has read further than the stored one.
func (v *Versions) SaveTally(ctx context.Context, tally *projections.Tally) error {
	saved, revision, err := v.savedTally(ctx)
	if err == nil && saved.Origin != tally.Origin {
		return ErrTallyReplaced
	}
	if err != nil || saved.Position.Covers(tally.Position) || !tally.Position.Covers(saved.Position) {
		return err
	}
	if _, err = v.store.Cell(TallyCell).Set(ctx, revision, protocol.Marshal(tally)); errors.Is(err, protocol.ErrConflict) {
		return nil
	}
	return err
}

// Decision returns the rollback or promotion that a tally calls for, or nil. It
// looks only at versions in service, so nothing is ever rolled back twice.
func Decision(state *projections.Versions, tally *projections.Tally, limits projections.Thresholds) events.Body {
	for _, name := range state.Names() {
		lineage := state.Lineage(name)
		for _, service := range lineage.InService() {
			if service.Version > 0 && tally.ReachedLimit(service.Activation, limits) {
				return &events.SelfImprovementRollback{
					Rollback: events.Rollback{From: service.Version, To: state.Fallback(service.Version)},
					Failures: tally.Streaks[service.Activation],
				}
			}
		}
		if lineage.Canary != nil {
			if decision := judgeCanary(state, *lineage.Canary, tally, limits); decision != nil {
				return decision
			}
		}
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

// List returns an orchestrator's versions with their records, and its part of the log.
func (v *Versions) List(ctx context.Context, request protocol.VersionsRequest) (protocol.Versions, error) {
	if err := protocol.CheckOrchestrator(request.Name); err != nil {
		return protocol.Versions{}, err
	}
	at, err := v.read(ctx)
	if err != nil {
		return protocol.Versions{}, err
	}
	tally, err := v.Tally(ctx)
	if err != nil {
		return protocol.Versions{}, err
	}
	name, list := cmp.Or(request.Name, protocol.MainOrchestrator), protocol.Versions{Names: at.Names()}
	for _, version := range at.All {
		if version.Version == 0 {
			version.Orchestrator, version.CreatedAt, version.Active = name, v.store.Created(), at.Lineage(name).Active.Version == 0
		}
		if version.Orchestrator != name && !request.All {
			continue
		}
		record := tally.Record(version.Orchestrator, version.Version)
		version.Runs, version.Failures, version.Usage = record.Runs, record.Failures, record.Usage
		version.Rescued, version.LastFailures, version.RunUSD, version.RunTokens = record.Rescued, record.LastFailures, record.USD.Mean(), record.Tokens.Mean()
		version.Score = protocol.MeanScore{Count: record.Scored, Mean: record.ScoreSum / float64(max(record.Scored, 1))}
		if version.Canary > 0 {
			version.Trial = tally.Trials[at.Lineage(version.Orchestrator).Canary.Activation].Comparisons()
		}
		list.Versions = append(list.Versions, version)
	}
	for _, e := range at.Log {
		if at.NameOf(e) == name || request.All {
			list.Log = append(list.Log, e.AppendJSON(nil))
		}
	}
	return list, nil
}
