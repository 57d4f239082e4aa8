package store

import (
	"context"

	"golang.org/x/sync/errgroup"
)

// A scan asks for this much at once. It takes the sizes of messages to be like that of the first.
const (
	windowMessages = 128
	windowBytes    = 256 << 10
)

// scan visits the messages after one sequence and up to another, in order, until visit
// says no more. It returns the sequence that it has come to. It asks the
// leader, since a consumer may sit on a replica that is behind, and end too soon.
func (st stream) scan(ctx context.Context, after, through uint64, visit func(*stored) (more bool, err error)) (uint64, error) {
	for after < through {
		// This leaps over what has been deleted.
		first, err := st.next(ctx, ">", after)
		if err != nil {
			return after, err
		}
		if first == nil || first.Sequence > through {
			return through, nil
		}
		further := min(windowMessages-1, uint64(windowBytes/(len(first.Data)+1)), through-first.Sequence)
		window := make([]*stored, 1+further)
		window[0] = first
		var reads errgroup.Group
		for i := 1; i < len(window); i++ {
			reads.Go(func() (err error) {
				window[i], err = st.at(ctx, first.Sequence+uint64(i))
				return err
			})
		}
		if err := reads.Wait(); err != nil {
			return after, err
		}
		for i, msg := range window {
			if after = first.Sequence + uint64(i); msg == nil {
				continue
			}
			if more, err := visit(msg); !more || err != nil {
				return after, err
			}
		}
	}
	return after, nil
}

// end returns the sequence of the stream's last message, or zero if it has none. Asked
// for ">", the server looks only at the last sequence, and finds nothing if that was removed.
func (st stream) end(ctx context.Context) (uint64, error) { return st.tip(ctx, "*.>") }
