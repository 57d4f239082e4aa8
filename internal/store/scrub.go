package store

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/skein/skein/internal/retry"
)

const (
	// checkDeletionsEvery is how soon a node notices deletions that nobody asked it about, as after it was cut off.
	checkDeletionsEvery = 2 * time.Second
	// A server that leaves this many requests in a row unanswered, each for firstTimeout, is down.
	scrubRequests = 3
)

// Disk is the files of the server that is embedded in this process.
type Disk struct {
	// Scrub rewrites a stream's files without its removed messages. It fails
	// until the local replica has caught up with the leader's lastSeq and count of messages.
	Scrub func(ctx context.Context, stream string, lastSeq, messages uint64) error
	// Read returns about so many bytes of a stream's messages after a sequence, if this server leads the stream.
	Read func(stream string, after uint64, bytes int) []*stored
	// Record is the path of a file that keeps how far they are scrubbed.
	Record string
}

// scrubber removes deleted text from this node's files. Removing a message
// leaves its bytes in the server's block files and Raft logs, on each replica.
type scrubber struct {
	Disk
	// done is the count of deletions that the files are scrubbed of.
	done atomic.Uint64
	wake notifier
}

// startScrubbing scrubs after each deletion, and at once if there were any while the node was down.
func (s *Store) startScrubbing(disk Disk) error {
	sc := &scrubber{Disk: disk, wake: newNotifier()}
	s.scrubber = sc
	record, _ := os.ReadFile(disk.Record) // without it, the files are scrubbed once more
	done, _ := strconv.ParseUint(string(record), 10, 64)
	sc.done.Store(done)
	subscription, err := s.nc.Subscribe(scrubPrefix+Digest(s.nc.ConnectedServerName()), func(request *nats.Msg) {
		sc.wake.notify()
		_ = request.Respond(le.AppendUint64(nil, sc.done.Load())) // the asker asks again
	})
	if err != nil {
		return err
	}
	s.spawn(func() {
		retry.Forever(s.ctx, s.logger, "remove deleted text from the data folder", func(ctx context.Context) error {
			for {
				if err := s.scrubIfDue(ctx); err != nil {
					return err
				}
				select {
				case <-sc.wake:
				case <-time.After(checkDeletionsEvery):
				case <-ctx.Done():
				}
			}
		})
		_ = subscription.Unsubscribe() // it fails only if the connection is closed
	})
	return nil
}

func (s *Store) scrubIfDue(ctx context.Context) error {
	sc := s.scrubber
	u, _, err := s.readUpkeep(ctx)
	if err != nil || u.Deletions == sc.done.Load() || ctx.Err() != nil {
		return cmp.Or(err, ctx.Err())
	}
	var streams errgroup.Group
	streams.SetLimit(4)
	streams.Go(func() error { return s.wipeIndex(ctx) })
	for _, st := range s.all() {
		streams.Go(func() error {
			leader, err := st.state(ctx)
			if err != nil {
				return err
			}
			// The attempts use ctx, since a large stream takes longer than an attempt's timeout.
			for attempt := range retry.Attempts(ctx) {
				if err = sc.Scrub(ctx, st.name, leader.LastSeq, leader.Msgs); err == nil || attempt == 100 {
					break
				}
			}
			return err
		})
	}
	if err := streams.Wait(); err != nil {
		return err
	}
	sc.done.Store(u.Deletions)
	return os.WriteFile(sc.Record, strconv.AppendUint(nil, u.Deletions, 10), 0o600)
}

// Scrubbed returns once this node's files hold nothing of what has been deleted so far.
func (s *Store) Scrubbed(ctx context.Context) error {
	if s.scrubber == nil {
		return nil
	}
	u, _, err := s.readUpkeep(ctx)
	if err != nil {
		return err
	}
	return s.awaitScrub(ctx, s.nc.ConnectedServerName(), u.Deletions)
}

// Scrub returns once no node that is up has the bytes of any removed message in its files.
// A node that is down scrubs them when it returns.
func (s *Store) Scrub(ctx context.Context) error {
	if s.scrubber == nil {
		return s.wipeIndex(ctx) // other nodes wipe theirs within seconds
	}
	u, err := s.updateUpkeep(ctx, func(u *upkeep) { u.Deletions++ })
	if err != nil {
		return err
	}
	servers := map[string]bool{s.nc.ConnectedServerName(): true}
	for _, st := range s.all() {
		if !st.replicated {
			continue
		}
		info, err := st.info(ctx)
		if err != nil {
			return err
		}
		servers[info.Cluster.Leader] = true
		for _, peer := range info.Cluster.Replicas {
			servers[peer.Name] = true
		}
	}
	var all errgroup.Group
	for server := range servers {
		all.Go(func() error { return s.awaitScrub(ctx, server, u.Deletions) })
	}
	return all.Wait()
}

// awaitScrub returns once a server's node has scrubbed a count of deletions, or is down.
func (s *Store) awaitScrub(ctx context.Context, server string, deletions uint64) error {
	unanswered := 0
	for range retry.Attempts(ctx) {
		requestCtx, cancel := context.WithTimeout(ctx, firstTimeout)
		reply, err := s.nc.RequestWithContext(requestCtx, scrubPrefix+Digest(server), nil)
		cancel()
		if unanswered++; err == nil || server == s.nc.ConnectedServerName() {
			unanswered = 0
		}
		if err == nil && le.Uint64(reply.Data) >= deletions || unanswered == scrubRequests && ctx.Err() == nil {
			return nil
		}
	}
	return gaveUp{"remove deleted text from the files of " + server, context.Cause(ctx), errors.New("it has not finished")}
}
