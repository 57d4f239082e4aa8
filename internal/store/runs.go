package store

import (
	"cmp"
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

// flushNotice announces a batch of a shard's log: the sequences After+1 to Marker, and the runs in its marker.
type flushNotice struct {
	Shard  int            `json:"shard,omitzero"`
	After  uint64         `json:"after"`
	Marker uint64         `json:"marker"`
	Runs   jsontext.Value `json:"runs,omitzero"`
}

// RunVisitor is given the runs of one marker.
type RunVisitor func(at events.RunPosition, runs []events.RunRecord)

// Runs visits the runs that ended after a cursor, of every partition and each once, and returns nil when ctx ends.
// A shard's runs come in their order. Those of different shards come about in the order of their flushes.
//
// It takes runs from the owners' announcements, and reads the log only after a gap in those.
// The server caches each block that is read for ten seconds, which under load would be most of a node's memory.
func (s *Store) Runs(ctx context.Context, after events.RunCursor, visit RunVisitor) error {
	notices := make(chan *nats.Msg, 4096) // half a minute of a busy cluster's flushes
	subscription, err := s.nc.ChanSubscribe(flushedSubject, notices)
	if err != nil {
		return err
	}
	defer func() { _ = subscription.Unsubscribe() }() // it fails once the connection is closed
	r := &runReader{after: after, visit: visit}
	polls, silent := time.Tick(pollRunsEvery), s.shards
	for err = r.read(ctx, s.shards...); err == nil; {
		select {
		case msg := <-notices:
			var notice flushNotice
			if err = protocol.Unmarshal(msg.Data, &notice); err == nil {
				sh := s.shards[notice.Shard]
				silent = slices.DeleteFunc(slices.Clone(silent), func(other *shard) bool { return other == sh })
				err = r.follow(ctx, sh, notice)
			}
		case <-polls:
			err, silent = r.read(ctx, silent...), s.shards
		case <-ctx.Done():
			return nil
		case <-s.ctx.Done():
			err = ErrClosed
		}
	}
	return unlessEnded(ctx, err)
}

// RunsAfter visits the runs that ended after a cursor and are flushed now.
func (s *Store) RunsAfter(ctx context.Context, after events.RunCursor, visit RunVisitor) error {
	return (&runReader{after: after, visit: visit}).read(ctx, s.shards...)
}

type runReader struct {
	after events.RunCursor
	visit RunVisitor
}

func (r *runReader) follow(ctx context.Context, sh *shard, notice flushNotice) error {
	switch seq := r.after.Of(sh.number); {
	case notice.After == seq:
		return r.take(events.RunPosition{Shard: sh.number, Seq: notice.Marker}, marker{Runs: notice.Runs})
	case notice.Marker > seq:
		return r.read(ctx, sh)
	}
	return nil
}

func (r *runReader) take(at events.RunPosition, m marker) error {
	runs, err := m.decodeRuns(at.Seq)
	if r.after = r.after.With(at); len(runs) > 0 {
		r.visit(at, runs)
	}
	return err
}

// markerHead is the next marker to take from one of several sequences that are being merged.
type markerHead struct {
	shard *shard
	*stored
}

func compareHeads(a, b markerHead) int {
	if a.shard == b.shard {
		return cmp.Compare(a.Sequence, b.Sequence)
	}
	return a.Time.Compare(b.Time)
}

// read takes the markers that some shards have now, oldest first.
func (r *runReader) read(ctx context.Context, shards ...*shard) error {
	var heads []markerHead
	for {
		for _, sh := range shards {
			msg, err := sh.log.next(ctx, markerPrefix+"*", r.after.Of(sh.number))
			if err != nil {
				return err
			}
			if msg != nil {
				heads = append(heads, markerHead{sh, msg})
			}
		}
		if len(heads) == 0 {
			return nil
		}
		slices.SortFunc(heads, compareHeads)
		oldest := heads[0]
		heads, shards = heads[1:], []*shard{oldest.shard}
		m, err := decodeMarker(oldest.Sequence, oldest.Data)
		if err == nil {
			err = r.take(events.RunPosition{Shard: oldest.shard.number, Seq: oldest.Sequence}, m)
		}
		if err != nil {
			return err
		}
	}
}

func (m marker) decodeRuns(seq uint64) (runs []events.RunRecord, _ error) {
	if len(m.Runs) == 0 {
		return nil, nil
	}
	if err := protocol.Unmarshal(m.Runs, &runs); err != nil {
		return nil, damaged("the runs of marker %d: %w", seq, err)
	}
	for i := range runs {
		runs[i].Counted = m.Counted
	}
	return runs, nil
}

// RecentRuns returns the last n runs that are flushed: the newest is last.
func (s *Store) RecentRuns(ctx context.Context, n int) ([]events.RunRecord, error) {
	// Each partition's markers link backwards. heads holds the newest of each that is not yet read.
	subjects := map[string]*shard{restoredMarkers: s.shards[0]}
	for partition := range s.Partitions() {
		subjects[markerSubject(partition)] = s.shardFor(partition)
	}
	var heads []markerHead
	for subject, sh := range subjects {
		if msg, err := sh.log.last(ctx, subject); err != nil {
			return nil, err
		} else if msg != nil {
			heads = append(heads, markerHead{sh, msg})
		}
	}
	var recent []events.RunRecord
	for len(heads) > 0 && len(recent) < n {
		slices.SortFunc(heads, compareHeads)
		newest := heads[len(heads)-1]
		heads = heads[:len(heads)-1]
		m, err := decodeMarker(newest.Sequence, newest.Data)
		if err != nil {
			return nil, err
		}
		runs, err := m.decodeRuns(newest.Sequence)
		if err != nil {
			return nil, err
		}
		slices.Reverse(runs)
		if recent = append(recent, runs[:min(len(runs), n-len(recent))]...); m.EarlierRuns == 0 {
			continue
		}
		earlier, err := newest.shard.log.following(ctx, markerPrefix+"*", m.EarlierRuns-1)
		if unlessDamaged(err) != nil {
			return nil, err
		}
		if err == nil && earlier.Sequence == m.EarlierRuns { // otherwise it has expired or is lost, and with it the link to older ones
			heads = append(heads, markerHead{newest.shard, earlier})
		}
	}
	slices.Reverse(recent)
	return recent, nil
}
