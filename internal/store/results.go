package store

import (
	"context"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/skein/skein/protocol"
)

// A result is a thread as it was when it settled. Its position is its sequence in the stream of results.

// Flushes returns a channel that is ready soon after any partition has flushed. An announcement may be lost.
func (s *Store) Flushes() (flushed <-chan struct{}, stop func(), _ error) {
	ready := newNotifier()
	subscription, err := s.nc.Subscribe(flushedSubject, func(*nats.Msg) { ready.notify() })
	return ready, func() { _ = subscription.Unsubscribe() }, err // it fails once the connection is closed
}

// ResultsAfter visits the results after a position, in order, until visit returns false. It returns how far it has come.
func (s *Store) ResultsAfter(ctx context.Context, after uint64, visit func(position uint64, thread protocol.Thread) bool) (uint64, error) {
	if next, err := s.results.next(ctx, ">", after); next == nil {
		return after, err
	}
	end, err := s.results.end(ctx)
	if err != nil {
		return after, err
	}
	return s.results.scan(ctx, after, end, func(msg *stored) (bool, error) {
		thread, err := decodeResult(msg)
		return err == nil && visit(msg.Sequence, *thread), err
	})
}

// ResultAt returns the result at a position, or nil if its thread has been deleted.
func (s *Store) ResultAt(ctx context.Context, position uint64) (*protocol.Thread, error) {
	msg, err := s.results.first(ctx, position-1, position)
	if msg == nil || msg.Sequence != position {
		return nil, err
	}
	return decodeResult(msg)
}

// LastResultBefore returns the position after which every result was stored at or after a time.
func (s *Store) LastResultBefore(ctx context.Context, at time.Time) (uint64, error) {
	return s.results.lastBefore(ctx, at)
}

// lastBefore returns the sequence of the last message that was stored before a time, or zero.
func (st stream) lastBefore(ctx context.Context, at time.Time) (uint64, error) {
	high, err := st.end(ctx)
	var low uint64
	for err == nil && low < high {
		middle := (low + high) / 2
		var msg *stored
		if msg, err = st.next(ctx, ">", middle); msg != nil && msg.Time.Before(at) {
			low = msg.Sequence
		} else {
			high = middle
		}
	}
	return low, err
}

func decodeResult(msg *stored) (*protocol.Thread, error) {
	var thread protocol.Thread
	if err := protocol.Unmarshal(msg.Data, &thread); err != nil {
		return nil, damaged("message %d of the results: %w", msg.Sequence, err)
	}
	return &thread, nil
}
