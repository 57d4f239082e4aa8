package store

import (
	"context"

	"golang.org/x/sync/errgroup"
)

// A scan requests this much at once, assuming that the messages are about as large as the first.
const (
	windowMessages = 128
	windowBytes    = 256 << 10
)

// scan visits the messages after one sequence and up to another, in order, until visit
// says no more. It returns the sequence that it has come to. It asks the
// leader, since a consumer may sit on a replica that is behind, and end too soon.
func (st stream) scan(ctx context.Context, after, through uint64, visit func(*stored) (more bool, err error)) (uint64, error) {
	for after < through {
		window, err := st.window(ctx, after, through)
		if err != nil {
			return after, err
		}
		if len(window) == 0 {
			break
		}
		for _, msg := range window {
			if msg == nil || msg.Sequence > through { // the next window finds out whether that is the end
				break
			}
			if msg.Sequence <= after {
				continue
			}
			after = msg.Sequence
			if more, err := visit(msg); !more || err != nil {
				return after, err
			}
		}
	}
	return max(after, through), nil
}

// window reads the next few sequences, from the server's files or else in parallel. Each element is the first message at or after its
// sequence, or nil, so a gap repeats the message after it. The window is empty if no message is left.
func (st stream) window(ctx context.Context, after, through uint64) ([]*stored, error) {
	if disk := st.store.options.Disk; disk != nil && ctx.Err() == nil {
		if window := disk.Read(st.name, after, windowBytes); len(window) > 0 && window[0].Sequence <= through {
			st.committed.raise(window[len(window)-1].Sequence)
			return window, nil
		}
	}
	first, err := st.first(ctx, after, through)
	if first == nil || first.Sequence > through {
		return nil, err
	}
	window := make([]*stored, 1+min(windowMessages-1, uint64(windowBytes/(len(first.Data)+1)), through-first.Sequence))
	window[0] = first
	var reads errgroup.Group
	for i := range window[1:] {
		reads.Go(func() (err error) {
			window[i+1], err = st.next(ctx, ">", first.Sequence+uint64(i))
			return err
		})
	}
	return window, reads.Wait()
}
