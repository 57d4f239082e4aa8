package store

import (
	"context"
	"strconv"
)

// defaultID names the goal at a sequence of the queue.
func (s *Store) defaultID(seq uint64) string {
	return strconv.FormatInt(s.created.UnixMicro(), 36) + "-" + strconv.FormatUint(seq, 10)
}

// FindGoals calls selects for each goal in the queue, including those that were just
// acked, and returns a function that erases the selected ones.
func (s *Store) FindGoals(ctx context.Context, selects func(defaultID string, body []byte) (bool, error)) (erase func(context.Context) error, err error) {
	end, err := s.goals.end(ctx)
	if err != nil {
		return nil, err
	}
	var chosen []uint64
	_, err = s.goals.scan(ctx, 0, end, func(msg *stored) (bool, error) {
		yes, err := selects(s.defaultID(msg.Sequence), msg.Data)
		if yes {
			chosen = append(chosen, msg.Sequence)
		}
		return true, err
	})
	return func(ctx context.Context) error {
		for _, seq := range chosen {
			if err := s.goals.remove(ctx, seq); err != nil {
				return err
			}
		}
		return nil
	}, err
}
