package actions

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/skein/skein/protocol"
)

const (
	// connectTimeout allows for a launcher such as npx that downloads the server first.
	connectTimeout = 2 * time.Minute
	longestRetry   = 30 * time.Second
	// relistEvery is for servers that announce no change, and finds out that one behind a URL is down.
	relistEvery = time.Minute
)

// mcpServer keeps one MCP server connected and its tools in the catalog.
type mcpServer struct {
	life    context.Context
	catalog *Catalog
	config  MCP
	// firstTry is closed when the first try to connect has ended.
	firstTry chan struct{}
	// relist asks for the tools again, and hurry for a try now rather than after the pause.
	relist, hurry chan struct{}
	listed        string // a hash of the tools in the catalog; only run uses it

	mu      sync.Mutex
	link    *mcpLink      // nil while the server is down
	nextTry chan struct{} // closed, and replaced, when a try ends
	status  ServerStatus
}

func newMCPServer(life context.Context, c *Catalog, config MCP) *mcpServer {
	first := make(chan struct{})
	return &mcpServer{
		life: life, catalog: c, config: config, firstTry: first, nextTry: first,
		relist: make(chan struct{}, 1), hurry: make(chan struct{}, 1),
		status: ServerStatus{Name: config.Name, Error: "it has not answered yet"},
	}
}

func (s *mcpServer) run() {
	pauses := backoff.NewExponentialBackOff()
	pauses.MaxInterval = longestRetry
	var closing sync.WaitGroup
	defer closing.Wait()
	for s.life.Err() == nil {
		link, err := s.connect()
		s.endTry(link, err)
		if err == nil {
			since, keep := time.Now(), context.AfterFunc(s.life, link.close) // serve may be stuck in a write
			s.setDown(link.explain(s.serve(link)))
			keep()
			closing.Go(link.close) // calls in flight may still finish
			if time.Since(since) > longestRetry {
				pauses.Reset()
			}
		}
		select {
		case <-time.After(pauses.NextBackOff()):
		case <-s.hurry:
		case <-s.life.Done():
		}
	}
}

func (s *mcpServer) connect() (*mcpLink, error) {
	ctx, cancel := context.WithTimeout(s.life, connectTimeout)
	defer cancel()
	client := mcp.NewClient(&mcp.Implementation{Name: "skein", Version: "1"}, &mcp.ClientOptions{
		Capabilities:           &mcp.ClientCapabilities{}, // a server gets no roots, no model and no person
		MultiRoundTrip:         &mcp.MultiRoundTripOptions{Disabled: true},
		ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { nudge(s.relist) },
	})
	link, err := dialMCP(ctx, client, s.config, s.catalog.config.Dir)
	if err != nil {
		return nil, err
	}
	if err := s.loadTools(ctx, link.session); err != nil {
		link.close()
		return nil, link.explain(err)
	}
	return link, nil
}

// serve keeps the tools current, and returns why the link is of no more use.
func (s *mcpServer) serve(link *mcpLink) error {
	ticks := time.NewTicker(relistEvery)
	defer ticks.Stop()
	for {
		select {
		case <-s.life.Done():
			return errClosed
		case <-link.usable.Done():
			return context.Cause(link.usable)
		case <-s.relist:
		case <-ticks.C:
		}
		ctx, cancel := context.WithTimeout(s.life, relistEvery)
		stop := context.AfterFunc(link.usable, cancel)
		switch err := s.loadTools(ctx, link.session); {
		case err == nil || ctx.Err() != nil: // a sound server that does one thing at a time may be slow to list
		case link.process == nil:
			link.drop(err)
		default: // dropping a process would cut off its calls, and its end is noticed anyway
			s.catalog.config.Logger.Warn("MCP server keeps its last known tools", "server", s.config.Name, "error", s.describe(err))
		}
		stop()
		cancel()
	}
}

var errClosed = errors.New("the node has shut down")

func (s *mcpServer) endTry(link *mcpLink, err error) {
	if err != nil {
		s.setDown(err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.link = link; err == nil {
		s.status.Error = ""
		s.catalog.config.Logger.Info("MCP server connected", "server", s.config.Name, "tools", s.status.Tools)
	}
	close(s.nextTry)
	s.nextTry = make(chan struct{})
}

func (s *mcpServer) setDown(cause error) {
	text := s.describe(cause)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.life.Err() == nil && text != s.status.Error {
		s.catalog.config.Logger.Warn("MCP server is down; it will be tried again", "server", s.config.Name, "error", text)
	}
	s.link, s.status.Error = nil, text
}

// describe leaves out the server's URL, whose path or query may be a credential.
func (s *mcpServer) describe(err error) string {
	const longestError = 4000
	text := err.Error()
	if address, err := parseWebURL(s.config.URL); err == nil {
		text = strings.ReplaceAll(text, address.Host+address.RequestURI()+`"`, address.Host+`"`)
	}
	return protocol.Cut(s.catalog.clean(text), longestError)
}

func (s *mcpServer) currentStatus() ServerStatus {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.status
}

// connected returns a usable link. If there is none, it has the server tried now and waits for that.
func (s *mcpServer) connected(ctx context.Context) (*mcpLink, error) {
	for tried := false; ; tried = true {
		s.mu.Lock()
		link, next, problem := s.link, s.nextTry, s.status.Error
		s.mu.Unlock()
		switch {
		case s.life.Err() != nil:
			return nil, errClosed
		case link != nil && (tried || link.usable.Err() == nil):
			return link, nil
		case tried:
			return nil, errors.New(problem)
		}
		nudge(s.hurry)
		select {
		case <-next:
		case <-ctx.Done():
			return nil, fmt.Errorf("it did not connect in time: %s", problem)
		}
	}
}

func nudge(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}
