package mission

import (
	"testing"

	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

func TestWhatCountsAsAnImprovement(t *testing.T) {
	scored := func(value float64, turns int) protocol.CaseRun {
		return protocol.CaseRun{Status: host.StatusCompleted, Score: &value, RunCost: protocol.RunCost{Turns: turns}}
	}
	failed, unscored := scored(0, 8), scored(0, 1)
	failed.Status, unscored.Score = host.StatusFailed, nil
	for name, c := range map[string]struct {
		before, after      protocol.CaseRun
		improved, worsened bool
	}{
		"a higher score":                      {scored(0.2, 2), scored(0.4, 2), true, false},
		"a failure that now scores well":      {failed, scored(0.9, 2), true, false},
		"a failure that now scores badly":     {failed, scored(0.3, 1), false, false},
		"a failure that is now unscored":      {failed, unscored, false, false},
		"a failure that comes sooner":         {failed, protocol.CaseRun{Status: host.StatusFailed, Score: new(0.0)}, false, false},
		"a good answer in fewer turns":        {scored(1, 5), scored(1, 2), true, false},
		"a bad answer in fewer turns":         {scored(0, 5), scored(0, 1), false, false},
		"a good answer that has no score":     {scored(1, 1), unscored, false, true},
		"a good answer that is now a failure": {scored(1, 1), failed, false, true},
		"no score to compare with":            {unscored, scored(1, 1), false, false},
	} {
		if sum := compare([]protocol.CaseResult{{Baseline: c.before, Candidate: c.after}}); sum.improved() != c.improved || sum.worsened() != c.worsened {
			t.Errorf("%s: improved %v, worsened %v", name, sum.improved(), sum.worsened())
		}
	}
}
