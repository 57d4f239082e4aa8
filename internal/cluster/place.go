package cluster

import (
	"context"
	"log/slog"

	"github.com/nats-io/nats.go"

	"github.com/skein/skein/internal/config"
	"github.com/skein/skein/internal/store"
	"github.com/skein/skein/natsconf"
	"github.com/skein/skein/projections"
	"github.com/skein/skein/protocol"
)

// Replicas is how many copies a cluster keeps of each stream.
const Replicas = 3

// externalPartitions is the default on the user's own NATS, where the number of nodes is unknown.
// Twelve partitions spread evenly over 2, 3, 4, 6 or 12 nodes.
const externalPartitions = 12

// Place says how a node is deployed: alone, in a cluster of embedded servers, or on the user's own NATS.
type Place struct {
	// Alone says that no other node can reach the data.
	Alone bool
	// Name is what people know the node by.
	Name string
	// Partitions is the configured number of partitions, or zero, and Peers is how many nodes the configuration lists.
	Partitions, Peers int
	// Conn is in the nodes' private account.
	Conn *nats.Conn
	// Server is the embedded server. It is nil with the user's own NATS.
	Server *natsconf.Server
}

// StoreOptions returns the shape of new data for this deployment.
func (p Place) StoreOptions(logger *slog.Logger) store.Options {
	options := store.Options{Replicas: p.Replicas(), Partitions: p.newPartitions(), Logger: logger, Heard: p.Heard, Fold: projections.ThreadOf}
	if p.Server != nil && natsconf.CanScrub() {
		options.Disk = &store.Disk{Scrub: p.Server.Scrub, Read: p.Server.Read, Record: p.Server.ScrubRecord()}
	}
	if p.Server != nil {
		options.Damaged = p.Server.Verify
	}
	return options
}

// newPartitions returns how many partitions new data gets. One for each node is the
// fastest, since all of a node's threads then share each write to the journal.
func (p Place) newPartitions() int {
	switch {
	case p.Alone:
		return 1
	case p.Partitions > 0:
		return p.Partitions
	case p.Server == nil:
		return externalPartitions
	}
	return min(max(p.Peers, Replicas), config.MaxPartitions)
}

// Replicas returns how many replicas a new stream gets.
func (p Place) Replicas() int {
	// The user's own NATS may be one server. While the connection is down that is unknown, so assume a cluster.
	if p.Alone || p.Conn.IsConnected() && p.Conn.ConnectedClusterName() == "" {
		return 1
	}
	return Replicas
}

// Heard reports whether a subject has a subscriber. With the user's own NATS that is unknown, and it reports true.
func (p Place) Heard(subject string) bool { return p.Server == nil || p.Server.Heard(subject) }

// Served reports whether a tool subscribes to a subject. With the user's own NATS that is unknown, and it reports true.
func (p Place) Served(subject string) bool { return p.Server == nil || p.Server.Served(subject) }

// RemoveNode takes a node that has stopped out of a cluster of embedded servers.
func (p Place) RemoveNode(ctx context.Context, name string) error {
	switch {
	case p.Alone:
		return protocol.ErrInvalid.Errorf("this node is not part of a cluster")
	case p.Server == nil:
		return protocol.ErrInvalid.Errorf("with [nats], a node holds no replicas; to remove one, just stop it")
	}
	return p.Server.RemovePeer(ctx, name)
}
