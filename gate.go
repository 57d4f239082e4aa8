package skein

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/skein/skein/actors"
	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/notes"
	"github.com/skein/skein/internal/retry"
	"github.com/skein/skein/internal/store"
	"github.com/skein/skein/protocol"
)

// gate is the node's orchestrator.Gate.
func (n *Node) gate(ctx context.Context, name string, source events.Blob) (protocol.GateReport, error) {
	report, err := n.versions.Try(ctx, name, source, recordedRuns{n.engine, n.store})
	if err == nil {
		report.Warnings, err = n.unusedParts(name, source)
	}
	return report, err
}

// unusedParts names what no agent would get of a candidate, which is how a misspelt name shows.
func (n *Node) unusedParts(name string, source events.Blob) (warnings []string, err error) {
	noted, err := notes.Of(source)
	agents := n.agentsOf(name)
	if len(agents) == 0 {
		return []string{fmt.Sprintf("no agent runs on %s; give one the key orchestrator = %[1]q", name)}, err
	}
	for _, agent := range slices.Sorted(maps.Keys(noted.Agents)) {
		if !slices.Contains(agents, agent) {
			warnings = append(warnings, fmt.Sprintf("notes/%s.md is for none of the agents that run on %s, which are %q", agent, name, agents))
		}
	}
	offered := n.catalog().View(events.Grant{}).Offer().Surface
	for _, action := range slices.Sorted(maps.Keys(noted.Tools)) {
		if !offered.Has(action) {
			warnings = append(warnings, fmt.Sprintf("notes/tools/%s.md is for no action that this node has now", action))
		}
	}
	return warnings, err
}

// agentsOf returns the agents that run on an orchestrator, by name.
func (n *Node) agentsOf(orchestrator string) []string {
	agents := n.current().config.Agents
	return slices.DeleteFunc(slices.Sorted(maps.Keys(agents)), func(agent string) bool {
		return cmp.Or(agents[agent].Orchestrator, protocol.MainOrchestrator) != orchestrator
	})
}

// scoredAgents returns those of them whose answers a scorer rates as they happen.
func (n *Node) scoredAgents(orchestrator string) []string {
	return slices.DeleteFunc(n.agentsOf(orchestrator), func(name string) bool {
		agent := n.agent(name)
		return agent == nil || agent.Sample == 0
	})
}

// recordedRuns implements orchestrator.Records.
type recordedRuns struct {
	engine *actors.Engine
	store  *store.Store
}

func (r recordedRuns) RecentRuns(ctx context.Context, n int) ([]events.RunRecord, error) {
	if err := r.engine.Flush(ctx); err != nil {
		return nil, err
	}
	return r.store.RecentRuns(ctx, n)
}

func (r recordedRuns) Log(ctx context.Context, thread string) ([]events.Event, error) {
	return retry.Do(ctx, func() ([]events.Event, error) { return r.engine.Log(ctx, thread, 0) })
}

func (r recordedRuns) Blob(ctx context.Context, thread, hash string) (events.Blob, error) {
	data, err := r.store.Blob(ctx, thread, hash)
	return events.Blob{Hash: hash, Data: data}, err
}
