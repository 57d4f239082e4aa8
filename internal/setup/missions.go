package setup

import (
	"cmp"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/config"
	"github.com/skein/skein/internal/mission"
	"github.com/skein/skein/protocol"
)

// A mission's limits, where the configuration sets none.
const (
	missionIterations = 20
	missionTokens     = 1_000_000
	missionTime       = 20 * time.Minute
)

// MissionSettings returns the settings of a new mission's thread.
func (l *Live) MissionSettings() (events.Settings, error) {
	s := l.Current()
	budget := s.Config.Improve.Budget
	budget.Iterations = cmp.Or(budget.Iterations, new(missionIterations))
	budget.Tokens = cmp.Or(budget.Tokens, new(missionTokens))
	budget.Time = cmp.Or(budget.Time, new(protocol.Duration(missionTime)))
	return s.Config.AgentSettings(s.Models, mission.Agent, config.Agent{Model: s.Config.Improve.Model, Budget: budget}, protocol.Goal{})
}

// MissionAgents maps each agent that runs an orchestrator to whether it has a scorer.
func (l *Live) MissionAgents(orchestrator string) map[string]bool {
	agents, scorers := map[string]bool{}, l.Scorers()
	for _, agent := range l.AgentsOf(cmp.Or(orchestrator, protocol.MainOrchestrator)) {
		agents[agent] = scorers.Has(agent)
	}
	return agents
}
