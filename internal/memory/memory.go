// Package memory owns the documents that threads and people keep, and the search
// over them. Its stream of events is the only truth; each node folds it into an
// index that may be thrown away at any time. It never touches a thread's log.
package memory

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/skein/skein/protocol"
)

// patience is how long a call waits for JetStream or the index. It outlasts an election.
const patience = 15 * time.Second

var errClosed = protocol.ErrUnavailable.Errorf("memory is closed, since the node is stopping")

// Options are those of Open.
type Options struct {
	// Replicas is the stream's, 1 by default.
	Replicas int
	// Dir is a folder for this node's index alone.
	Dir string
	// Logger is silent by default.
	Logger *slog.Logger
}

// Memory is one node's view of the documents. It is safe for concurrent use.
type Memory struct {
	js      jetstream.JetStream
	options Options
	index   *index
	ctx     context.Context
	stop    context.CancelFunc
	stopped chan struct{}
	empty   atomic.Bool

	mu      sync.Mutex
	stream  jetstream.Stream // nil until it is known to exist
	wanted  uint64           // a search must see the stream up to here
	indexed uint64
	loaded  bool          // whether the index is known to be of this stream
	trouble error         // why the stream is not being followed
	changed chan struct{} // closed, and replaced, when any of these changes
}

// Open returns at once. The stream is created and the index loaded or rebuilt in
// the background, until Close; the calls that need them wait.
func Open(ctx context.Context, nc *nats.Conn, options Options) (*Memory, error) {
	if options.Dir == "" {
		return nil, errors.New("memory needs a folder for its index")
	}
	js, err := jetstream.New(nc)
	if err != nil {
		return nil, err
	}
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	m := &Memory{js: js, options: options, index: &index{dir: options.Dir}, stopped: make(chan struct{}), changed: make(chan struct{})}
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
func (m *Memory) Empty() bool { return m.empty.Load() }

// Search returns the relevant documents of the query's scope and of none, best
// first. It sees all that was stored before Open, and all that this Memory has
// stored or erased since. Other nodes' changes follow as the stream brings them.
func (m *Memory) Search(ctx context.Context, q protocol.MemoryQuery) ([]protocol.Document, error) {
	if q.Limit < 0 {
		return nil, protocol.ErrInvalid.Errorf("memory search: limit may not be negative")
	}
	if err := m.caughtUp(ctx); err != nil {
		return nil, err
	}
	return m.index.search(q)
}

func (m *Memory) caughtUp(ctx context.Context) error {
	var wanted uint64
	if err := m.wait(ctx, func() bool { wanted = m.wanted; return m.loaded }); err != nil {
		return err
	}
	return m.wait(ctx, func() bool { return m.loaded && m.indexed >= wanted })
}

// wait returns once done, which is called under the lock, reports true.
func (m *Memory) wait(ctx context.Context, done func() bool) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for m.ctx.Err() == nil {
		m.mu.Lock()
		ok, changed, trouble := done(), m.changed, m.trouble
		m.mu.Unlock()
		if ok {
			return nil
		}
		select {
		case <-changed:
		case <-m.ctx.Done():
		case <-ctx.Done():
			return protocol.ErrUnavailable.Errorf("memory is not ready: %v; try again", cmp.Or(trouble, errors.New("it is still being indexed")))
		}
	}
	return errClosed
}

// update makes a change under the lock, and wakes whoever waits.
func (m *Memory) update(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
	m.empty.Store(m.loaded && m.indexed >= m.wanted && m.index.empty())
	close(m.changed)
	m.changed = make(chan struct{})
}

// want makes later searches wait for the event at seq. If that is erased
// meanwhile, the event that says so comes later still, and serves instead.
func (m *Memory) want(seq uint64) { m.update(func() { m.wanted = max(m.wanted, seq) }) }
