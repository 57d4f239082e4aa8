package store

import (
	"context"
	"errors"
	"math/rand/v2"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/skein/skein/protocol"
)

// An atomic batch holds at most this much. The count is the server's limit, less one for a marker.
const (
	batchMessages = 999
	batchBytes    = 4 << 20
)

const (
	headerBatchID       = "Nats-Batch-Id"
	headerBatchSequence = "Nats-Batch-Sequence"
	headerBatchCommit   = "Nats-Batch-Commit"
	// headerWriter tells a writer that a try whose answer was lost has landed.
	headerWriter = "Skein-Writer"
)

// errMoved says that another writer's message stands where this one was to go.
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

// send makes one try to store messages, all or none, and returns the last one's sequence.
func (st stream) send(ctx context.Context, msgs ...*nats.Msg) (uint64, error) {
	nc, last := st.store.nc, msgs[len(msgs)-1]
	if len(msgs) > 1 {
		id := newToken() // a batch's id is spent by its first try
		for i, msg := range msgs {
			msg.Header.Set(headerBatchID, id)
			msg.Header.Set(headerBatchSequence, strconv.Itoa(i+1))
			if msg == last {
				msg.Header.Set(headerBatchCommit, "1")
			} else if err := nc.PublishMsg(msg); err != nil {
				return 0, err
			}
		}
	}
	reply, err := nc.RequestMsgWithContext(ctx, last)
	if err != nil {
		return 0, err
	}
	var ack struct {
		Seq   uint64              `json:"seq"`
		Error *jetstream.APIError `json:"error"`
	}
	switch err := protocol.Unmarshal(reply.Data, &ack); {
	case err != nil:
		return 0, err
	case ack.Error != nil:
		return 0, ack.Error
	case ack.Seq == 0:
		return 0, jetstream.ErrInvalidJSAck
	}
	st.floor.raise(ack.Seq)
	return ack.Seq, nil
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

// swap stores one batch exactly once if the fence holds, and otherwise returns errMoved.
// Tries are sent unchanged, so the fence lets at most one of them land.
func (st stream) swap(ctx context.Context, f fence, msgs ...*nats.Msg) (seq uint64, err error) {
	last, expect := msgs[len(msgs)-1], jetstream.ExpectedLastSubjSeqHeader
	if f.wholeStream {
		expect = jetstream.ExpectedLastSeqHeader
	}
	last.Header.Set(expect, strconv.FormatUint(f.after, 10))
	last.Header.Set(headerWriter, f.writer)
	err = st.retry(ctx, "write to "+st.name, func(ctx context.Context) (err error) {
		if seq, err = st.send(ctx, msgs...); hasCode(err, jetstream.JSErrCodeStreamWrongLastSequence) {
			seq, err = st.settle(ctx, f, last.Subject, err)
		}
		return err
	})
	return seq, err
}

// settle finds out whose write made the server refuse a try. If it finds none, as when that write is still on
// its way to the replicas or a deposed leader has answered, it returns the refusal, to be tried again.
func (st stream) settle(ctx context.Context, f fence, subject string, refusal error) (uint64, error) {
	next, err := st.next(ctx, subject, f.after)
	switch {
	case err != nil:
		return 0, err
	case next != nil && next.Header.Get(headerWriter) == f.writer:
		return next.Sequence, nil
	case next != nil:
		return 0, final{errMoved}
	}
	switch state, err := st.state(ctx); {
	case err != nil:
		return 0, err
	case state.LastSeq < f.after:
		return 0, final{errMoved}
	case f.wholeStream && state.Msgs == 0 && state.LastSeq > f.after: // another owner has written and trimmed
		return 0, final{errMoved}
	}
	return 0, refusal
}
