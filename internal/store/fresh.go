package store

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/skein/skein/internal/quorum"
)

// These reads hold even if a deposed leader answers; see package quorum. What
// must miss no message learns from them what there is, and then insists on finding it.

// floor is the highest sequence that a stream is known to have committed.
type floor struct{ atomic.Uint64 }

func (f *floor) raise(seq uint64) {
	for {
		if was := f.Load(); was >= seq || f.CompareAndSwap(was, seq) {
			return
		}
	}
}

// state is no older than anything that this process has written to the stream.
func (st stream) state(ctx context.Context, options ...jetstream.StreamInfoOpt) (state jetstream.StreamState, err error) {
	least := st.floor.Load()
	err = st.retry(ctx, "look at "+st.name, func(ctx context.Context) (err error) {
		if state, err = quorum.State(ctx, st.Stream, options...); err == nil && state.LastSeq < least {
			return quorum.ErrBehind
		}
		return err
	})
	return state, err
}

// end returns the last sequence that the stream has given out.
func (st stream) end(ctx context.Context) (uint64, error) {
	state, err := st.state(ctx)
	return state.LastSeq, err
}

// count returns how many messages match a subject.
func (st stream) count(ctx context.Context, subject string) (count uint64, err error) {
	state, err := st.state(ctx, jetstream.WithSubjectFilter(subject))
	for _, n := range state.Subjects {
		count += n
	}
	return count, err
}

// holdsAfter reports whether any message is left after a sequence.
func (st stream) holdsAfter(ctx context.Context, after uint64) (bool, error) {
	state, err := st.state(ctx)
	if err != nil || state.Msgs == 0 || state.LastSeq <= after {
		return false, err
	}
	if state, err = st.state(ctx, jetstream.WithDeletedDetails(true)); err != nil || after < state.FirstSeq {
		return state.Msgs > 0, err
	}
	// The list may leave out the very last ones, so count the messages that come before.
	from, _ := slices.BinarySearch(state.Deleted, state.FirstSeq)
	to, _ := slices.BinarySearch(state.Deleted, after+1)
	return state.Msgs > after+1-state.FirstSeq-uint64(to-from), nil
}

// following is next for a message that is sure to be there.
func (st stream) following(ctx context.Context, subject string, after uint64) (msg *stored, err error) {
	err = st.retry(ctx, "read "+st.name, func(ctx context.Context) (err error) {
		msg, err = st.GetMsg(ctx, after+1, jetstream.WithGetMsgSubject(subject))
		return err
	})
	return msg, err
}

// only returns the message of a subject that has at most one, or nil.
func (st stream) only(ctx context.Context, subject string) (*stored, error) {
	for {
		msg, err := st.last(ctx, subject)
		if msg != nil || err != nil {
			return msg, err
		}
		if count, err := st.count(ctx, subject); count == 0 {
			return nil, err
		}
		if err := st.store.sleep(ctx, firstPause); err != nil {
			return nil, err
		}
	}
}
