package skein

import (
	"cmp"
	"context"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/mission"
	"github.com/skein/skein/protocol"
)

// A mission's limits, where the configuration sets none.
const (
	missionIterations = 20
	missionTokens     = 1_000_000
	missionTime       = 20 * time.Minute
)

func (n *Node) missions() mission.Missions {
	return mission.Missions{Config: mission.Config{
		Versions: n.versions, Gate: n.gate, Memory: n.memory, Unattended: n.config.Improve.Mode == ImproveAuto,
		Log:  func(ctx context.Context, thread string) ([]events.Event, error) { return n.engine.Log(ctx, thread, 0) },
		Each: n.store.Each, Surfaces: n.engine.Surfaces, Evaluate: n.evaluate,
		Agents: func(orchestrator string) map[string]bool {
			agents, scorers := map[string]bool{}, n.live.Scorers()
			for _, agent := range n.live.AgentsOf(cmp.Or(orchestrator, protocol.MainOrchestrator)) {
				agents[agent] = scorers.Has(agent)
			}
			return agents
		},
		Settings: func() (events.Settings, error) {
			s := n.live.Current()
			budget := s.Config.Improve.Budget
			budget.Iterations = cmp.Or(budget.Iterations, new(missionIterations))
			budget.Tokens = cmp.Or(budget.Tokens, new(missionTokens))
			budget.Time = cmp.Or(budget.Time, new(protocol.Duration(missionTime)))
			return s.Config.AgentSettings(s.Models, mission.Agent, Agent{Model: s.Config.Improve.Model, Budget: budget}, protocol.Goal{})
		},
	}}
}

func (n *Node) addMissionActions(context.Context) error {
	return n.live.AddActions(n.missions().Actions()...)
}

// watchFailures runs the mission actor. It is a singleton job: one node runs it at a time.
func (n *Node) watchFailures(ctx context.Context) error {
	return n.engine.WatchFailures(ctx, n.missions(), !n.temporary && n.config.Improve.Mode != ImproveOff)
}
