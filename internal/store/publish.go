package store

import (
	"context"
	"errors"
	"math/rand/v2"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/synadia-io/orbit.go/jetstreamext"
)

// An atomic batch holds at most this much. The count is the server's limit, less one for a marker.
const (
	batchMessages = 999
	batchBytes    = 4 << 20
)

// headerWriter names a fenced write's author, who can then tell that an attempt whose answer was lost was stored.
const headerWriter = "Skein-Writer"

// errMoved says that a fence failed: another writer has written since.
var errMoved = errors.New("another writer came first")

func message(subject string, data []byte) *nats.Msg {
	return &nats.Msg{Subject: subject, Data: data, Header: nats.Header{}}
}

func newToken() string { return strconv.FormatUint(rand.Uint64(), 36) }

// cutBatch returns as many messages as one batch holds, and the rest.
func cutBatch(msgs []*nats.Msg) (batch, rest []*nats.Msg) {
	n := 0
	for size := 0; n < min(len(msgs), batchMessages) && size < batchBytes; n++ {
		size += len(msgs[n].Data)
	}
	return msgs[:n:n], msgs[n:]
}

// send makes one attempt to store messages, all or none, and returns the last one's sequence.
func (st stream) send(ctx context.Context, msgs ...*nats.Msg) (seq uint64, err error) {
	if st.route != "" {
		routed := make([]*nats.Msg, len(msgs))
		for i, msg := range msgs {
			routed[i] = &nats.Msg{Subject: st.route + msg.Subject, Data: msg.Data, Header: msg.Header}
		}
		msgs = routed
	}
	if len(msgs) == 1 {
		ack, err := st.store.js.PublishMsg(ctx, msgs[0], jetstream.WithRetryAttempts(0))
		if err != nil {
			return 0, err
		}
		seq = ack.Sequence
	} else {
		// With no flow control, only the commit waits for an answer.
		ack, err := jetstreamext.PublishMsgBatch(ctx, st.store.js, msgs, jetstreamext.BatchFlowControl{AckTimeout: lastTimeout})
		if err != nil {
			return 0, err
		}
		seq = ack.Sequence
	}
	st.committed.raise(seq)
	return seq, nil
}

// putOnce stores a message if its subject has none. Otherwise it returns the one that is there.
func (st stream) putOnce(ctx context.Context, msg *nats.Msg) (first *stored, err error) {
	msg.Header.Set(jetstream.ExpectedLastSubjSeqHeader, "0")
	err = st.retry(ctx, "write to "+st.name, func(ctx context.Context) error {
		_, err := st.send(ctx, msg)
		if !hasCode(err, jetstream.JSErrCodeStreamWrongLastSequence) {
			return err
		}
		// If this finds nothing, the write in the way was never committed, and the next attempt succeeds.
		// With one replica it was committed but cannot be read, so the next attempt stores a good copy after it.
		if first, err = st.GetLastMsgForSubject(ctx, msg.Subject); err == nil {
			st.committed.raise(first.Sequence)
		} else if errors.Is(err, jetstream.ErrMsgNotFound) && !st.replicated {
			msg.Header.Del(jetstream.ExpectedLastSubjSeqHeader)
		}
		return err
	})
	return first, err
}

// put stores messages at least once, and returns the last one's sequence.
func (st stream) put(ctx context.Context, msgs ...*nats.Msg) (seq uint64, err error) {
	for len(msgs) > 0 && err == nil {
		var batch []*nats.Msg
		batch, msgs = cutBatch(msgs)
		err = st.retry(ctx, "write to "+st.name, func(ctx context.Context) (err error) {
			seq, err = st.send(ctx, batch...)
			return err
		})
	}
	return seq, err
}

// fence is the condition of a write: that nothing has been written since a sequence.
type fence struct {
	after uint64
	// wholeStream counts every write to the stream, and not only those to the last message's subject.
	wholeStream bool
	// writer is unique among all who may write after that sequence.
	writer string
}

// putFenced stores one batch exactly once if the fence holds, and otherwise returns errMoved.
// Each attempt carries the same fence, so at most one of them is stored.
func (st stream) putFenced(ctx context.Context, f fence, msgs ...*nats.Msg) (seq uint64, err error) {
	last, expect := msgs[len(msgs)-1], jetstream.ExpectedLastSubjSeqHeader
	if f.wholeStream {
		expect = jetstream.ExpectedLastSeqHeader
	}
	last.Header.Set(expect, strconv.FormatUint(f.after, 10))
	last.Header.Set(headerWriter, f.writer)
	err = st.retry(ctx, "write to "+st.name, func(ctx context.Context) (err error) {
		if seq, err = st.send(ctx, msgs...); hasCode(err, jetstream.JSErrCodeStreamWrongLastSequence) {
			seq, err = st.resolveConflict(ctx, f, last.Subject, err)
		}
		return err
	})
	return seq, err
}

// resolveConflict finds out whose write made the server refuse an attempt: this writer's earlier
// attempt, or another's. It may find neither, if that write is still being replicated or a
// deposed leader answers. It then returns the refusal, and the caller tries again.
func (st stream) resolveConflict(ctx context.Context, f fence, subject string, refusal error) (uint64, error) {
	next, err := st.next(ctx, subject, f.after)
	switch {
	case err != nil:
		return 0, err
	case next != nil && next.Header.Get(headerWriter) == f.writer:
		return next.Sequence, nil
	case next != nil:
		return 0, permanent{errMoved}
	}
	switch state, err := st.state(ctx); {
	case err != nil:
		return 0, err
	case state.LastSeq < f.after:
		return 0, permanent{errMoved}
	case f.wholeStream && state.Msgs == 0 && state.LastSeq > f.after: // another owner has written and trimmed
		return 0, permanent{errMoved}
	}
	return 0, refusal
}
