package skein

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/skein/skein/actors"
	"github.com/skein/skein/client"
	"github.com/skein/skein/internal/cluster"
	"github.com/skein/skein/internal/console"
	"github.com/skein/skein/internal/datalock"
	"github.com/skein/skein/internal/evaluation"
	"github.com/skein/skein/internal/httpapi"
	"github.com/skein/skein/internal/keys"
	"github.com/skein/skein/internal/memory"
	"github.com/skein/skein/internal/ownerlimit"
	"github.com/skein/skein/internal/retry"
	"github.com/skein/skein/internal/sandbox"
	"github.com/skein/skein/internal/service"
	"github.com/skein/skein/internal/setup"
	"github.com/skein/skein/internal/store"
	"github.com/skein/skein/internal/telemetry"
	"github.com/skein/skein/natsconf"
	"github.com/skein/skein/orchestrator"
)

// Why Start may find a data folder taken.
var (
	// ErrLocked means that another node has the data folder.
	ErrLocked = datalock.ErrLocked
	// ErrLockedTemporarily comes with ErrLocked if the other is a Temporary one.
	ErrLockedTemporarily = datalock.ErrLockedTemporarily
)

// Node is a running skein.
type Node struct {
	// config is the one that the node started with. The keys that a reload can change are read from live.
	config Config
	options

	live       setup.Live
	candidates *setup.Candidates

	server    *natsconf.Server // nil with the user's own NATS
	conn      *nats.Conn
	store     *store.Store
	pool      *sandbox.Pool
	versions  *orchestrator.Versions
	memory    *memory.Memory
	engine    *actors.Engine
	keys      *keys.Keys
	owners    *ownerlimit.Limiter
	evaluator *evaluation.Evaluator
	http      *httpapi.Handler
	service   *service.Service
	console   *console.Server
	telemetry *telemetry.Observer
	place     cluster.Place
	member    cluster.Member
	jobs      retry.Jobs

	// undo holds what Stop must do, in the order that it was set up.
	undo []func(context.Context) error
	stop sync.Once
	// stopping is set when Stop begins.
	stopping atomic.Bool
	done     chan struct{}
	err      error
}

// Start starts a node, and returns once it takes goals. It carries on the
// threads that were unfinished when the data was last in use. The context bounds only the start.
func Start(ctx context.Context, config Config, opts ...Option) (*Node, error) {
	config, err := config.Resolve()
	if err != nil {
		return nil, err
	}
	n := newNode(config, slog.Default(), opts)
	for _, step := range n.steps() {
		if err := step(ctx); err != nil {
			hurried, cancel := context.WithCancel(ctx)
			cancel()
			_ = n.Stop(hurried) // why it could not start is what matters
			return nil, err
		}
	}
	go func() {
		select {
		case <-n.member.Failed():
			_ = n.Stop(context.Background()) // Err returns the cause
		case <-n.server.Stuck(): // stopping would hang too, and the data is as safe as after a crash
			n.stop.Do(func() { n.err = natsconf.ErrStuck; close(n.done) })
		case <-n.done:
		}
	}()
	return n, nil
}

func newNode(config Config, logger *slog.Logger, opts []Option) *Node {
	n := &Node{config: config, options: options{logger: logger, standBy: func() {}}, console: &console.Server{}, done: make(chan struct{})}
	for _, opt := range opts {
		opt(&n.options)
	}
	return n
}

// onStop has Stop call undo, before it undoes anything that was set up earlier.
func (n *Node) onStop(undo func(context.Context) error) { n.undo = append(n.undo, undo) }

func (n *Node) closeOnStop(undo func()) {
	n.onStop(func(context.Context) error { undo(); return nil })
}

// background runs a job until Stop, and again after a pause if it fails.
func (n *Node) background(job string, run func(context.Context) error) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { n.jobs.Run(ctx, n.logger, job, run) })
	n.closeOnStop(func() { cancel(); running.Wait() })
}

// Stop lets actions in flight finish, for Config.ShutdownGrace or until ctx ends, and answers
// requests meanwhile. Unfinished threads carry on at the next Start.
func (n *Node) Stop(ctx context.Context) error {
	n.stop.Do(func() {
		n.stopping.Store(true)
		grace := n.config.ShutdownGrace
		if s := n.live.Current(); s != nil {
			grace = s.Config.ShutdownGrace
		}
		ctx, cancel := context.WithTimeout(ctx, time.Duration(grace))
		defer cancel()
		for _, undo := range slices.Backward(n.undo) {
			n.err = errors.Join(n.err, undo(ctx))
		}
		close(n.done)
	})
	return n.err
}

// Done is closed once the node has stopped, or cannot go on. If Err is natsconf.ErrStuck, end the process.
func (n *Node) Done() <-chan struct{} { return n.done }

// Err returns what Stop did, once Done is closed.
func (n *Node) Err() error { return n.err }

// Context returns a role's credentials for the embedded server. With the user's own NATS it is zero.
func (n *Node) Context(role natsconf.Role) natsconf.Context {
	if n.server == nil {
		return natsconf.Context{}
	}
	return n.server.Context(role)
}

// Client connects to the embedded server as an admin. The caller closes it.
func (n *Node) Client(ctx context.Context) (*client.Client, error) {
	if n.server == nil {
		return nil, errors.New("with [nats] the credentials are your own; connect with them, and use client.New")
	}
	return client.Dial(ctx, func(context.Context) (*nats.Conn, error) { return n.Context(natsconf.Admin).Connect() })
}

// ConsoleURL returns a new link that signs one browser in to the web console as an admin,
// or "" if the node serves no console. Each link works once.
func (n *Node) ConsoleURL() string { return n.console.AdminLink() }
