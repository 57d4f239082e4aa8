package skein

import (
	"cmp"
	"context"
	"errors"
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
		Log: func(ctx context.Context, thread string) ([]events.Event, error) { return n.engine.Log(ctx, thread, 0) },
		Settings: func() (events.Settings, error) {
			budget := n.config.Improve.Budget
			budget.Iterations = cmp.Or(budget.Iterations, new(missionIterations))
			budget.Tokens = cmp.Or(budget.Tokens, new(missionTokens))
			budget.Time = cmp.Or(budget.Time, new(protocol.Duration(missionTime)))
			return n.config.AgentSettings(n.models, mission.Agent, Agent{Model: n.config.Improve.Model, Budget: budget}, protocol.Goal{})
		},
	}}
}

func (n *Node) addMissionActions(context.Context) (err error) {
	for _, action := range n.missions().Actions() {
		err = errors.Join(err, n.catalog.Add(action))
	}
	return err
}

// watchFailures runs the mission actor. It is a singleton job: one node runs it at a time.
func (n *Node) watchFailures(ctx context.Context) error {
	return n.engine.WatchFailures(ctx, n.missions(), !n.temporary && n.config.Improve.Mode != ImproveOff)
}
