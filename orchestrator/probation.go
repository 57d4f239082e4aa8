package orchestrator

import (
	"context"
	"slices"
	"time"

	"github.com/skein/skein/internal/retry"
)

// probationPoll is how often a node reads the supervisor's tally, while a version in service is on probation.
const probationPoll = 5 * time.Second

// OnProbation reports whether failures that a version may have caused can still get it rolled back.
// It errs towards true, since the stored tally is a few seconds old.
func (v *Versions) OnProbation(version int) bool {
	state := v.State()
	if version == 0 || !state.Has(version) {
		return false
	}
	_, passed := v.passed.Load(version)
	canary := state.Lineage(state.All[version].Orchestrator).Canary
	return !passed || canary != nil && canary.Version == version
}

// FollowProbation learns which versions have passed their probation, until ctx ends or a read fails.
func (v *Versions) FollowProbation(ctx context.Context) error {
	for {
		if slices.ContainsFunc(v.State().Names(), v.hasProbationer) {
			tally, _, err := v.savedTally(ctx)
			if err != nil {
				return err
			}
			for version, record := range tally.Versions {
				if record.Answers >= v.limits.Probation {
					v.passed.Store(version, true)
				}
			}
		}
		if err := retry.Sleep(ctx, probationPoll); err != nil {
			return err
		}
	}
}

func (v *Versions) hasProbationer(orchestrator string) bool {
	return v.OnProbation(v.State().Lineage(orchestrator).Active.Version)
}
