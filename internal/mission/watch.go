package mission

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/projections"
	"github.com/skein/skein/protocol"
)

// The limits on missions that start by themselves. Those that an admin starts count, but are not held back.
const (
	Day       = 24 * time.Hour
	mostInDay = 5
	leastGap  = 5 * time.Minute
)

// Earliest returns when the next mission may start, given when those of the last Day did, newest first.
func Earliest(started []time.Time) time.Time {
	if len(started) == 0 {
		return time.Time{}
	}
	earliest := started[0].Add(leastGap)
	if len(started) >= mostInDay && started[mostInDay-1].Add(Day).After(earliest) {
		return started[mostInDay-1].Add(Day)
	}
	return earliest
}

// Watch groups failures by orchestrator, version and reason, and low scores by agent too.
// It has no clock and does no I/O. The zero Watch is empty.
type Watch struct {
	groups map[string]*group // by the id of the mission that would answer them
}

type group struct {
	Failure
	count  int
	latest time.Time
	taken  bool
}

// Add notes the low scores, and the runs that failed in a way that the loop may have caused. A mission's own are not among them.
func (w *Watch) Add(runs []events.RunRecord) {
	for _, run := range runs {
		switch {
		case run.Mission:
		case run.Score != nil && *run.Score <= projections.PassMark:
			run.Reason, run.Time = LowScore, run.ScoredAt
			w.add(run)
		case run.Replaces != nil:
			w.withdraw(run)
		case run.Score == nil && run.Reason != "" && run.Failed():
			w.add(run)
		}
	}
}

func (w *Watch) add(run events.RunRecord) {
	id := missionID(run)
	if w.groups == nil {
		w.groups = map[string]*group{}
	}
	if w.groups[id] == nil {
		w.groups[id] = &group{Failure: Failure{Orchestrator: run.Orchestrator, Version: run.Version, Reason: run.Reason}}
	}
	g := w.groups[id]
	if !slices.Contains(g.Agents, run.Agent) {
		g.Agents = append(slices.Clip(g.Agents), run.Agent)
	}
	if g.latest = run.Time; !slices.Contains(g.Threads, run.Thread) {
		g.count++
		g.Threads = append(slices.Clone(g.Threads[max(0, len(g.Threads)-protocol.MaxMissionThreads+1):]), run.Thread)
	}
}

// withdraw forgets a low score that a good one has replaced.
func (w *Watch) withdraw(run events.RunRecord) {
	for _, g := range w.groups {
		if i := slices.Index(g.Threads, run.Thread); i >= 0 && g.Reason == LowScore && g.Version == run.Version {
			g.count--
			g.Threads = slices.Delete(slices.Clone(g.Threads), i, i+1)
		}
	}
}

// missionID gives a group one mission a day at most, however many nodes come to watch it.
func missionID(run events.RunRecord) string {
	prefix, reason := "mission", string(run.Reason)
	if run.Orchestrator != "" {
		prefix += "-" + run.Orchestrator
	}
	if run.Reason == LowScore && run.Agent != protocol.DefaultAgent {
		reason += "-" + events.Hash([]byte(run.Agent))[:6] // an agent's name may not fit in an id
	}
	return fmt.Sprintf("%s-v%d-%s-%s", prefix, run.Version, reason, run.Time.UTC().Format("20060102"))
}

// Next returns the largest group of the last Day that a patch could still help, and its mission's id.
func (w *Watch) Next(state *projections.Versions, now time.Time) (id string, failure Failure, found bool) {
	maps.DeleteFunc(w.groups, func(_ string, g *group) bool { return now.Sub(g.latest) > Day })
	open := slices.DeleteFunc(slices.Sorted(maps.Keys(w.groups)), func(id string) bool {
		return w.groups[id].taken || len(w.groups[id].Threads) == 0 || !Patchable(state, w.groups[id].Orchestrator, w.groups[id].Version)
	})
	if len(open) == 0 {
		return "", Failure{}, false
	}
	id = slices.MaxFunc(open, func(a, b string) int { return cmp.Compare(w.groups[a].count, w.groups[b].count) })
	return id, w.groups[id].Failure, true
}

// Taken notes that a group has its mission.
func (w *Watch) Taken(id string) {
	if g := w.groups[id]; g != nil {
		g.taken = true
	}
}
