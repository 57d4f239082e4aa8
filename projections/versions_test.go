package projections_test

import (
	"testing"

	"github.com/skein/skein/events"
	"github.com/skein/skein/projections"
)

func foldVersions(bodies ...events.Body) (*projections.Versions, error) {
	var log []events.Event
	for i, body := range bodies {
		log = append(log, events.Event{Seq: i + 1, Body: body})
	}
	return projections.FoldVersions(log)
}

func TestRollingBackACanaryLeavesTheActiveVersion(t *testing.T) {
	v, err := foldVersions(
		&events.VersionDeployed{Version: 1},
		&events.VersionDeployed{Version: 2, ParentVersion: 1, Source: "bad", Canary: 10},
		&events.VersionRolledBack{Rollback: events.Rollback{From: 2, To: 1}},
	)
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "the active version", v.Lineage("").Active, projections.Service{Version: 1, Activation: 1})
	equal(t, "the canary", v.Lineage("").Canary, nil)
	equal(t, "the fallback", v.Fallback(2), 1)
	equal(t, "its source is rejected", v.Rejected("bad"), true)

	_, err = foldVersions(&events.VersionPromoted{Version: 1})
	equal(t, "a promotion without a canary is refused", err != nil, true)
}

func TestWhichFailuresCountAgainstAVersion(t *testing.T) {
	const answer, fault, suspect, neutral = events.VerdictAnswer, events.VerdictFault, events.VerdictSuspect, events.VerdictNeutral
	limits := projections.Thresholds{Failures: 2, Probation: 2}
	for name, c := range map[string]struct {
		verdicts  []events.Verdict
		condemned bool
	}{
		"two in a row":               {[]events.Verdict{fault, neutral, suspect}, true},
		"an answer between them":     {[]events.Verdict{fault, answer, fault}, false},
		"an answer after them":       {[]events.Verdict{fault, fault, answer}, true},
		"suspects after probation":   {[]events.Verdict{answer, answer, suspect, suspect}, false},
		"own faults after probation": {[]events.Verdict{answer, answer, fault, fault}, true},
	} {
		var tally projections.Tally
		for i, verdict := range c.verdicts {
			for range 2 { // a position that is delivered again counts once
				tally.Add(events.RunPosition{Seq: uint64(i + 1)}, []events.RunRecord{{Version: 1, Activation: 1, Verdict: verdict}}, limits)
			}
		}
		equal(t, name, tally.ReachedLimit(1, limits), c.condemned)
	}
}
