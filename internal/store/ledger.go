package store

import (
	"context"
	"errors"
	"math"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/skein/skein/protocol"
)

// pollLedgerEvery is how long an entry can go unseen if its announcement is lost.
const pollLedgerEvery = time.Second

// Ledger is a small log. Its revision is zero while it is empty, and rises with each entry.
type Ledger struct {
	meta          stream
	name, subject string
}

// Ledger returns the ledger of a name, which is one token of a subject.
func (s *Store) Ledger(name string) *Ledger { return &Ledger{s.meta, name, ledgerPrefix + name} }

// Read returns every entry, oldest first. It is for ledgers from which nothing is erased.
func (l *Ledger) Read(ctx context.Context) (entries [][]byte, revision uint64, err error) {
	count, err := l.meta.count(ctx, l.subject)
	if err != nil {
		return nil, 0, err
	}
	for range count {
		msg, err := l.meta.following(ctx, l.subject, revision)
		if err != nil {
			return nil, 0, err
		}
		entries, revision = append(entries, msg.Data), msg.Sequence
	}
	return entries, revision, nil
}

// After visits the entries since a revision, oldest first, each with the revision that it made.
func (l *Ledger) After(ctx context.Context, revision uint64, visit func(revision uint64, entry []byte) error) error {
	tip, err := l.meta.tip(ctx, l.subject)
	for err == nil && revision < tip {
		var msg *stored
		if msg, err = l.meta.following(ctx, l.subject, revision); err == nil {
			revision, err = msg.Sequence, visit(msg.Sequence, msg.Data)
		}
	}
	return err
}

// Erase removes the entries that are selected, except for the newest, which holds the revision. Scrub then clears the files of them.
func (l *Ledger) Erase(ctx context.Context, selects func(entry []byte) bool) error {
	var selected uint64
	return l.After(ctx, 0, func(revision uint64, entry []byte) (err error) {
		if selected != 0 {
			err = l.meta.remove(ctx, selected)
		}
		if selected = 0; selects(entry) {
			selected = revision
		}
		return err
	})
}

// Append adds an entry and returns the new revision, or protocol.ErrConflict if revision is not the current one.
func (l *Ledger) Append(ctx context.Context, revision uint64, entry []byte) (uint64, error) {
	revision, err := compareAndSet(ctx, l.meta, revision, message(l.subject, entry))
	if err == nil {
		l.meta.store.announce(appendedPrefix+l.name, nil)
	}
	return revision, err
}

// Watch calls changed at once, and then whenever there are new entries, until it fails. It returns nil when ctx ends.
// It polls the leader, because a consumer may be placed on a replica that is far behind.
func (l *Ledger) Watch(ctx context.Context, changed func() error) error {
	s := l.meta.store
	appended := newNotifier()
	subscription, err := s.nc.Subscribe(appendedPrefix+l.name, func(*nats.Msg) { appended.notify() })
	if err != nil {
		return err
	}
	defer func() { _ = subscription.Unsubscribe() }() // it fails once the connection is closed
	for seen := uint64(math.MaxUint64); ; {
		tip, err := l.meta.tip(ctx, l.subject)
		if err == nil && tip != seen {
			seen, err = tip, changed()
		}
		if err != nil {
			return unlessEnded(ctx, err)
		}
		select {
		case <-appended:
		case <-time.After(pollLedgerEvery):
		case <-ctx.Done():
			return nil
		case <-s.ctx.Done():
			return ErrClosed
		}
	}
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

// Overwrite sets the value, whatever it is now.
func (c *Cell) Overwrite(ctx context.Context, value []byte) error {
	for {
		_, revision, err := c.Get(ctx)
		if err == nil {
			_, err = c.Set(ctx, revision, value)
		}
		if !errors.Is(err, protocol.ErrConflict) {
			return err
		}
	}
}

// CellNames returns the names of the cells that are set and start with a prefix.
func (s *Store) CellNames(ctx context.Context, prefix string) (names []string, err error) {
	state, err := s.meta.state(ctx, jetstream.WithSubjectFilter(cellPrefix+"*"))
	for subject := range state.Subjects {
		if name := strings.TrimPrefix(subject, cellPrefix); strings.HasPrefix(name, prefix) {
			names = append(names, name)
		}
	}
	return names, err
}

func compareAndSet(ctx context.Context, meta stream, revision uint64, msg *nats.Msg) (uint64, error) {
	seq, err := meta.putFenced(ctx, fence{after: revision, writer: newToken()}, msg)
	if errors.Is(err, errMoved) {
		return 0, protocol.ErrConflict.Errorf("%s has changed since it was read; read it again", msg.Subject)
	}
	return seq, err
}
