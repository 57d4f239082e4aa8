package skein

import (
	"context"
	"errors"
	"time"

	"github.com/skein/skein/internal/api"
	"github.com/skein/skein/internal/store"
	"github.com/skein/skein/protocol"
)

// reviewTime bounds the supervisor's last look, as the node stops.
const reviewTime = 5 * time.Second

func (n *Node) storeOptions() store.Options { return store.Options{Logger: n.logger} }

// join takes the partitions and the supervisor's duty.
func (n *Node) join(ctx context.Context) error {
	if n.config.Cluster != nil || n.config.NATS != nil {
		return startError{errors.New("[cluster] and [nats] are not supported by this build")}
	}
	n.onStop(func(context.Context) error {
		ctx, cancel := context.WithTimeout(context.Background(), reviewTime)
		defer cancel()
		return n.engine.Review(ctx)
	})
	for partition := range n.store.Partitions() {
		owned, err := n.engine.Own(ctx, partition, func() bool { return true })
		if err != nil {
			return err
		}
		n.onStop(owned.Release)
	}
	n.background("supervise versions", n.engine.Supervise)
	return nil
}

func (n *Node) status(ctx context.Context, _ api.Nothing) (protocol.Status, error) {
	const name = "single"
	streams, err := n.store.Streams(ctx)
	status := protocol.Status{
		Nodes:   []protocol.NodeStatus{{Name: name, Binary: Version(), Active: n.engine.Active(), Supervisor: true}},
		Streams: streams,
	}
	for partition := range n.store.Partitions() {
		if owned := n.engine.Owned(partition); owned != nil {
			status.Partitions = append(status.Partitions, protocol.PartitionStatus{Partition: partition, Owner: name, Lag: owned.Lag()})
		}
	}
	return status, err
}
