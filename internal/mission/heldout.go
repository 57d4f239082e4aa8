package mission

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/notes"
	"github.com/skein/skein/protocol"
)

const (
	// The held-out threads are drawn from the latest heldOutPool that qualify.
	mostHeldOut, fewestHeldOut = 20, 5
	heldOutPool                = 200
	// heldOutShares leaves budget for the baseline, the targets and a second proposal.
	heldOutShares = 4
)

// heldOut draws threads that the mission cannot read, and on which a new answer can be scored. They are older than the
// mission, so each of its candidates meets the same ones, and the draw ignores their scores, so that luck favours neither side.
func (m Missions) heldOut(ctx context.Context, h history, c candidate) ([]string, error) {
	agents := m.Agents(h.labels[labelOrchestrator])
	if !slices.ContainsFunc(c.changed, func(file string) bool { return !notes.Is(file) || strings.HasPrefix(file, notes.ToolsDir+"/") }) {
		// Notes on some agents cannot affect the others.
		maps.DeleteFunc(agents, func(agent string, _ bool) bool { return !slices.Contains(c.changed, notes.Dir+"/"+agent+".md") })
	}
	var pool []protocol.Thread
	err := m.Each(ctx, protocol.Filter{Until: h.CreatedAt.Format(time.RFC3339Nano)}, func(thread protocol.Thread) bool {
		ended := thread.Status == host.StatusCompleted || thread.Status == host.StatusFailed && thread.Reason != host.ReasonInvalidGoal
		if _, affected := agents[thread.Agent]; ended && affected && canScore(thread, agents) && thread.ForkOf == "" && !slices.Contains(Threads(h.labels), thread.ID) {
			pool = append(pool, thread)
		}
		return len(pool) < heldOutPool
	})
	slices.SortFunc(pool, func(a, b protocol.Thread) int {
		return strings.Compare(events.Hash([]byte(h.Nonce+a.ID)), events.Hash([]byte(h.Nonce+b.ID)))
	})
	return affordable(pool, h.Settings.Budget.Share(heldOutShares)), err
}

// affordable returns the ids of as many of the first threads as a budget could run again. With a fixed
// number, the mission of an agent whose threads are long could never pay for its proof.
func affordable(threads []protocol.Thread, left protocol.Budget) (ids []string) {
	for _, thread := range threads[:min(len(threads), mostHeldOut)] {
		if left = left.Less(thread.Usage.Add(thread.ChildUsage)); left.UsedUp() && len(ids) >= fewestHeldOut {
			break
		}
		ids = append(ids, thread.ID)
	}
	return ids
}

// canScore reports whether a new answer to a thread's goal could be scored.
func canScore(thread protocol.Thread, hasScorer map[string]bool) bool {
	return hasScorer[thread.Agent] || thread.Scored != nil && thread.Scored.Expect != ""
}
