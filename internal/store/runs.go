package store

import (
	"context"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/nats-io/nats.go"

	"github.com/skein/skein/events"
	"github.com/skein/skein/protocol"
)

// pollRunsEvery is how long runs can go unseen if the announcement of their marker is lost.
const pollRunsEvery = 5 * time.Second

// flushNotice announces a batch of the log: the sequences After+1 to Marker, and the runs in its marker.
type flushNotice struct {
	After  uint64         `json:"after"`
	Marker uint64         `json:"marker"`
	Runs   jsontext.Value `json:"runs,omitzero"`
}

// Runs visits the runs that ended after a position, of every partition, in one
// order and each once. It starts at position zero, and returns nil when ctx ends.
//
// It takes runs from the owners' announcements, and reads the log only after a gap in those.
// The server caches each block that is read for ten seconds, which under load would be most of a node's memory.
func (s *Store) Runs(ctx context.Context, after uint64, visit func(position uint64, runs []events.RunRecord)) error {
	notices := make(chan *nats.Msg, 4096) // half a minute of a busy cluster's flushes
	subscription, err := s.nc.ChanSubscribe(flushedSubject, notices)
	if err != nil {
		return err
	}
	defer func() { _ = subscription.Unsubscribe() }() // it fails once the connection is closed
	for missed := true; err == nil; {
		if missed {
			if after, err = s.readRuns(ctx, after, visit); err != nil {
				break
			}
		}
		select {
		case msg := <-notices:
			var notice flushNotice
			if err = protocol.Unmarshal(msg.Data, &notice); err == nil && notice.After == after {
				after, err = notice.Marker, visitRuns(notice.Marker, notice.Runs, visit)
			}
			missed = notice.Marker > after
		case <-time.After(pollRunsEvery):
			missed = true
		case <-ctx.Done():
			return nil
		case <-s.ctx.Done():
			err = ErrClosed
		}
	}
	return unlessEnded(ctx, err)
}

// RunsAfter visits the runs that ended after a position and are flushed now.
func (s *Store) RunsAfter(ctx context.Context, after uint64, visit func(position uint64, runs []events.RunRecord)) error {
	_, err := s.readRuns(ctx, after, visit)
	return err
}

// readRuns returns the position of the last marker that it has read.
func (s *Store) readRuns(ctx context.Context, after uint64, visit func(uint64, []events.RunRecord)) (uint64, error) {
	for {
		msg, err := s.log.next(ctx, markerPrefix+"*", after)
		if msg == nil {
			return after, err
		}
		m, err := decodeMarker(msg.Sequence, msg.Data)
		if err == nil {
			err = visitRuns(msg.Sequence, m.Runs, visit)
		}
		if err != nil {
			return after, err
		}
		after = msg.Sequence
	}
}

func visitRuns(seq uint64, array jsontext.Value, visit func(uint64, []events.RunRecord)) error {
	if len(array) == 0 {
		return nil
	}
	var runs []events.RunRecord
	if err := protocol.Unmarshal(array, &runs); err != nil {
		return damaged("the runs of marker %d: %w", seq, err)
	}
	visit(seq, runs)
	return nil
}

// RecentRuns returns the last n runs that are flushed, in the order of Runs: the newest is last.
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
		if unlessDamaged(err) != nil {
			return nil, err
		}
		if err != nil || msg.Sequence != seq { // the marker is lost, and with it the link to the older ones
			heads[slices.Index(heads, seq)] = 0
			continue
		}
		m, err := decodeMarker(seq, msg.Data)
		if err == nil {
			err = visitRuns(seq, m.Runs, func(_ uint64, runs []events.RunRecord) {
				slices.Reverse(runs)
				recent = append(recent, runs[:min(len(runs), n-len(recent))]...)
			})
		}
		if err != nil {
			return nil, err
		}
		heads[slices.Index(heads, seq)] = m.EarlierRuns
	}
	slices.Reverse(recent)
	return recent, nil
}
