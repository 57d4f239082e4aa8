package skein

import (
	"context"

	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/mission"
	"github.com/skein/skein/protocol"
)

// gate is the node's orchestrator.Gate.
func (n *Node) gate(ctx context.Context, name string, source events.Blob) (protocol.GateReport, error) {
	report, err := n.versions.Try(ctx, name, source, n.engine.Records())
	if err == nil {
		report.Warnings, err = n.live.UnusedParts(name, source)
	}
	return report, err
}

func (n *Node) missions() mission.Missions {
	return mission.Missions{Config: mission.Config{
		Versions: n.versions, Gate: n.gate, Memory: n.memory, Unattended: n.config.Improve.Mode == ImproveAuto,
		Log:  func(ctx context.Context, thread string) ([]events.Event, error) { return n.engine.Log(ctx, thread, 0) },
		Each: n.store.Each, Surfaces: n.engine.Surfaces, Evaluate: n.evaluate,
		Agents: n.live.MissionAgents, Settings: n.live.MissionSettings, Lessons: n.store.Cell(mission.LessonsCell),
	}}
}

func (n *Node) addMissionActions(context.Context) error {
	return n.live.AddActions(n.missions().Actions()...)
}

// watchFailures runs the mission actor. It is a singleton job: one node runs it at a time.
func (n *Node) watchFailures(ctx context.Context) error {
	return n.engine.WatchFailures(ctx, n.missions(), !n.temporary && n.config.Improve.Mode != ImproveOff)
}
