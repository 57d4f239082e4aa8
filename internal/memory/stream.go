package memory

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/skein/skein/protocol"
)

// Stream holds memory's events, in the node's private account.
const Stream = "SKEIN_MEMORY"

const (
	allSubjects    = "memory.>"
	writtenPrefix  = "memory.written."
	deletedSubject = "memory.deleted"

	documentWritten  = "document_written"
	documentsDeleted = "documents_deleted"

	// tryTimeout is short, since a request that a dying server took is never answered.
	tryTimeout = 3 * time.Second
)

type event struct {
	Type     string            `json:"type"`
	Document protocol.Document `json:"document,omitzero"`
	IDs      []string          `json:"ids,omitempty"`
}

// threadSubjects starts the subjects of a thread's documents. Each has its own,
// which ends in its id, so that the stream itself refuses a second copy.
func threadSubjects(thread string) string { return writtenPrefix + digest(thread) + "." }

// digest returns a token that stands for any text.
func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:12])
}

// openStream returns the stream with fresh information, creating it if need be.
func (m *Memory) openStream() (jetstream.Stream, error) {
	ctx, cancel := context.WithTimeout(m.ctx, tryTimeout)
	defer cancel()
	stream, err := m.js.Stream(ctx, Stream)
	if !errors.Is(err, jetstream.ErrStreamNotFound) {
		return stream, err
	}
	return m.js.CreateStream(ctx, streamConfig(m.options.Replicas))
}

// streamConfig leaves direct gets off, so that each read comes from the leader. The
// window for duplicates is unused, and a server reads all that is in it when it starts.
func streamConfig(replicas int) jetstream.StreamConfig {
	return jetstream.StreamConfig{Name: Stream, Subjects: []string{allSubjects}, Replicas: replicas, Duplicates: time.Second}
}

// retry calls try, which must be safe to repeat, until it succeeds or patience runs out.
func (m *Memory) retry(ctx context.Context, what string, try func(context.Context, jetstream.Stream) error) error {
	var stream jetstream.Stream
	if err := m.wait(ctx, func() bool { stream = m.stream; return stream != nil }); err != nil {
		return err
	}
	pauses := &backoff.ExponentialBackOff{InitialInterval: 5 * time.Millisecond, Multiplier: 2, MaxInterval: 500 * time.Millisecond}
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		if m.ctx.Err() != nil {
			return struct{}{}, backoff.Permanent(errClosed)
		}
		ctx, cancel := context.WithTimeout(ctx, tryTimeout)
		defer cancel()
		return struct{}{}, try(ctx, stream)
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(patience))
	if err != nil {
		return protocol.ErrUnavailable.Errorf("cannot %s: %v; check that NATS is up, has a quorum and has disk space", what, err)
	}
	return nil
}
