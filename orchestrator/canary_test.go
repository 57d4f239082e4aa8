package orchestrator

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/skein/skein/events"
	"github.com/skein/skein/projections"
	"github.com/skein/skein/protocol"
)

// canaryTrial is version 1 as a canary beside version 0, as the supervisor sees it.
type canaryTrial struct {
	state  *projections.Versions
	tally  projections.Tally
	limits projections.Thresholds
}

func newCanaryTrial(t *testing.T, mission string, withScorer ...string) *canaryTrial {
	state, err := projections.FoldVersions([]events.Event{{Seq: 1, Body: &events.VersionDeployed{Version: 1, Canary: 10, SourceThreadID: mission}}})
	if err != nil {
		t.Fatal(err)
	}
	return &canaryTrial{state: state, limits: projections.Thresholds{Failures: 3, Probation: 20, Scorers: func(string) []string { return withScorer }}}
}

func (c *canaryTrial) add(run events.RunRecord) events.RunRecord {
	c.tally.Add(events.RunPosition{Seq: c.tally.Position.Of(0) + 1}, []events.RunRecord{run}, c.limits)
	return run
}

func (c *canaryTrial) end(agent string, version int, verdict events.Verdict) events.RunRecord {
	return c.add(events.RunRecord{
		Thread: "t", Seq: int(c.tally.Position.Of(0)), Agent: agent, Version: version, Activation: version, Trial: 1, Verdict: verdict,
		SampledFailure: verdict != events.VerdictAnswer && slices.Contains(c.limits.ScoredAgents(""), agent),
	})
}

func (c *canaryTrial) score(run events.RunRecord, value float64) events.RunRecord {
	run.Score, run.Replaces = &value, run.Score
	return c.add(run)
}

// answers adds n answers on each side with these scores. A negative score leaves them unscored.
func (c *canaryTrial) answers(agent string, n int, parent, canary float64) {
	for range n {
		for version, value := range []float64{parent, canary} {
			if run := c.end(agent, version, events.VerdictAnswer); value >= 0 {
				c.score(run, value)
			}
		}
	}
}

func (c *canaryTrial) decision() string {
	switch Decision(c.state, &c.tally, c.limits).(type) {
	case *events.SelfImprovementRollback:
		return "rolled back"
	case *events.VersionPromoted:
		return "promoted"
	}
	return "on trial"
}

func TestHowACanaryIsJudged(t *testing.T) {
	const unscored = -1
	for name, c := range map[string]struct {
		mission    string
		withScorer []string
		play       func(*canaryTrial)
		want       string
	}{
		"no scorer: a count promotes":        {"", nil, func(c *canaryTrial) { c.answers("a", 20, unscored, unscored) }, "promoted"},
		"but not a mission's version":        {"m", nil, func(c *canaryTrial) { c.answers("a", 200, unscored, unscored) }, "on trial"},
		"nor against a person's low score":   {"", nil, func(c *canaryTrial) { c.answers("a", 1, unscored, 0); c.answers("a", 50, unscored, unscored) }, "on trial"},
		"people's scores roll back":          {"", nil, func(c *canaryTrial) { c.answers("a", 7, 1, 0) }, "rolled back"},
		"a scorer that is down":              {"", []string{"a"}, func(c *canaryTrial) { c.answers("a", 200, unscored, unscored) }, "on trial"},
		"only another agent has answered":    {"", []string{"a"}, func(c *canaryTrial) { c.answers("b", 200, unscored, unscored) }, "on trial"},
		"as good, on too few answers":        {"", []string{"a"}, func(c *canaryTrial) { c.answers("a", 20, 1, 1) }, "on trial"},
		"as good":                            {"", []string{"a", "idle"}, func(c *canaryTrial) { c.answers("a", 45, 1, 1) }, "promoted"},
		"better":                             {"m", []string{"a"}, func(c *canaryTrial) { c.answers("a", 20, 0, 1) }, "promoted"},
		"better for one, worse for another":  {"", []string{"a", "b"}, func(c *canaryTrial) { c.answers("a", 300, 0, 1); c.answers("b", 8, 1, 0) }, "rolled back"},
		"better for one, unclear for a rare": {"", []string{"a", "b"}, func(c *canaryTrial) { c.answers("a", 300, 0, 1); c.answers("b", 2, 1, 1) }, "on trial"},
		"one answer scored again and again": {"", nil, func(c *canaryTrial) {
			c.answers("a", 30, 1, unscored)
			for run, n := c.end("a", 1, events.VerdictAnswer), 0; n < 30; n++ {
				run = c.score(run, 0)
			}
		}, "on trial"},
		"people correct the scorer": {"", []string{"a"}, func(c *canaryTrial) {
			for range 7 {
				c.answers("a", 1, 1, unscored)
				c.score(c.score(c.end("a", 1, events.VerdictAnswer), 1), 0)
			}
		}, "rolled back"},
		"failing the hard goals": {"", []string{"a"}, func(c *canaryTrial) {
			for range 20 {
				c.answers("a", 1, 1, 1)
				c.score(c.end("a", 0, events.VerdictAnswer), 1)
				c.end("a", 1, events.VerdictSuspect)
			}
		}, "rolled back"},
	} {
		trial := newCanaryTrial(t, c.mission, c.withScorer...)
		c.play(trial)
		if got := trial.decision(); got != c.want {
			t.Errorf("%s: the canary is %s, want %s: %v", name, got, c.want, trial.tally.Trials[1].Comparisons())
		}
	}
}

func TestALongTrialIsBoundedAndSurvivesARestart(t *testing.T) {
	trial, random := newCanaryTrial(t, "", "a"), rand.New(rand.NewPCG(1, 1))
	for range 5000 {
		trial.answers("a", 1, random.Float64(), random.Float64())
	}
	stored := protocol.Marshal(trial.tally.Clone())
	var read projections.Tally
	if err := protocol.Unmarshal(stored, &read); err != nil || len(stored) > 100_000 {
		t.Fatalf("%d bytes, %v", len(stored), err)
	}
	got, want := read.Trials[1].Comparisons(), trial.tally.Trials[1].Comparisons()
	if fmt.Sprint(got) != fmt.Sprint(want) || got[0].Canary.Count != 5000 {
		t.Errorf("got %v, want %v", got, want)
	}
}
