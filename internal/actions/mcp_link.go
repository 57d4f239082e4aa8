package actions

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/skein/skein/protocol"
)

// maxMCPMessageBytes has room for the longest output with its escapes, or sent both as text and as structured content.
const maxMCPMessageBytes = 2 * protocol.MaxOutputBytes

// mcpLink is one session with an MCP server.
type mcpLink struct {
	session *mcp.ClientSession
	// usable ends, by drop, when no new call should be sent.
	usable context.Context
	drop   context.CancelCauseFunc
	// process is nil for a server behind a URL.
	process *mcpProcess
}

func dialMCP(ctx context.Context, client *mcp.Client, config MCP, dir string) (*mcpLink, error) {
	link := &mcpLink{}
	var transport mcp.Transport
	var err error
	if config.URL != "" {
		transport, err = httpTransport(config)
	} else {
		link.process, err = startMCPProcess(config, dir)
		transport = link.process
	}
	if err != nil {
		return nil, err
	}
	if link.process != nil {
		// A process that reads nothing can block a write, which no context ends.
		defer context.AfterFunc(ctx, link.process.stop)()
	}
	if link.session, err = client.Connect(ctx, transport, nil); err != nil {
		link.close()
		return nil, link.explain(err)
	}
	link.usable, link.drop = context.WithCancelCause(context.Background())
	go func() { link.drop(errors.Join(errors.New("the connection ended"), link.session.Wait())) }()
	return link, nil
}

// close lets the calls in flight to a URL finish. A link to a process is dropped only when they cannot.
func (l *mcpLink) close() {
	if l.process != nil {
		l.process.stop()
	}
	if l.session != nil {
		_ = l.session.Close() // why the link ended has been reported
	}
}

// explain ends the link's process, if it has one, and adds what that says of the cause.
func (l *mcpLink) explain(err error) error {
	if l.process == nil {
		return err
	}
	l.process.stop()
	return fmt.Errorf("%w (%s)", err, l.process.obituary())
}

func secretVariable(name string) (string, error) {
	value := os.Getenv(name)
	if value == "" {
		return "", fmt.Errorf("the variable %s is not set; set it in the node's environment", name)
	}
	return value, nil
}
