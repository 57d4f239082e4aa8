package memory

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/skein/skein/protocol"
)

// Next returns the first document that is stored after a sequence, with its own. That is zero if there is none.
func (m *Memory) Next(ctx context.Context, after uint64) (d protocol.Document, seq uint64, err error) {
	var msg *jetstream.RawStreamMsg
	err = m.retry(ctx, "read a document", func(ctx context.Context, stream jetstream.Stream) (err error) {
		if msg, err = stream.GetMsg(ctx, after+1, jetstream.WithGetMsgSubject(writtenPrefix+">")); errors.Is(err, jetstream.ErrMsgNotFound) {
			return nil
		}
		return err
	})
	if msg == nil {
		return d, 0, err
	}
	var written event
	err = protocol.Unmarshal(msg.Data, &written)
	return written.Document, msg.Sequence, err
}

// Restore stores a document from a backup under its own id and time.
func (m *Memory) Restore(ctx context.Context, d protocol.Document) error {
	if err := errors.Join(validate(d), protocol.CheckID(d.ID)); err != nil {
		return err
	}
	_, err := m.put(ctx, d)
	return err
}
