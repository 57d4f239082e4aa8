package orchestrator

import (
	"slices"

	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/stats/sequential"
	"github.com/skein/skein/projections"
	"github.com/skein/skein/protocol"
)

// judgeCanary returns the rollback or promotion that a canary's scores and answers call for, or nil.
func judgeCanary(state *projections.Versions, canary projections.Service, tally *projections.Tally, limits projections.Thresholds) events.Body {
	version, trial := state.All[canary.Version], tally.Trials[canary.Activation]
	scores := trial.Comparisons()
	if slices.ContainsFunc(scores, func(c protocol.Comparison) bool { return c.Verdict == string(sequential.Worse) }) {
		return &events.SelfImprovementRollback{Rollback: events.Rollback{From: canary.Version, To: state.Fallback(canary.Version)}, Scores: scores}
	}
	withScorer := limits.ScoredAgents(version.Orchestrator)
	proof, scored := len(withScorer) > 0 || version.SourceThreadID != "", 0
	for agent, part := range trial {
		var comparison protocol.Comparison
		if i := slices.IndexFunc(scores, func(c protocol.Comparison) bool { return c.Agent == agent }); i >= 0 {
			comparison = scores[i]
		}
		switch {
		case comparison.Verdict == string(sequential.NotWorse):
			scored += part.Scored
		case slices.Contains(withScorer, agent), looksWorse(comparison):
			return nil
		}
	}
	// Where there is a scorer, and for a mission's version, only scored answers count towards probation.
	if tally.Versions[canary.Version].Answers < limits.Probation || proof && scored < limits.Probation {
		return nil
	}
	return &events.VersionPromoted{Version: canary.Version, Scores: scores}
}

// looksWorse reports whether the scores that people have given speak against a canary, though they may prove nothing yet.
func looksWorse(c protocol.Comparison) bool {
	if c.Parent.Count == 0 {
		return c.Canary.Count > 0 && c.Canary.Mean <= projections.PassMark
	}
	return c.Canary.Count > 0 && c.Canary.Mean < c.Parent.Mean
}
