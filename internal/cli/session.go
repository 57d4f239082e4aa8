package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/skein/skein"
	"github.com/skein/skein/client"
	"github.com/skein/skein/internal/datalock"
	"github.com/skein/skein/internal/retry"
	"github.com/skein/skein/natsconf"
)

// session is a command's connection to a node: the one that a context file names, the
// one that runs on the data folder, or else its own. Which it is can change
// while the command runs, as nodes come and go.
type session struct {
	*client.Client
	app    *app
	config skein.Config
	// own is the node that this process runs, if it does.
	own atomic.Pointer[skein.Node]
	// temporary says that the node belongs to a command, this one or another, and so advances only what is waited for.
	temporary atomic.Bool
	// lasting says that the last connection was to the data folder's "skein node". Only dial touches it.
	lasting bool
	stalled sync.Once
}

const (
	// restartGrace is how long a command waits for `skein node` to restart before it
	// starts a temporary node, which would lock `skein node` out until the command ends.
	restartGrace = 3 * time.Second
	// silence is how long a command waits for a node before it says so.
	silence = 3 * time.Second
)

// connect returns the command's session, opening it at the first call.
func (a *app) connect(ctx context.Context) (*session, error) {
	if a.session != nil {
		return a.session, nil
	}
	s := &session{app: a}
	var err error
	if s.Client, err = s.open(ctx); err != nil {
		return nil, errors.Join(err, s.stopOwn(ctx))
	}
	a.session = s
	return s, nil
}

// connectToData is connect for a command whose success on a new, empty folder would mislead:
// a backup or an erasure that was run from the wrong place.
func (a *app) connectToData(ctx context.Context) (*session, error) {
	if a.Context == "" {
		config, err := a.config()
		if err != nil {
			return nil, err
		}
		if config.NATS == nil && natsconf.IsUnused(config.Data) {
			return nil, usagef("%s holds no data; run this in the project's folder, or name the data with --data, --config or --context", config.Data)
		}
	}
	return a.connect(ctx)
}

func (s *session) open(ctx context.Context) (c *client.Client, err error) {
	retry := client.WithRetry(s.retry)
	if s.app.Context != "" {
		if c, err = client.Connect(s.app.Context, retry); errors.Is(err, client.ErrInvalid) {
			err = usageError{err}
		}
		return c, err
	}
	switch s.config, err = s.app.config(); {
	case err != nil:
		return nil, err
	case s.config.NATS != nil:
		return nil, usagef("with [nats] the credentials are your own; name a context file with --context or SKEIN_CONTEXT")
	case s.config.Cluster != nil:
		// A command cannot stand in for a member. This connection moves to another one by itself.
		if c, err = client.Connect(natsconf.ContextPath(s.config.Data, natsconf.Admin), retry); err != nil {
			err = fmt.Errorf("%w; start this node of the cluster, or name another with --context", err)
		}
		return c, err
	}
	return client.Dial(ctx, s.dial, retry)
}

func (a *app) close(ctx context.Context) {
	if a.session == nil {
		return
	}
	a.session.Close()
	if err := a.session.stopOwn(ctx); err != nil {
		a.log.printf("skein: %v", err)
	}
}

func (s *session) hosts() bool { return s.own.Load() != nil }

// maxWait is long enough for a node that is shutting down to let its actions finish.
func (s *session) maxWait() time.Duration {
	return time.Duration(s.config.ShutdownGrace) + 30*time.Second
}

func (s *session) retry(setback client.Setback) bool {
	if setback.For > silence {
		s.stalled.Do(func() { s.app.log.note("Still trying: %v", setback.Err) })
	}
	switch {
	case errors.Is(setback.Err, client.ErrBusy), setback.Waits:
		return true
	case s.hosts():
		return false
	case s.temporary.Load():
		return setback.For < s.maxWait()
	}
	return client.DefaultRetry(setback)
}

// dial takes the data folder's lock or connects to its holder. The connection
// does not reconnect, so that the client dials again when the holder has gone.
func (s *session) dial(ctx context.Context) (*nats.Conn, error) {
	if node := s.own.Load(); node != nil {
		select {
		case <-node.Done():
			return nil, fmt.Errorf("this command's node has stopped: %w", node.Err())
		default:
			return node.Context(natsconf.Admin).Connect(connectOptions()...)
		}
	}
	if s.lasting {
		s.awaitRestart(ctx)
	}
	logger := slog.New(slog.NewTextHandler(s.app.log, &slog.HandlerOptions{Level: slog.LevelWarn}))
	config := s.config
	config.ShutdownGrace = math.MaxInt64 // stopOwn decides when the grace begins
	for start := time.Now(); ; {
		node, err := skein.Start(ctx, config, skein.Temporary(), skein.WithLogger(logger))
		if err == nil {
			s.own.Store(node)
			s.temporary.Store(true)
			return s.dial(ctx)
		}
		if !errors.Is(err, skein.ErrLocked) {
			return nil, err
		}
		s.lasting = !errors.Is(err, skein.ErrLockedTemporarily)
		s.temporary.Store(!s.lasting)

		conn, err := s.dialHolder()
		if err == nil {
			go s.watchHolder(conn)
			return conn, nil
		}
		switch waited := time.Since(start); {
		case waited > s.maxWait():
			return nil, fmt.Errorf("a process holds the data folder %s but does not serve it: %w.%s", s.config.Data, err, ifSuspended(s.config.Data))
		case waited > silence:
			s.stalled.Do(func() {
				s.app.log.note("Waiting for the node that holds %s to start or stop.%s", s.config.Data, ifSuspended(s.config.Data))
			})
		}
		if err := retry.Sleep(ctx, min(2*time.Millisecond+time.Since(start)/4, 200*time.Millisecond)); err != nil {
			return nil, err
		}
	}
}

// watchHolder says so each time that the folder's holder falls silent, until conn closes.
// A suspended process keeps its connections open, so requests to it would only wait.
func (s *session) watchHolder(conn *nats.Conn) {
	for silent := false; !conn.IsClosed(); time.Sleep(time.Second) {
		wasSilent := silent
		if silent = errors.Is(conn.FlushTimeout(silence), nats.ErrTimeout); silent && !wasSilent {
			s.app.log.note("Waiting for the node that holds %s, which does not answer.%s", s.config.Data, ifSuspended(s.config.Data))
		}
	}
}

// ifSuspended names the process that holds a data folder, and says how to wake it.
func ifSuspended(data string) string {
	pid := datalock.ReadHolder(data).PID
	if pid == 0 {
		return ""
	}
	return fmt.Sprintf(" It is process %d; if that is suspended, as by Ctrl-Z, continue it with `fg` or `kill -CONT %[1]d`.", pid)
}

func (s *session) dialHolder() (*nats.Conn, error) {
	credentials, err := natsconf.ReadContext(natsconf.ContextPath(s.config.Data, natsconf.Admin))
	if err != nil {
		return nil, err
	}
	return credentials.Connect(connectOptions()...)
}

func connectOptions() []nats.Option {
	return []nats.Option{nats.Name("skein command"), nats.NoReconnect()}
}

func (s *session) awaitRestart(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, restartGrace)
	defer cancel()
	for retry.Sleep(ctx, 50*time.Millisecond) == nil {
		if conn, err := s.dialHolder(); err == nil {
			conn.Close()
			return
		}
	}
}

// stopOwn lets actions in flight finish. They may belong to another command, so they
// are not cut off when this one ends. shutdown_grace counts only from a signal.
func (s *session) stopOwn(ctx context.Context) error {
	node := s.own.Load()
	if node == nil {
		return nil
	}
	grace, cutOff := context.WithCancel(s.app.hurry)
	defer cutOff()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(time.Duration(s.config.ShutdownGrace), cutOff) })()
	defer s.app.explainStop(ctx)()
	return node.Stop(grace)
}

// explainStop says why a node is slow to stop, unless the function that it returns is called soon.
func (a *app) explainStop(ctx context.Context) func() bool {
	return time.AfterFunc(time.Second, func() {
		times := "twice"
		if ctx.Err() != nil {
			times = "again"
		}
		a.log.note("Letting actions in flight finish. Press Ctrl-C %s to cut them off.", times)
	}).Stop
}
