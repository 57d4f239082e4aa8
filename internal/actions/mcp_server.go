package actions

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/skein/skein/internal/retry"
	"github.com/skein/skein/protocol"
)

const (
	// connectTimeout allows for a launcher such as npx that downloads the server first.
	connectTimeout = 2 * time.Minute
	maxRetryPause  = 30 * time.Second
	// relistEvery is for servers that announce no change, and finds out that one behind a URL is down.
	relistEvery = time.Minute
)

// mcpServer keeps one MCP server connected and its tools in the catalog.
type mcpServer struct {
	sharing
	lifetime context.Context
	// catalog is the one that made the server. A reload may have replaced it since.
	catalog *Catalog
	config  MCP
	pool    *http.Transport
	// firstAttempt is closed when the first attempt to connect has ended.
	firstAttempt chan struct{}
	// relist asks for the tools again, and retryNow for an attempt now rather than after the pause.
	relist, retryNow chan struct{}
	listed           string // a hash of the tools in the catalog; only run uses it
	failedAttempts   int    // in a row; only run uses it

	live liveCalls

	mu          sync.Mutex
	conn        *mcpConnection // nil while the server is down
	nextAttempt chan struct{}  // closed, and replaced, when an attempt ends
	status      ServerStatus
}

func newMCPServer(lifetime context.Context, c *Catalog, config MCP) *mcpServer {
	first := make(chan struct{})
	return &mcpServer{
		lifetime: lifetime, catalog: c, config: config, pool: newConnectionPool(), firstAttempt: first, nextAttempt: first,
		relist: make(chan struct{}, 1), retryNow: make(chan struct{}, 1),
		status: ServerStatus{Name: config.Name, Error: "it has not answered yet"},
	}
}

func (s *mcpServer) run() {
	pauses := backoff.NewExponentialBackOff()
	pauses.MaxInterval = maxRetryPause
	var closing sync.WaitGroup
	defer s.pool.CloseIdleConnections()
	defer closing.Wait()
	for s.lifetime.Err() == nil {
		conn, err := s.connect()
		s.endAttempt(conn, err)
		if s.failedAttempts++; err == nil {
			s.failedAttempts = 0
			since, keep := time.Now(), context.AfterFunc(s.lifetime, conn.close) // serve may be stuck in a write
			s.setDown(conn.explain(s.serve(conn)))
			keep()
			closing.Go(conn.close) // calls in flight may still finish
			if time.Since(since) > maxRetryPause {
				pauses.Reset()
			}
		}
		stop := s.awaitLogin(err)
		select {
		case <-time.After(pauses.NextBackOff()):
		case <-s.retryNow:
		case <-s.lifetime.Done():
		}
		stop()
	}
}

func (s *mcpServer) connect() (*mcpConnection, error) {
	ctx, cancel := context.WithTimeout(s.lifetime, connectTimeout)
	defer cancel()
	client := mcp.NewClient(&mcp.Implementation{Name: "skein", Version: "1"}, &mcp.ClientOptions{
		// A server may ask the user, but gets no roots and no model.
		Capabilities: &mcp.ClientCapabilities{
			Elicitation: &mcp.ElicitationCapabilities{Form: &mcp.FormElicitationCapabilities{}, URL: &mcp.URLElicitationCapabilities{}},
			Extensions:  map[string]any{tasksExtension: struct{}{}},
		},
		ElicitationHandler:          s.elicit,
		ProgressNotificationHandler: s.progressed,
		MultiRoundTrip:              &mcp.MultiRoundTripOptions{Disabled: true},
		ToolListChangedHandler:      func(context.Context, *mcp.ToolListChangedRequest) { retry.Wake(s.relist) },
	})
	if err := addTasks(client); err != nil {
		return nil, err
	}
	conn, err := s.dial(ctx, client)
	if err != nil {
		return nil, err
	}
	if err := s.loadTools(ctx, conn.session); err != nil {
		conn.close()
		return nil, conn.explain(err)
	}
	return conn, nil
}

// serve keeps the tools current, and returns why the connection can no longer be used.
func (s *mcpServer) serve(conn *mcpConnection) error {
	ticks := time.NewTicker(relistEvery)
	defer ticks.Stop()
	for {
		select {
		case <-s.lifetime.Done():
			return errClosed
		case <-conn.usable.Done():
			return context.Cause(conn.usable)
		case <-s.relist:
		case <-ticks.C:
		}
		ctx, cancel := context.WithTimeout(s.lifetime, relistEvery)
		stop := context.AfterFunc(conn.usable, cancel)
		switch err := s.loadTools(ctx, conn.session); {
		case err == nil || ctx.Err() != nil: // a healthy server that does one thing at a time may be slow to list
		case conn.process == nil:
			conn.drop(err)
		default: // dropping a process would cut off its calls, and its end is noticed anyway
			s.catalog.config.Logger.Warn("MCP server keeps its last known tools", "server", s.config.Name, "error", s.describe(err))
		}
		stop()
		cancel()
	}
}

var errClosed = errors.New("the node has shut down")

func (s *mcpServer) endAttempt(conn *mcpConnection, err error) {
	if err != nil {
		s.setDown(err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.conn = conn; err == nil {
		s.status.Error, s.status.NeedsLogin = "", false
		s.catalog.config.Logger.Info("MCP server connected", "server", s.config.Name, "tools", s.status.Tools)
	}
	close(s.nextAttempt)
	s.nextAttempt = make(chan struct{})
}

func (s *mcpServer) setDown(cause error) {
	text := s.describe(cause)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lifetime.Err() == nil && text != s.status.Error && !errors.Is(cause, errSecretChanged) {
		s.catalog.config.Logger.Warn("MCP server is down; it will be tried again", "server", s.config.Name, "error", text)
	}
	s.conn, s.status.Error, s.status.NeedsLogin = nil, text, needsLogin(cause) != nil
}

// describe leaves out the server's URL, whose path or query may be a credential.
func (s *mcpServer) describe(err error) string {
	const maxErrorLength = 4000
	if needed := needsLogin(err); needed != nil {
		err = needed // without the request that found it out
	}
	text := err.Error()
	if address, err := parseWebURL(s.config.URL); err == nil {
		text = strings.ReplaceAll(text, address.Host+address.RequestURI()+`"`, address.Host+`"`)
	}
	return protocol.Cut(s.catalog.clean(text), maxErrorLength)
}

func (s *mcpServer) currentStatus() ServerStatus {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.status
}

// connected returns a usable connection. If there is none, it asks for an attempt now and waits for its result.
func (s *mcpServer) connected(ctx context.Context) (*mcpConnection, error) {
	for tried := false; ; tried = true {
		s.mu.Lock()
		conn, next, problem := s.conn, s.nextAttempt, s.status.Error
		s.mu.Unlock()
		if conn != nil && !tried {
			conn.dropIfOutdated()
		}
		switch {
		case s.lifetime.Err() != nil:
			return nil, errClosed
		case conn != nil && (tried || conn.usable.Err() == nil):
			return conn, nil
		case tried:
			return nil, errors.New(problem)
		}
		retry.Wake(s.retryNow)
		select {
		case <-next:
		case <-ctx.Done():
			return nil, fmt.Errorf("it did not connect in time: %s", problem)
		}
	}
}

// probe returns nil if the server can take a call now. A process that dies is
// noticed at once, but a server behind a URL has to be asked.
func (s *mcpServer) probe(ctx context.Context) error {
	conn, err := s.connected(ctx)
	if err != nil || conn.process != nil {
		return err
	}
	limited, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	// Any answer will do, and newer servers have no ping. One that is silent may only be busy.
	if _, err = conn.session.ListTools(limited, nil); err == nil || isServerError(err) || limited.Err() != nil {
		return nil
	}
	conn.drop(err)
	_, err = s.connected(ctx)
	return err
}
