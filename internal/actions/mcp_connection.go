package actions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/skein/skein/internal/secret"
	"github.com/skein/skein/protocol"
)

const (
	// maxMCPMessageBytes has room for the longest output with its escapes, or sent both as text and as structured content.
	maxMCPMessageBytes = 2 * protocol.MaxOutputBytes
	// initializeVersion is the last protocol version that opens with initialize. Later ones open with server/discover.
	initializeVersion = "2025-11-25"
	// probeTimeout limits a handshake that a server of another generation may leave unanswered.
	probeTimeout = 5 * time.Second
)

// mcpConnection is one session with an MCP server.
type mcpConnection struct {
	session *mcp.ClientSession
	// usable is cancelled, by drop, when no new call should be sent.
	usable context.Context
	drop   context.CancelCauseFunc
	// process is nil for a server behind a URL.
	process *mcpProcess
	// config has the variables as they were when the session was opened.
	config MCP
	// inUse is held for reading by each call.
	inUse sync.RWMutex
}

// handshake is one way to open a session.
type handshake struct {
	version string // empty for the latest
	sse     bool   // use the HTTP+SSE transport of 2024
	timeout time.Duration
}

// handshakes returns the ways to open a session, in the order in which to try them.
//
// Older servers may exit or hang on server/discover. A process that hangs looks
// like one that is still starting, so a process gets initialize first, which
// every server answers, if only with an error. A URL gets server/discover first
// on every other attempt.
func (s *mcpServer) handshakes() []handshake {
	initialize, sse := handshake{version: initializeVersion}, handshake{version: initializeVersion, sse: true, timeout: probeTimeout}
	switch {
	case s.config.URL == "":
		return []handshake{initialize, {}}
	case s.failedAttempts%2 == 0:
		return []handshake{{timeout: probeTimeout}, initialize, sse}
	}
	return []handshake{initialize, {}, sse}
}

// dial opens a session with the first handshake that works. If none does, it returns the first one's error.
func (s *mcpServer) dial(ctx context.Context, client *mcp.Client) (*mcpConnection, error) {
	config, err := s.config.withVariables()
	if err != nil {
		return nil, err
	}
	var first error
	for _, h := range s.handshakes() {
		conn, err := s.open(ctx, client, config, h)
		if err == nil || needsLogin(err) != nil {
			return conn, err
		}
		if first = cmp.Or(first, err); ctx.Err() != nil || config.URL == "" && !isServerError(err) {
			break
		}
	}
	return nil, first
}

func (s *mcpServer) open(ctx context.Context, client *mcp.Client, config MCP, h handshake) (_ *mcpConnection, err error) {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(h.timeout, connectTimeout))
	defer cancel()
	conn := &mcpConnection{config: config}
	var transport mcp.Transport
	if config.URL != "" {
		transport = s.httpTransport(config, h.sse)
	} else {
		if conn.process, err = s.startProcess(config); err != nil {
			return nil, err
		}
		transport = conn.process
		// A write to a process that reads nothing blocks until the process ends.
		defer context.AfterFunc(ctx, conn.process.stop)()
	}
	if conn.session, err = client.Connect(ctx, transport, &mcp.ClientSessionOptions{ProtocolVersion: h.version}); err != nil {
		conn.close()
		return nil, conn.explain(err)
	}
	conn.usable, conn.drop = context.WithCancelCause(context.Background())
	go func() { conn.drop(errors.Join(errors.New("the connection ended"), conn.session.Wait())) }()
	return conn, nil
}

var errSecretChanged = errors.New("a file in secret_file has changed")

// dropIfOutdated has a process restarted whose secret has been rotated, unless that would cut off a call.
func (c *mcpConnection) dropIfOutdated() {
	for name, file := range c.config.SecretFile {
		if value, err := (secret.Source{File: file}).Read(); err == nil && value != c.config.Env[name] && c.inUse.TryLock() {
			c.drop(errSecretChanged)
			c.inUse.Unlock()
		}
	}
}

// close stops a server's process at once. Calls in flight to a URL may still finish.
func (c *mcpConnection) close() {
	if c.process != nil {
		c.process.stop()
	}
	if c.session != nil {
		_ = c.session.Close() // the reason for closing has been reported
	}
}

// explain stops the server's process, if there is one, and adds its exit status and last output to err.
func (c *mcpConnection) explain(err error) error {
	if c.process == nil {
		return err
	}
	c.process.stop()
	return fmt.Errorf("%w (%s)", err, c.process.exitReport())
}
