package store

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/skein/skein/events"
	"github.com/skein/skein/protocol"
)

// quietTime is how long runs can go unseen when word of their marker is lost.
const quietTime = 5 * time.Second

var errCaughtUp = errors.New("caught up")

// Runs visits the runs that ended after a position, of every partition, in one
// order and each once. It starts at position zero, and returns nil when ctx ends.
func (s *Store) Runs(ctx context.Context, after uint64, visit func(position uint64, runs []events.RunRecord)) error {
	if s.Partitions() == 1 {
		return unlessEnded(ctx, s.hearRuns(ctx, after, visit))
	}
	return unlessEnded(ctx, s.followRuns(ctx, after, math.MaxUint64, visit))
}

// hearRuns takes a lone partition's markers from its owner, and reads the log only if it may have missed
// one. The server keeps each block that is read for ten seconds, which under load is most of a node's memory.
func (s *Store) hearRuns(ctx context.Context, after uint64, visit func(uint64, []events.RunRecord)) error {
	heard := make(chan *nats.Msg, 64)
	subscription, err := s.nc.ChanSubscribe(markedSubject, heard)
	if err != nil {
		return err
	}
	defer func() { _ = subscription.Unsubscribe() }() // it fails once the connection is closed
	advance := func(position uint64, runs []events.RunRecord) {
		after = position
		visit(position, runs)
	}
	for inStep := false; ; {
		if !inStep {
			if err := s.RunsAfter(ctx, after, advance); err != nil {
				return err
			}
		}
		select {
		case msg := <-heard:
			seq := le.Uint64(msg.Data)
			runs, earlier, err := decodeRuns(seq, msg.Data[8:])
			if err != nil {
				return err
			}
			// Before a partition's first runs may come those of a restore.
			if earlier == after && after != 0 {
				advance(seq, runs)
			}
			inStep = seq <= after
		case <-time.After(quietTime):
			inStep = false
		case <-ctx.Done():
			return ctx.Err()
		case <-s.ctx.Done():
			return ErrClosed
		}
	}
}

// RunsAfter is Runs, but returns once it has visited all that is filed now.
func (s *Store) RunsAfter(ctx context.Context, after uint64, visit func(position uint64, runs []events.RunRecord)) error {
	last, err := s.log.tip(ctx, markerPrefix+"*")
	if err != nil || last <= after {
		return err
	}
	return s.followRuns(ctx, after, last, visit)
}

func (s *Store) followRuns(ctx context.Context, after, last uint64, visit func(uint64, []events.RunRecord)) error {
	err := s.log.follow(ctx, markerPrefix+"*", after, func(seq uint64, data []byte) error {
		runs, _, err := decodeRuns(seq, data)
		if len(runs) > 0 {
			visit(seq, runs)
		}
		if err == nil && seq >= last {
			return errCaughtUp
		}
		return err
	})
	if errors.Is(err, errCaughtUp) {
		return nil
	}
	return err
}

// RecentRuns returns the last n runs that are filed, in the order of Runs: the newest is last.
func (s *Store) RecentRuns(ctx context.Context, n int) ([]events.RunRecord, error) {
	// Each partition's markers link backwards. heads holds the newest of each that is not yet read.
	subjects := []string{restoredMarkers}
	for partition := range s.Partitions() {
		subjects = append(subjects, markerSubject(partition))
	}
	heads := make([]uint64, len(subjects))
	for i, subject := range subjects {
		var err error
		if heads[i], err = s.log.tip(ctx, subject); err != nil {
			return nil, err
		}
	}
	var recent []events.RunRecord
	for seq := slices.Max(heads); seq > 0 && len(recent) < n; seq = slices.Max(heads) {
		msg, err := s.log.following(ctx, markerPrefix+"*", seq-1)
		if err != nil {
			return nil, err
		}
		if msg.Sequence != seq {
			return nil, damaged("marker %d of the log is missing", seq)
		}
		runs, earlier, err := decodeRuns(seq, msg.Data)
		if err != nil {
			return nil, err
		}
		heads[slices.Index(heads, seq)] = earlier
		slices.Reverse(runs)
		recent = append(recent, runs[:min(len(runs), n-len(recent))]...)
	}
	slices.Reverse(recent)
	return recent, nil
}

func decodeRuns(seq uint64, data []byte) (runs []events.RunRecord, earlier uint64, err error) {
	m, err := decodeMarker(seq, data)
	if err != nil || len(m.Runs) == 0 {
		return nil, m.EarlierRuns, err
	}
	if err := protocol.Unmarshal(m.Runs, &runs); err != nil {
		return nil, 0, damaged("the runs of marker %d: %w", seq, err)
	}
	return runs, m.EarlierRuns, nil
}
