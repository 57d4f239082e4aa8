package memory

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/skein/skein/protocol"
)

const (
	batchEvents = 1000
	batchBytes  = 2 << 20
	followPause = 250 * time.Millisecond
	warnEvery   = 30 * time.Second
)

// position names an event. With its time, it tells one stream from another.
type position struct {
	Seq  uint64    `json:"seq"`
	Time time.Time `json:"time"`
}

// keepFollowing is the index's only writer.
func (m *Memory) keepFollowing() {
	defer close(m.stopped)
	defer m.index.close()
	for warnAt := time.Now().Add(patience); ; {
		err := m.follow()
		m.update(func() { m.trouble = err })
		select {
		case <-m.ctx.Done():
			return
		case <-time.After(followPause):
		}
		if time.Now().After(warnAt) {
			m.options.Logger.Warn("memory cannot follow its stream; still trying", "error", err)
			warnAt = time.Now().Add(warnEvery)
		}
	}
}

// follow brings the index up to date, and keeps it so until something fails.
func (m *Memory) follow() error {
	stream, err := m.openStream()
	if err != nil {
		return err
	}
	m.update(func() { m.stream, m.wanted = stream, max(m.wanted, stream.CachedInfo().State.LastSeq) })
	if err := m.loadIndex(stream); err != nil {
		return err
	}

	ctx, cancel := context.WithCancel(m.ctx)
	defer cancel()
	arrived := make(chan jetstream.Msg, batchEvents)
	consuming, err := consume(ctx, stream, m.index.state.Through.Seq, arrived)
	if err != nil {
		return err
	}
	defer consuming.Stop()
	m.update(func() { m.trouble = nil })
	for closed := consuming.Closed(); ; {
		select {
		case <-ctx.Done():
			return errClosed
		case <-closed:
			return errors.New("NATS stopped sending its events")
		case first := <-arrived:
			if err := m.fold(first, arrived); err != nil {
				return fmt.Errorf("cannot write the index in %s: %w", m.options.Dir, err)
			}
			m.update(func() { m.indexed = m.index.state.Through.Seq })
		}
	}
}

func consume(ctx context.Context, stream jetstream.Stream, after uint64, arrived chan<- jetstream.Msg) (jetstream.ConsumeContext, error) {
	tryCtx, cancel := context.WithTimeout(ctx, tryTimeout)
	defer cancel()
	consumer, err := stream.OrderedConsumer(tryCtx, jetstream.OrderedConsumerConfig{
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: after + 1,
		// The library's own tries wait long and cannot be cancelled.
		MaxResetAttempts: 1, InactiveThreshold: time.Minute,
	})
	if err != nil {
		return nil, err
	}
	return consumer.Consume(func(msg jetstream.Msg) {
		select {
		case arrived <- msg:
		case <-ctx.Done():
		}
	}, jetstream.PullMaxMessages(128), jetstream.PullHeartbeat(2*time.Second))
}

// loadIndex starts from the index on disk, if it is sound and its last event is this stream's.
func (m *Memory) loadIndex(stream jetstream.Stream) error {
	var unfit error
	if !m.index.open {
		unfit = m.index.load()
	}
	if through := m.index.state.Through; unfit == nil && through.Seq > 0 {
		ctx, cancel := context.WithTimeout(m.ctx, tryTimeout)
		defer cancel()
		msg, err := stream.GetMsg(ctx, through.Seq)
		if errors.Is(err, jetstream.ErrMsgNotFound) || err == nil && !msg.Time.Equal(through.Time) {
			unfit = errors.New("its last event is not in the stream")
		} else if err != nil {
			return err
		}
	}
	if unfit != nil {
		m.options.Logger.Info("rebuilding the index of memory", "because", unfit)
		m.update(func() { m.loaded = false })
		if err := m.index.reset(); err != nil {
			return fmt.Errorf("cannot clear the index in %s: %w", m.options.Dir, err)
		}
	}
	m.update(func() { m.loaded, m.indexed = true, m.index.state.Through.Seq })
	return nil
}

// fold applies an event to the index, with as many as are already waiting behind it.
func (m *Memory) fold(msg jetstream.Msg, arrived <-chan jetstream.Msg) error {
	var written []protocol.Document
	for size := 0; ; msg = <-arrived {
		meta, err := msg.Metadata()
		if err != nil {
			return err
		}
		var e event
		if err := protocol.Unmarshal(msg.Data(), &e); err != nil {
			m.options.Logger.Warn("an event of memory cannot be read, and is left out", "seq", meta.Sequence.Stream, "error", err)
		} else if e.Type == documentWritten {
			written = append(written, e.Document)
		}
		size += len(msg.Data())
		// A deletion ends a batch, so that it applies to just what came before it.
		if len(e.IDs) > 0 || len(arrived) == 0 || len(written) == batchEvents || size >= batchBytes {
			return m.index.apply(written, e.IDs, position{meta.Sequence.Stream, meta.Timestamp})
		}
	}
}
