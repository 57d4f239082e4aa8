package mission

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/projections"
)

var noon = time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC)

func versions(t *testing.T, bodies ...events.Body) *projections.Versions {
	t.Helper()
	var log []events.Event
	for i, body := range bodies {
		log = append(log, events.Event{Seq: i + 1, Body: body})
	}
	state, err := projections.FoldVersions(log)
	if err != nil {
		t.Fatal(err)
	}
	return state
}

func TestWatchTakesTheLargestGroupFirst(t *testing.T) {
	state := versions(t, &events.VersionDeployed{Version: 1})
	var w Watch
	add := func(n int, run events.RunRecord) {
		for i := range n {
			run.Thread, run.Time = fmt.Sprint(run.Reason, i), noon
			w.Add([]events.RunRecord{run, run})
		}
	}
	add(2, events.RunRecord{Version: 1, Reason: host.ReasonGaveUp, Verdict: events.VerdictSuspect})
	add(7, events.RunRecord{Version: 1, Reason: host.ReasonOrchestratorError, Verdict: events.VerdictFault})
	add(9, events.RunRecord{Version: 1, Reason: host.ReasonModelUnavailable, Verdict: events.VerdictNeutral})
	add(9, events.RunRecord{Version: 1, Reason: host.ReasonNoProgress, Verdict: events.VerdictSuspect, Mission: true})
	add(9, events.RunRecord{Version: 0, Reason: host.ReasonNoProgress, Verdict: events.VerdictSuspect})

	var got []string
	for id, failure, found := w.Next(state, noon); found; id, failure, found = w.Next(state, noon) {
		got = append(got, fmt.Sprint(id, " ", len(failure.Threads)))
		w.Taken(id)
	}
	if want := []string{"mission-v1-orchestrator_error-20270101 5", "mission-v1-gave_up-20270101 2"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if id, _, found := w.Next(versions(t), noon.Add(25*time.Hour)); found {
		t.Errorf("%s is for failures that are over a day old", id)
	}
}

func TestWatchGroupsLowScoresThatStillStand(t *testing.T) {
	var w Watch
	score := func(thread, agent string, value float64, replaces *float64) {
		w.Add([]events.RunRecord{{Thread: thread, Agent: agent, Verdict: events.VerdictAnswer, Time: noon.Add(-7 * Day), ScoredAt: noon, Score: &value, Replaces: replaces}})
	}
	score("low", "default", 0.5, nil)
	score("good", "default", 0.9, nil)
	score("corrected", "other", 0, nil)
	score("corrected", "other", 1, new(0.0))
	id, failure, _ := w.Next(versions(t), noon)
	if id != "mission-v0-low_score-20270101" || !slices.Equal(failure.Threads, []string{"low"}) {
		t.Errorf("%s: %+v", id, failure)
	}
	w.Taken(id)
	if id, _, found := w.Next(versions(t), noon); found {
		t.Errorf("%s is for a score that was corrected", id)
	}
}

func TestEarliest(t *testing.T) {
	var started []time.Time
	for i := range 5 {
		started = append(started, noon.Add(-time.Duration(i)*time.Hour))
	}
	for n, want := range map[int]time.Time{0: {}, 1: noon.Add(5 * time.Minute), 4: noon.Add(5 * time.Minute), 5: noon.Add(20 * time.Hour)} {
		if got := Earliest(started[:n]); !got.Equal(want) {
			t.Errorf("after %d missions: got %v, want %v", n, got, want)
		}
	}
}

func TestPatchableUndoesNoLaterWork(t *testing.T) {
	first, rollback := &events.VersionDeployed{Version: 1}, &events.VersionRolledBack{Rollback: events.Rollback{From: 1}}
	for name, c := range map[string]struct {
		log  []events.Body
		want bool
	}{
		"active":                  {[]events.Body{first}, true},
		"rolled back":             {[]events.Body{first, rollback}, true},
		"replaced":                {[]events.Body{first, &events.VersionDeployed{Version: 2, ParentVersion: 1}}, false},
		"rolled back, then newer": {[]events.Body{first, rollback, &events.VersionDeployed{Version: 2}}, false},
		"under a canary":          {[]events.Body{first, &events.VersionDeployed{Version: 2, ParentVersion: 1, Canary: 10}}, false},
	} {
		if got := Patchable(versions(t, c.log...), "", 1); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
