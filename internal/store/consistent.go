package store

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/skein/skein/internal/store/quorum"
	"github.com/skein/skein/protocol"
)

// These reads are correct even if a deposed leader answers; see package quorum. A reader that
// must miss no message first asks what there is, and then retries until it has found that.

// highWater is the highest sequence that a stream is known to have committed.
type highWater struct{ atomic.Uint64 }

func (f *highWater) raise(seq uint64) {
	for {
		if was := f.Load(); was >= seq || f.CompareAndSwap(was, seq) {
			return
		}
	}
}

// state is no older than any message that this process has written to the stream, or read from it.
func (st stream) state(ctx context.Context, options ...jetstream.StreamInfoOpt) (state jetstream.StreamState, err error) {
	least := st.committed.Load()
	err = st.retry(ctx, "look at "+st.name, func(ctx context.Context) (err error) {
		if state, err = quorum.State(ctx, st.Stream, options...); err == nil && st.replicated && state.LastSeq < least {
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

// subjectsUnder returns the subjects with messages whose token after a prefix is one of tokens.
func (st stream) subjectsUnder(ctx context.Context, prefix string, tokens []string) (subjects []string, err error) {
	filters, wanted := tokens, make(map[string]bool, len(tokens))
	for _, token := range tokens {
		wanted[token] = true
	}
	if len(tokens) > 64 { // one long answer is quicker than so many requests
		filters = []string{"*"}
	}
	for _, filter := range filters {
		state, err := st.state(ctx, jetstream.WithSubjectFilter(prefix+filter+".>"))
		if err != nil {
			return nil, err
		}
		for subject := range state.Subjects {
			if token, _, _ := strings.Cut(subject[len(prefix):], "."); wanted[token] {
				subjects = append(subjects, subject)
			}
		}
	}
	return subjects, nil
}

// getConfirmed is get, but accepts "not found" only if none confirms it.
func (st stream) getConfirmed(ctx context.Context, ask func(context.Context) (*stored, error), none func(context.Context) (bool, error)) (*stored, error) {
	return st.get(ctx, func(ctx context.Context) (*stored, error) {
		msg, err := ask(ctx)
		if !st.replicated || !errors.Is(err, jetstream.ErrMsgNotFound) {
			return msg, err
		}
		if confirmed, err := none(ctx); confirmed || err != nil {
			return nil, err
		}
		return nil, quorum.ErrBehind
	})
}

// following is next for a message that is sure to be there.
func (st stream) following(ctx context.Context, subject string, after uint64) (msg *stored, err error) {
	const mostMisses = 50 // about six seconds
	misses := 0
	err = st.retry(ctx, "read "+st.name, func(ctx context.Context) (err error) {
		msg, err = st.GetMsg(ctx, after+1, jetstream.WithGetMsgSubject(subject))
		if !errors.Is(err, jetstream.ErrMsgNotFound) {
			return err
		}
		// A deposed leader may lack the message, but not for long.
		if misses++; !st.replicated || misses == mostMisses {
			return permanent{damaged("%s has lost a message on %s", st.name, subject)}
		}
		return err
	})
	return msg, err
}

// only returns the message of a subject that has at most one, or nil.
func (st stream) only(ctx context.Context, subject string) (*stored, error) {
	return st.getConfirmed(ctx,
		func(ctx context.Context) (*stored, error) { return st.GetLastMsgForSubject(ctx, subject) },
		func(ctx context.Context) (bool, error) {
			count, err := st.count(ctx, subject)
			return count == 0, err
		})
}

// first returns the first message after a sequence, or nil. The stream is known to have reached through.
func (st stream) first(ctx context.Context, after, through uint64) (*stored, error) {
	return st.getConfirmed(ctx,
		func(ctx context.Context) (*stored, error) {
			return st.GetMsg(ctx, after+1, jetstream.WithGetMsgSubject(">"))
		},
		func(ctx context.Context) (bool, error) { return st.emptyAfter(ctx, after, through) })
}

func (st stream) emptyAfter(ctx context.Context, after, through uint64) (bool, error) {
	state, err := st.state(ctx)
	switch {
	case err != nil:
		return false, err
	case state.LastSeq < through:
		return false, permanent{protocol.ErrUnavailable.Errorf("%s has not reached message %d; ask again", st.name, through)}
	case state.Msgs == 0 || st.keepsLast:
		return state.Msgs == 0, nil
	}
	st.committed.raise(state.LastSeq)
	if state, err = st.state(ctx, jetstream.WithDeletedDetails(true)); err != nil || after < state.FirstSeq {
		return state.Msgs == 0, err
	}
	// The list may leave out the very last ones, so count the messages that come before.
	from, _ := slices.BinarySearch(state.Deleted, state.FirstSeq)
	to, _ := slices.BinarySearch(state.Deleted, after+1)
	return state.Msgs <= after+1-state.FirstSeq-uint64(to-from), nil
}
