package natsconf

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/skein/skein/protocol"
)

// Server is an embedded nats-server.
type Server struct {
	config Config
	// nats is replaced by each restart, which keeps the port.
	nats atomic.Pointer[server.Server]
	port int
	// failed tells supervise that a write to the disk has failed, and damaged that a file has a bad record.
	failed, damaged chan struct{}
	stuck           chan struct{}
	healthy         atomic.Pointer[healthyPeriod]

	files replicaFiles
	// repairing is set while a cluster's node copies data that it has lost.
	repairing atomic.Bool
	// electionRole belongs to supervise once that runs.
	electionRole electionRole

	stop       context.CancelFunc
	background sync.WaitGroup
	guard      *nats.Conn
	lock       *flock.Flock
	secret     secret
	url, ca    string
	closing    sync.Once
}

// Start returns once the server takes connections and each role's context file
// is in the data folder. In a cluster, JetStream answers only after a majority
// of the servers has started; Start does not wait for that.
//
// The error is ErrInUse if another server has the folder, ErrOtherNode if it is another
// node's, and syscall.EADDRINUSE if a port is taken.
func Start(ctx context.Context, config Config) (*Server, error) {
	if config.Dir == "" {
		return nil, errors.New("no data folder is set")
	}
	lock, err := claim(config.Dir)
	if err != nil {
		return nil, folderError(config.Dir, err)
	}
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	s := &Server{
		config: config, lock: lock, files: replicaFiles(filepath.Join(config.Dir, storeDir)),
		failed: make(chan struct{}, 1), damaged: make(chan struct{}, 1), stuck: make(chan struct{}), stop: func() {},
	}
	s.healthy.Store(newHealthyPeriod())
	if err := s.start(ctx, config); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func folderError(dir string, err error) error {
	return fmt.Errorf("cannot use the data folder %s: %w; fix that, or choose another with --data", dir, err)
}

func (s *Server) start(ctx context.Context, config Config) (err error) {
	if config.Cluster != nil {
		s.secret = secret(config.Cluster.Secret)
	} else if s.secret, err = ownSecret(config.Dir); err != nil {
		return folderError(config.Dir, err)
	}
	opts, err := config.options(s.secret)
	if err != nil {
		return err
	}
	if err := checkIdentity(config); err != nil {
		return err
	}
	if config.Cluster != nil {
		if err := s.checkFiles(ctx); err != nil {
			return err
		}
	}
	if err := s.listen(ctx, opts); errors.Is(err, syscall.EADDRINUSE) {
		return fmt.Errorf("cannot start NATS: %w; stop what has that port, or set another with listen in skein.toml", err)
	} else if err != nil {
		return fmt.Errorf("cannot start NATS: %w", err)
	}
	if err := recordIdentity(config); err != nil {
		return folderError(config.Dir, err)
	}
	s.url = clientURL(opts, s.nats.Load().Addr())
	s.port = s.nats.Load().Addr().(*net.TCPAddr).Port
	if config.TLS != nil && config.TLS.CAFile != "" {
		if s.ca, err = filepath.Abs(config.TLS.CAFile); err != nil {
			return err
		}
	}
	if s.guard, err = s.NodeConn(nats.Name("skein guard")); err != nil {
		return err
	}
	if err := guard(s.guard); err != nil {
		return err
	}
	for _, role := range Roles() {
		if err := writePrivate(ContextPath(config.Dir, role), append(protocol.Marshal(s.Context(role)), '\n')); err != nil {
			return folderError(config.Dir, err)
		}
	}
	return s.startBackground()
}

func (s *Server) startBackground() error {
	var ctx context.Context
	ctx, s.stop = context.WithCancel(context.Background())
	if s.config.Cluster != nil {
		requests, err := s.joinRepairs()
		if err != nil {
			return err
		}
		s.background.Go(func() { s.watchFiles(ctx, requests) })
	}
	s.background.Go(func() { s.supervise(ctx) })
	s.background.Go(func() { s.limitBacklogs(ctx) })
	s.background.Go(func() { s.limitCaches(ctx) })
	return nil
}

// listen avoids ReadyForConnections, which sleeps in steps of 25 ms and waits out its whole time on a failure.
func (s *Server) listen(ctx context.Context, opts *server.Options) error {
	clustered := opts.Cluster.Port != 0
	opts.Cluster.Permissions = s.electionRole.routePermissions()
	ns, err := server.NewServer(opts)
	if err != nil {
		return err
	}
	s.nats.Store(ns)
	log := serverLog{to: s.config.Logger, fatal: make(chan error, 1), failed: s.failed, started: time.Now()}
	ns.SetLogger(log, false, false)
	ns.Start() // returns with the clients' port open; the routes' port opens just after
	for ns.Addr() == nil || clustered && ns.ClusterAddr() == nil {
		select {
		case err := <-log.fatal:
			return err
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(time.Millisecond):
		}
	}
	return ctx.Err()
}

// clientURL names the server in a way that a client can dial and, with TLS, verify.
func clientURL(opts *server.Options, listener net.Addr) string {
	_, port, _ := net.SplitHostPort(listener.String())
	host := opts.Host
	if net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	if opts.TLSConfig == nil {
		return "nats://" + net.JoinHostPort(host, port)
	}
	return "tls://" + net.JoinHostPort(certifiedName(opts.TLSConfig.Certificates[0].Leaf, host), port)
}

func certifiedName(cert *x509.Certificate, host string) string {
	names := append([]string{host}, cert.DNSNames...)
	for _, ip := range cert.IPAddresses {
		names = append(names, ip.String())
	}
	for _, name := range names {
		if !strings.Contains(name, "*") && cert.VerifyHostname(name) == nil {
			return name
		}
	}
	return host
}

// NodeConn connects to the node's private account, and reconnects until it is closed.
func (s *Server) NodeConn(opts ...nats.Option) (*nats.Conn, error) {
	inProcess := Context{URL: "nats://in-process", User: string(node), Password: s.secret.password(node)}
	// The client's own handler would print to stderr. Each restart of the server closes the pipe.
	logErrors := nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
		if !errors.Is(err, io.ErrClosedPipe) {
			s.config.Logger.Warn("the connection to NATS has trouble", "error", err)
		}
	})
	return inProcess.Connect(append(nodeOptions(nats.InProcessServer(current{s}), logErrors), opts...)...)
}

// Heard reports whether anyone in the cluster subscribes to a subject on which a node publishes.
func (s *Server) Heard(subject string) bool {
	account, err := s.nats.Load().LookupAccount(nodeAccount)
	return err != nil || account.SubscriptionInterest(subject)
}

// Served reports whether a tool anywhere in the cluster subscribes to a subject.
func (s *Server) Served(subject string) bool {
	account, err := s.nats.Load().LookupAccount("SKEIN_TOOL")
	return err == nil && account.SubscriptionInterest(subject)
}

// current has a connection come back to whichever server runs now.
type current struct{ of *Server }

func (c current) InProcessConn() (net.Conn, error) { return c.of.nats.Load().InProcessConn() }

func nodeOptions(more ...nats.Option) []nats.Option {
	return append([]nats.Option{
		nats.Name("skein node"), nats.MaxReconnects(-1), nats.ReconnectWait(100 * time.Millisecond), nats.IgnoreAuthErrorAbort(),
		nats.ReconnectBufSize(2 * protocol.MaxMessageBytes),
	}, more...)
}

// URL is where clients connect.
func (s *Server) URL() string { return s.url }

// Context returns what the role's context file holds.
func (s *Server) Context(role Role) Context {
	return Context{Description: "skein " + string(role), URL: s.url, User: string(role), Password: s.secret.password(role), CA: s.ca}
}

func (s *Server) shutDown() {
	s.nats.Load().Shutdown()
	s.nats.Load().WaitForShutdown()
}

// Close stops the server and frees the data folder. Close the connections from NodeConn first.
func (s *Server) Close() {
	s.closing.Do(func() {
		s.stop()
		s.background.Wait()
		if s.guard != nil {
			s.guard.Close()
		}
		if s.nats.Load() != nil {
			s.resign()
			s.shutDown()
			if s.config.Cluster != nil {
				_ = s.files.recordInventory() // without it, the next start checks the files as it does after a crash
			}
		}
		_ = s.lock.Close() // the lock goes with the process in any case
	})
}
