package skein

import (
	"context"

	"github.com/skein/skein/internal/schedules"
)

func (n *Node) scheduler() schedules.Scheduler {
	return schedules.Scheduler{Cell: n.store.Cell(schedules.CellName), Threads: n.engine.Unattended(), Current: n.live.Schedules, Logger: n.logger}
}

// runSchedules is a singleton job. A temporary node runs none.
func (n *Node) runSchedules(ctx context.Context) error {
	if n.temporary {
		<-ctx.Done()
		return nil
	}
	return n.scheduler().Run(ctx)
}

func (n *Node) sharePace(context.Context) error {
	stop, err := n.place.SharePace(n.live.Models)
	n.closeOnStop(stop)
	return err
}
