package store

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/skein/skein/protocol"
)

// Ledger is a small log that only grows. Its revision is zero while it is empty, and rises with each entry.
type Ledger struct {
	meta    stream
	subject string
}

// Ledger returns the ledger of a name, which is one token of a subject.
func (s *Store) Ledger(name string) *Ledger { return &Ledger{s.meta, ledgerPrefix + name} }

// Read returns every entry, oldest first.
func (l *Ledger) Read(ctx context.Context) (entries [][]byte, revision uint64, err error) {
	for {
		msg, err := l.meta.next(ctx, l.subject, revision)
		if err != nil {
			return nil, 0, err
		}
		if msg == nil {
			return entries, revision, nil
		}
		entries, revision = append(entries, msg.Data), msg.Sequence
	}
}

// Append adds an entry and returns the new revision, or protocol.ErrConflict if revision is not the current one.
func (l *Ledger) Append(ctx context.Context, revision uint64, entry []byte) (uint64, error) {
	return compareAndSet(ctx, l.meta, revision, message(l.subject, entry))
}

// Watch calls changed once it is watching, and then after each new entry. It returns nil when ctx ends.
func (l *Ledger) Watch(ctx context.Context, changed func()) error {
	tip, err := l.meta.tip(ctx, l.subject)
	if err == nil {
		changed()
		err = l.meta.follow(ctx, l.subject, tip, func(uint64, []byte) error {
			changed()
			return nil
		})
	}
	return unlessEnded(ctx, err)
}

// Cell is one value with no history. Its revision is zero until it is set.
type Cell struct {
	meta    stream
	subject string
}

// Cell returns the cell of a name, which is one token of a subject.
func (s *Store) Cell(name string) *Cell { return &Cell{s.meta, cellPrefix + name} }

// Get returns the value, which is nil until it is set.
func (c *Cell) Get(ctx context.Context) (value []byte, revision uint64, err error) {
	msg, err := c.meta.last(ctx, c.subject)
	if msg == nil {
		return nil, 0, err
	}
	return msg.Data, msg.Sequence, nil
}

// Set replaces the value and returns the new revision, or protocol.ErrConflict if revision is not the current one.
func (c *Cell) Set(ctx context.Context, revision uint64, value []byte) (uint64, error) {
	msg := message(c.subject, value)
	msg.Header.Set(jetstream.MsgRollup, jetstream.MsgRollupSubject)
	return compareAndSet(ctx, c.meta, revision, msg)
}

func compareAndSet(ctx context.Context, meta stream, revision uint64, msg *nats.Msg) (uint64, error) {
	seq, err := meta.swap(ctx, fence{after: revision, writer: newToken()}, msg)
	if errors.Is(err, errMoved) {
		return 0, protocol.ErrConflict.Errorf("%s has changed since it was read; read it again", msg.Subject)
	}
	return seq, err
}
