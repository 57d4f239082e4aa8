package skein

import (
	"cmp"
	"context"
	"os"
	"time"

	"github.com/skein/skein/internal/api"
	"github.com/skein/skein/internal/cluster"
	"github.com/skein/skein/internal/store"
	"github.com/skein/skein/protocol"
)

// reviewTime bounds the supervisor's last look, as a single node stops.
const reviewTime = 5 * time.Second

// alone reports that no other node can reach the data.
func (n *Node) alone() bool { return n.config.Cluster == nil && n.config.NATS == nil }

func (n *Node) storeOptions() store.Options {
	options := store.Options{Replicas: 1, Partitions: 1, Logger: n.logger, Heard: n.heard}
	if n.alone() {
		return options
	}
	options.Partitions = cluster.Partitions
	// The user's own NATS may be one server. A connection that is down for the moment cannot tell.
	if n.conn.ConnectedClusterName() != "" || !n.conn.IsConnected() {
		options.Replicas = cluster.Replicas
	}
	return options
}

// heard is true if in doubt, as with the user's own NATS.
func (n *Node) heard(subject string) bool { return n.server == nil || n.server.Heard(subject) }

// duties returns the work that one node does for all.
func (n *Node) duties() []cluster.Duty {
	return []cluster.Duty{
		{Name: "supervise versions", Run: n.engine.Supervise},
		{Name: "watch failures", Run: n.watchFailures},
		{Name: "delete expired threads", Run: n.retain},
	}
}

// join takes this node's share of the partitions and the duties.
func (n *Node) join(ctx context.Context) (err error) {
	if n.alone() {
		return n.takeAll(ctx)
	}
	config := cluster.Config{
		Conn: n.conn, Engine: n.engine, Store: n.store, Replicas: n.storeOptions().Replicas,
		Name: n.name(), Binary: Version(), Console: n.web.address, Duties: n.duties(),
		Votes: n.server != nil, Stopping: n.stopping.Load, Logger: n.logger,
	}
	if n.member, err = cluster.Join(ctx, config); err != nil {
		return err
	}
	n.guard = n.member.Guard
	n.onStop(func(ctx context.Context) error { n.member.Leave(ctx); return nil })
	return nil
}

func (n *Node) takeAll(ctx context.Context) error {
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
	for _, duty := range n.duties() {
		n.background(duty.Name, duty.Run)
	}
	return nil
}

// name is what people know the node by.
func (n *Node) name() string {
	switch {
	case n.alone():
		return "single"
	case n.config.Cluster != nil:
		return n.config.Cluster.Name
	}
	host, _ := os.Hostname() // a name is only shown
	return cmp.Or(host, "unnamed")
}

func (n *Node) status(ctx context.Context, _ api.Nothing) (protocol.Status, error) {
	if n.member != nil {
		return n.member.Status(ctx)
	}
	streams, err := n.store.Streams(ctx)
	status := protocol.Status{
		Nodes:   []protocol.NodeStatus{{Name: n.name(), Binary: Version(), Active: n.engine.Active(), Supervisor: true, Console: n.web.address}},
		Streams: streams,
	}
	for partition := range n.store.Partitions() {
		if owned := n.engine.Owned(partition); owned != nil {
			status.Partitions = append(status.Partitions, protocol.PartitionStatus{Partition: partition, Owner: n.name(), Lag: owned.Lag()})
		}
	}
	return status, err
}
