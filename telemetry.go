package skein

import (
	"context"
	"strconv"

	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/config"
	"github.com/skein/skein/internal/telemetry"
	"github.com/skein/skein/protocol"
)

func (n *Node) openTelemetry(ctx context.Context) (err error) {
	n.telemetry, err = telemetry.New(ctx, telemetry.Config{
		Binary: Version(), Data: strconv.FormatInt(n.store.Created().UnixNano(), 10), Levels: n.levels, Logger: n.logger,
		Model: func(name string) (provider, model string) {
			info, _ := n.live.Models().Info(name) // a model that cannot be used has no name, and its calls say why
			return info.Provider, info.Name
		},
	})
	if err != nil {
		return config.Invalid(err)
	}
	n.closeOnStop(n.telemetry.Close)
	return nil
}

func (n *Node) levels() telemetry.Levels {
	versions := n.versions.State()
	levels := telemetry.Levels{ActiveThreads: n.engine.Active(), Version: versions.Lineage(protocol.MainOrchestrator).Active.Version}
	for partition := range n.store.Partitions() {
		if owned := n.engine.Owned(partition); owned != nil {
			levels.Partitions++
			levels.Lag += owned.Lag()
		}
	}
	for _, e := range versions.Log {
		if _, automatic := e.Body.(*events.SelfImprovementRollback); automatic {
			levels.Rollbacks++
		}
	}
	return levels
}
