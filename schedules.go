package skein

import (
	"context"

	"github.com/skein/skein/internal/cluster"
	"github.com/skein/skein/internal/schedules"
)

func (n *Node) scheduler() schedules.Scheduler {
	return schedules.Scheduler{Cell: n.store.Cell("schedules"), Threads: n.engine.Unattended(), Current: n.live.Schedules, Logger: n.logger}
}

// runSchedules is a singleton job. A temporary node runs none.
func (n *Node) runSchedules(ctx context.Context) error {
	if n.temporary {
		<-ctx.Done()
		return nil
	}
	return n.scheduler().Run(ctx)
}

// sharePace makes the models' rate limits hold for a cluster as a whole.
func (n *Node) sharePace(context.Context) error {
	if n.place.Alone {
		return nil
	}
	tell, stop, err := cluster.SharePace(n.conn, func(note []byte) { n.live.Models().Hear(note) })
	if err == nil {
		n.live.Models().Share(tell)
		n.closeOnStop(stop)
	}
	return err
}
