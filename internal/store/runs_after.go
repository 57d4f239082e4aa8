package store

import (
	"context"
	"errors"
	"time"

	"github.com/skein/skein/events"
)

// RunsAfter is Runs, but returns once it has visited all that is filed now.
func (s *Store) RunsAfter(ctx context.Context, after uint64, visit func(position uint64, runs []events.RunRecord)) error {
	last, err := s.log.tip(ctx, markerPrefix+"*")
	if err != nil || last <= after {
		return err
	}
	done := errors.New("done")
	err = s.log.follow(ctx, markerPrefix+"*", after, func(seq uint64, data []byte) error {
		runs, _, err := decodeRuns(seq, data)
		if len(runs) > 0 {
			visit(seq, runs)
		}
		if err == nil && seq >= last {
			return done
		}
		return err
	})
	if errors.Is(err, done) {
		return nil
	}
	return err
}

// Created returns when the data was first stored.
func (s *Store) Created() time.Time { return s.goals.CachedInfo().Created }
