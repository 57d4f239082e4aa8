package memory

import (
	"context"
	"errors"
	"fmt"

	"github.com/skein/skein/internal/retry"
	"github.com/skein/skein/internal/store"
	"github.com/skein/skein/protocol"
)

// The index takes at most this much at once.
const (
	batchEvents = 1000
	batchBytes  = 2 << 20
)

// keepFollowing is the index's only writer.
func (m *Memory) keepFollowing() {
	defer close(m.stopped)
	defer m.index.close()
	retry.Forever(m.ctx, m.options.Logger, "index memory", func(ctx context.Context) error {
		err := m.follow(ctx)
		m.update(func() { m.followErr = err })
		return err
	})
}

// follow brings the index up to date, and keeps it so until something fails.
func (m *Memory) follow(ctx context.Context) error {
	if err := m.loadIndex(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	arrived := make(chan store.DocumentEvent, batchEvents)
	go func(after uint64) {
		cancel(m.documents.Follow(ctx, after, func(event store.DocumentEvent) {
			select {
			case arrived <- event:
			case <-ctx.Done():
			}
		}))
	}(m.index.state.Through.Seq)
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case first := <-arrived:
			if err := m.fold(first, arrived); err != nil {
				return fmt.Errorf("cannot write the index in %s: %w", m.options.Dir, err)
			}
			m.update(func() { m.indexed = m.index.state.Through.Seq })
		}
	}
}

// loadIndex starts from the index on disk if it is intact and its last event is this stream's, and otherwise from nothing.
func (m *Memory) loadIndex(ctx context.Context) error {
	var unusable error
	if !m.index.open {
		unusable = m.index.load()
	}
	if through := m.index.state.Through; unusable == nil && through.Seq > 0 {
		found, err := m.documents.Has(ctx, through)
		if err != nil {
			return err
		}
		if !found {
			unusable = errors.New("its last event is not in the stream")
		}
	}
	if unusable != nil {
		m.options.Logger.Info("rebuilding the index of memory", "because", unusable)
		m.update(func() { m.loaded = false })
		if err := m.index.reset(); err != nil {
			return fmt.Errorf("cannot clear the index in %s: %w", m.options.Dir, err)
		}
	}
	m.update(func() { m.loaded, m.indexed, m.followErr = true, m.index.state.Through.Seq, nil })
	return nil
}

// fold applies an event to the index, with as many as are already waiting behind it.
func (m *Memory) fold(event store.DocumentEvent, arrived <-chan store.DocumentEvent) error {
	var written []protocol.Document
	for size := 0; ; event = <-arrived {
		if event.Document.ID != "" {
			written = append(written, event.Document)
		}
		size += event.Bytes
		// A deletion ends a batch, so that it applies only to what came before it.
		if len(event.IDs) > 0 || len(arrived) == 0 || len(written) == batchEvents || size >= batchBytes {
			return m.index.apply(written, event.IDs, event.At)
		}
	}
}
