// Package setup holds what a node builds from its configuration: the models, the agents' policies and the catalog
// of actions. A reload builds them again and swaps them in, and an evaluation builds a candidate's beside them.
// The package runs no thread.
package setup

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/actions"
	"github.com/skein/skein/internal/config"
	"github.com/skein/skein/internal/kernel/policy"
	"github.com/skein/skein/internal/models"
	"github.com/skein/skein/protocol"
)

// Setup is one configuration and all that is built from it.
type Setup struct {
	Config  config.Config
	Digest  config.Digest
	Models  *models.Set
	Agents  map[string]*policy.Agent
	Catalog *actions.Catalog
	// Replaced is closed when a reload has put another Setup in service.
	Replaced chan struct{}

	built time.Time
}

// build makes all but the catalog, which needs a connection.
func build(c config.Config, newModels func(map[string]models.Config) (*models.Set, error)) (*Setup, error) {
	set, err := newModels(c.AllModels())
	if err != nil {
		return nil, config.Invalid(err)
	}
	return &Setup{Config: c, Digest: c.Digest(), Models: set, Agents: c.Policies(set), Replaced: make(chan struct{}), built: time.Now()}, nil
}

func (s *Setup) warnings() []string {
	return slices.Concat(s.Models.Warnings(), s.Config.WebhookWarnings())
}

// Settings returns the settings of a new thread for a goal.
func (s *Setup) Settings(goal protocol.Goal) (events.Settings, error) {
	return s.Config.Settings(s.Models, goal)
}

// Live holds the Setup in service. Code that depends on a key which a reload can change either calls
// Current each time, or starts again when Replaced is closed. Call OpenModels first, then OpenActions.
type Live struct {
	current atomic.Pointer[Setup]
	logger  *slog.Logger
	sources Sources

	// reloading lets one reload run at a time. It guards serving, which ends when reloads are no longer allowed.
	reloading sync.Mutex
	serving   context.Context
	// retiring tracks the replaced catalogs whose calls have yet to finish.
	retiring sync.WaitGroup
}

// OpenModels builds the first Setup, without its catalog. A temporary node does not log that a
// model cannot be used, because its command fails with that error if it needs the model.
func (l *Live) OpenModels(c config.Config, logger *slog.Logger, temporary bool) error {
	s, err := build(c, models.New)
	if err != nil {
		return err
	}
	l.logger = logger
	l.current.Store(s)
	for _, warning := range s.warnings() {
		if !temporary || !slices.Contains(s.Models.Unusable(), warning) {
			logger.Warn(warning)
		}
	}
	return nil
}

// CloseModels undoes OpenModels.
func (l *Live) CloseModels() { l.Models().Close() }

// Current returns the Setup in service, or nil before OpenModels.
func (l *Live) Current() *Setup { return l.current.Load() }

// Models returns the models in service.
func (l *Live) Models() *models.Set { return l.Current().Models }

// Catalog returns the actions in service.
func (l *Live) Catalog() *actions.Catalog { return l.Current().Catalog }

// Agent returns an agent's present policy, or nil if there is no such agent.
func (l *Live) Agent(name string) *policy.Agent { return l.Current().Agents[name] }

// LimitsOf returns an owner's present limits.
func (l *Live) LimitsOf(owner string) config.OwnerLimits { return l.Current().Config.LimitsOf(owner) }

// Settings returns the settings that a goal gets now.
func (l *Live) Settings(goal protocol.Goal) (events.Settings, error) {
	return l.Current().Settings(goal)
}

// Schedules returns the schedules in service, and a channel that is closed when a reload replaces them.
func (l *Live) Schedules() ([]config.ScheduleConfig, <-chan struct{}) {
	s := l.Current()
	return s.Config.Schedules, s.Replaced
}

// AgentsOf returns the names of the agents that run on an orchestrator, sorted.
func (l *Live) AgentsOf(orchestrator string) []string {
	agents := l.Current().Config.Agents
	return slices.DeleteFunc(slices.Sorted(maps.Keys(agents)), func(agent string) bool {
		return cmp.Or(agents[agent].Orchestrator, protocol.MainOrchestrator) != orchestrator
	})
}

// ScoredAgents returns those of an orchestrator's agents whose answers a scorer rates as they happen.
func (l *Live) ScoredAgents(orchestrator string) []string {
	return slices.DeleteFunc(l.AgentsOf(orchestrator), func(name string) bool {
		agent := l.Agent(name)
		return agent == nil || agent.Sample == 0
	})
}
