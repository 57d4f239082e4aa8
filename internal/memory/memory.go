// Package memory validates and searches the documents that threads and people keep.
// The store holds them as a stream of events. Each node folds that stream into
// a search index, which can be thrown away and rebuilt at any time.
package memory

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/skein/skein/internal/store"
	"github.com/skein/skein/protocol"
)

// waitTimeout is how long a call waits for JetStream or the index. It is longer than a leader election.
const waitTimeout = 15 * time.Second

var errClosed = protocol.ErrUnavailable.Errorf("memory is closed, since the node is stopping")

// Options are those of Open.
type Options struct {
	// Dir is a folder for this node's index alone.
	Dir string
	// Logger is silent by default.
	Logger *slog.Logger
}

// Memory is one node's view of the documents. It is safe for concurrent use.
type Memory struct {
	documents store.Documents
	options   Options
	index     *index
	ctx       context.Context
	stop      context.CancelFunc
	stopped   chan struct{}
	// emptyBefore is the stream's next sequence if the index is loaded and has no document, and otherwise zero.
	emptyBefore atomic.Uint64

	mu        sync.Mutex
	indexed   uint64        // the sequence of the last event in the index
	loaded    bool          // whether the index is known to be of this stream
	followErr error         // why the stream is not being followed
	changed   chan struct{} // closed, and replaced, when any of these changes
}

// Open returns at once. The index is loaded or rebuilt in the background, and searches wait for it.
func Open(ctx context.Context, documents store.Documents, options Options) (*Memory, error) {
	if options.Dir == "" {
		return nil, errors.New("memory needs a folder for its index")
	}
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	m := &Memory{documents: documents, options: options, index: &index{dir: options.Dir}, stopped: make(chan struct{}), changed: make(chan struct{})}
	m.ctx, m.stop = context.WithCancel(context.WithoutCancel(ctx))
	go m.keepFollowing()
	return m, nil
}

// Close stops following the stream and frees the index.
func (m *Memory) Close() {
	m.stop()
	<-m.stopped
}

// Empty reports whether it is known that no document exists, in any scope. It costs nothing.
func (m *Memory) Empty() bool { return m.emptyBefore.Load() > m.documents.Committed() }

func (m *Memory) search(ctx context.Context, q protocol.MemoryQuery, audiences ...audience) ([]protocol.Document, error) {
	if q.Limit < 0 {
		return nil, protocol.ErrInvalid.Errorf("memory search: limit may not be negative")
	}
	if err := m.caughtUp(ctx); err != nil {
		return nil, err
	}
	return m.index.search(q, audiences)
}

// caughtUp waits until the index has all that this node has stored. If that event has been
// removed meanwhile, the record of its deletion comes later in the stream, and ends the wait.
func (m *Memory) caughtUp(ctx context.Context) error {
	wanted := m.documents.Committed()
	return m.wait(ctx, func() bool { return m.loaded && m.indexed >= wanted })
}

// wait returns once done, which is called under the lock, reports true.
func (m *Memory) wait(ctx context.Context, done func() bool) error {
	ctx, cancel := context.WithTimeout(ctx, waitTimeout)
	defer cancel()
	for m.ctx.Err() == nil {
		m.mu.Lock()
		ok, changed, followErr := done(), m.changed, m.followErr
		m.mu.Unlock()
		if ok {
			return nil
		}
		select {
		case <-changed:
		case <-m.ctx.Done():
		case <-ctx.Done():
			return protocol.ErrUnavailable.Errorf("memory is not ready: %v; try again", cmp.Or(followErr, errors.New("it is still being indexed")))
		}
	}
	return errClosed
}

// update makes a change under the lock, and wakes whoever waits.
func (m *Memory) update(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
	var emptyBefore uint64
	if m.loaded && m.index.empty() {
		emptyBefore = m.indexed + 1
	}
	m.emptyBefore.Store(emptyBefore)
	close(m.changed)
	m.changed = make(chan struct{})
}
