package memory

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/skein/skein/internal/store/quorum"
	"github.com/skein/skein/protocol"
)

// Next returns the first document that is stored after a sequence, with its own. That is zero if there is none.
func (m *Memory) Next(ctx context.Context, after uint64) (d protocol.Document, seq uint64, err error) {
	for {
		var msg *jetstream.RawStreamMsg
		err = m.retry(ctx, "read a document", func(ctx context.Context, stream jetstream.Stream) (err error) {
			msg, err = next(ctx, stream, after)
			return err
		})
		if msg == nil {
			return d, 0, err
		}
		if after = msg.Sequence; msg.Subject != deletedSubject {
			var written event
			err = protocol.Unmarshal(msg.Data, &written)
			return written.Document, msg.Sequence, err
		}
	}
}

// next returns the first event after a sequence, or nil. The stream's last
// one is never removed, since the record of a deletion follows what it removes.
func next(ctx context.Context, stream jetstream.Stream, after uint64) (*jetstream.RawStreamMsg, error) {
	msg, err := stream.GetMsg(ctx, after+1, jetstream.WithGetMsgSubject(">"))
	if !errors.Is(err, jetstream.ErrMsgNotFound) {
		return msg, err
	}
	state, err := quorum.State(ctx, stream)
	if err == nil && state.LastSeq > after {
		err = quorum.ErrBehind
	}
	return nil, err
}

// Restore stores a document from a backup under its own id and time.
func (m *Memory) Restore(ctx context.Context, d protocol.Document) error {
	if err := errors.Join(validate(d), protocol.CheckID(d.ID)); err != nil {
		return err
	}
	_, err := m.put(ctx, d)
	return err
}
