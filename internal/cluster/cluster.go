// Package cluster decides which node owns each partition and which runs the
// singleton jobs, and takes each command to its thread's owner. A single node owns
// everything. Several nodes share the work by leases. Leases only keep work
// moving: the store's fence is what keeps two nodes from writing one thread.
// The package knows none of a thread's rules.
package cluster

import (
	"context"
	"fmt"
	"log/slog"
	"sync"

	"github.com/skein/skein/actors"
	"github.com/skein/skein/internal/config"
	"github.com/skein/skein/internal/retry"
	"github.com/skein/skein/internal/store"
	"github.com/skein/skein/protocol"
)

// Job is a singleton job: work that one node at a time does for the whole cluster.
type Job struct {
	// Name completes "cannot ...", in the log.
	Name string
	// Run returns when its context ends. It is called again if it returns sooner. A node that
	// was frozen runs it for a moment after the next node has begun, so it must write by compare-and-set.
	Run func(context.Context) error
}

// Config describes a node to Join.
type Config struct {
	Place
	Store *store.Store
	// Engine must not have been sent a command yet, since Join sets how it forwards them.
	Engine *actors.Engine
	// Binary is the version of skein, for display.
	Binary string
	// Console is the address of the node's web console, if it serves one. It holds no token.
	Console string
	Jobs    []Job
	// Background runs the Jobs. Health reports those of the node's jobs that NATS keeps refusing.
	Background *retry.Jobs
	// Digest describes the configuration in use, and Reload has this node read it again.
	Digest func() config.Digest
	Reload func(context.Context) (protocol.NodeReload, error)
	// Stopping reports whether the node has been told to stop, which is some time before Drain.
	Stopping func() bool
	Logger   *slog.Logger
}

// Member is a node's share of the partitions and the singleton jobs.
type Member interface {
	// Guard returns a request's context, which ends with protocol.ErrUnavailable as its cause while nothing can be stored.
	Guard(context.Context) (context.Context, context.CancelFunc)
	// Health returns why the node cannot store or run a job, or why its replicas are not current.
	Health(context.Context) error
	// Status describes the nodes, the partitions and the streams.
	Status(context.Context) (protocol.Status, error)
	// ReloadAll has every node read its configuration again.
	ReloadAll(context.Context) (protocol.Reloaded, error)
	// RemoveNode is that of Place.
	RemoveNode(ctx context.Context, name string) error
	// Failed is closed if the node cannot go on. The caller must then Drain, which returns the cause.
	Failed() <-chan struct{}
	// Drain gives up every partition, each as soon as its actions in flight have finished or the context ends.
	// Commands are answered meanwhile, and afterwards still reach the other nodes.
	Drain(context.Context) error
	// Leave drains, if that has not been done, and ends the member.
	Leave(context.Context) error
}

// Join returns once every partition has a live owner, and the node's replicas are current. ctx bounds only that wait. The caller must Leave.
func Join(ctx context.Context, config Config) (Member, error) {
	if config.Alone {
		return takeAll(ctx, config)
	}
	if err := config.checkPartitions(); err != nil {
		return nil, err
	}
	return joinPeers(ctx, config)
}

// checkPartitions compares the configuration with the number of partitions that the data was created with.
func (c Config) checkPartitions() error {
	stored := c.Store.Partitions()
	if c.Partitions != 0 && c.Partitions != stored {
		return config.Invalid(fmt.Errorf("cluster.partitions is %d, but the data was created with %d; remove the key, or restore a backup into a new cluster", c.Partitions, stored))
	}
	if c.Peers > stored {
		c.Logger.Warn("the cluster has more nodes than partitions, so some run no threads; to change that, restore a backup into a new cluster", "partitions", stored)
	}
	return nil
}

// runJobs runs the singleton jobs until ctx ends.
func (c Config) runJobs(ctx context.Context) {
	var running sync.WaitGroup
	for _, job := range c.Jobs {
		running.Go(func() { c.Background.Run(ctx, c.Logger, job.Name, job.Run) })
	}
	<-ctx.Done()
	running.Wait()
}

// runPartition returns once the partition has been released: because it was lost, or
// because wanted has ended. Actions in flight may finish until allowed ends.
func runPartition(wanted, allowed context.Context, owned *actors.Owned) error {
	select {
	case <-wanted.Done():
	case <-owned.Lost():
	}
	return owned.Release(allowed)
}
