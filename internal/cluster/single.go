package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/skein/skein/actors"
	"github.com/skein/skein/protocol"
)

const (
	// A single node stops if it loses a partition more than maxLosses times, each within lossWindow of the last.
	maxLosses  = 10
	lossWindow = 5 * time.Second
	// reviewTime bounds the supervisor's last review, as a single node stops.
	reviewTime = 5 * time.Second
)

// single is a node that has the data to itself. It owns every partition, and needs no lease.
type single struct {
	Config
	// wanted ends when the node starts to leave, and allowed when actions in flight have had their time.
	wanted, allowed context.Context
	leave, cutOff   context.CancelFunc
	partitions      errgroup.Group
	stopJobs        func()
	failed          chan struct{}
	fail            func()
}

func takeAll(ctx context.Context, config Config) (Member, error) {
	s := &single{Config: config, stopJobs: func() {}, failed: make(chan struct{})}
	s.fail = sync.OnceFunc(func() { close(s.failed) })
	s.wanted, s.leave = context.WithCancel(context.Background())
	s.allowed, s.cutOff = context.WithCancel(context.Background())
	for partition := range s.Store.Partitions() {
		owned, err := s.own(ctx, partition)
		if err != nil {
			s.cutOff()
			_ = s.Leave(ctx) // why it could not start is what matters
			return nil, err
		}
		s.partitions.Go(func() error { return s.keep(partition, owned) })
	}
	jobs, cancel := context.WithCancel(context.Background())
	stopped := make(chan struct{})
	go func() { s.runJobs(jobs); close(stopped) }()
	s.stopJobs = func() { cancel(); <-stopped }
	return s, nil
}

func (s *single) own(ctx context.Context, partition int) (*actors.Owned, error) {
	return s.Engine.Own(ctx, partition, func() bool { return true })
}

// keep runs a partition until the node leaves. If the partition is lost, keep takes it
// again, which recovers it as a restart would. If that does not help, the node stops.
func (s *single) keep(partition int, owned *actors.Owned) (err error) {
	for losses := 1; ; losses++ {
		began := time.Now()
		if owned != nil {
			if err = runPartition(s.wanted, s.allowed, owned); s.wanted.Err() != nil {
				return err
			}
			err = owned.Err()
		}
		if time.Since(began) > lossWindow {
			losses = 1
		}
		if losses > maxLosses {
			s.fail()
			return fmt.Errorf("the node cannot keep partition %d: %w; check the data with `skein doctor`, and start the node again", partition, err)
		}
		s.Logger.Warn("lost a partition; taking it again", "partition", partition, "error", err)
		select {
		case <-time.After(time.Duration(losses-1) * 50 * time.Millisecond):
			owned, err = s.own(s.wanted, partition)
		case <-s.wanted.Done():
			return nil
		}
	}
}

func (s *single) Failed() <-chan struct{} { return s.failed }

func (s *single) Guard(ctx context.Context) (context.Context, context.CancelFunc) {
	return s.Server.Guard(ctx)
}

func (s *single) Status(ctx context.Context) (status protocol.Status, err error) {
	r := s.report()
	status.Nodes = []protocol.NodeStatus{{Name: s.Name, Binary: s.Binary, Config: r.Config.Hash(), Active: r.Active, Supervisor: true, Console: r.Console, Draining: r.Draining}}
	for partition := range s.Store.Partitions() {
		if lag, runs := r.Lags[partition]; runs {
			status.Partitions = append(status.Partitions, protocol.PartitionStatus{Partition: partition, Owner: s.Name, Lag: lag})
		}
	}
	status.Streams, err = s.Store.Streams(ctx)
	return status, err
}

func (s *single) Leave(ctx context.Context) error {
	if s.wanted.Err() != nil {
		return nil //nolint:nilerr // it has drained already
	}
	return s.Drain(ctx)
}

// Drain ends with a review, because no other node's supervisor will count the last runs.
func (s *single) Drain(ctx context.Context) error {
	defer context.AfterFunc(ctx, s.cutOff)()
	s.stopJobs()
	s.leave()
	err := s.partitions.Wait()
	review, cancel := context.WithTimeout(context.Background(), reviewTime)
	defer cancel()
	return errors.Join(err, s.Engine.Review(review))
}
