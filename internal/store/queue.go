package store

import (
	"context"
	"strconv"
)

// defaultID names the goal at a sequence of the queue.
func (s *Store) defaultID(seq uint64) string {
	return strconv.FormatInt(s.created.UnixMicro(), 36) + "-" + strconv.FormatUint(seq, 10)
}

// SiftGoals shows doomed each goal in the queue, also those that were acked a moment
// ago, and returns a function that overwrites the ones that it chose.
func (s *Store) SiftGoals(ctx context.Context, doomed func(defaultID string, body []byte) (bool, error)) (erase func(context.Context) error, err error) {
	end, err := s.goals.end(ctx)
	if err != nil {
		return nil, err
	}
	var chosen []uint64
	_, err = s.goals.scan(ctx, 0, end, func(msg *stored) (bool, error) {
		yes, err := doomed(s.defaultID(msg.Sequence), msg.Data)
		if yes {
			chosen = append(chosen, msg.Sequence)
		}
		return true, err
	})
	return func(ctx context.Context) error {
		for _, seq := range chosen {
			if err := s.goals.remove(ctx, seq, true); err != nil {
				return err
			}
		}
		return nil
	}, err
}
