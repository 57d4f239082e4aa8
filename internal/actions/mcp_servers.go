package actions

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/skein/skein/internal/retry"
)

// prepareWait is how long threads wait for a slow MCP server before they go on without its tools.
const prepareWait = 30 * time.Second

// awaitPause is how often a server is tried while an approved call waits for it.
const awaitPause = 2 * time.Second

// serverSet is a catalog's MCP servers.
type serverSet struct {
	all      []*mcpServer
	start    sync.Once
	deadline time.Time
	prepared atomic.Bool
}

// ServerStatus is the state of one MCP server.
type ServerStatus struct {
	Name string
	// Tools is how many are offered. Those last known stay offered while the server is down.
	Tools int
	// Error is why the server is down, or "".
	Error string
	// NeedsLogin is set if Error asks for a login.
	NeedsLogin bool
	// Skipped says, for each tool that is not offered, why.
	Skipped []string
}

func (s *serverSet) init(c, previous *Catalog) {
	s.prepared.Store(len(c.config.MCP) == 0)
	for _, config := range c.config.MCP {
		server := previous.unchangedServer(c, config)
		if server == nil {
			lifetime, end := context.WithCancel(context.Background())
			server = newMCPServer(lifetime, c, config)
			server.end = end
		}
		server.join(c)
		s.all = append(s.all, server)
	}
}

// Prepare starts the MCP servers, once, and waits until each has had its first
// try, ctx ends, or 30 seconds have passed since the start. After that it costs nothing.
func (c *Catalog) Prepare(ctx context.Context) {
	s := &c.servers
	if s.prepared.Load() {
		return
	}
	s.start.Do(func() {
		s.deadline = time.Now().Add(prepareWait)
		for _, server := range s.all {
			server.start.Do(func() { server.running.Go(server.run) })
		}
	})
	late := time.NewTimer(time.Until(s.deadline))
	defer late.Stop()
	defer func() { s.prepared.CompareAndSwap(false, ctx.Err() == nil) }()
	for _, server := range s.all {
		select {
		case <-server.firstAttempt:
		case <-late.C:
			return
		case <-ctx.Done():
			return
		}
	}
}

// Servers returns the MCP servers in the configuration's order. Call Prepare first.
func (c *Catalog) Servers() []ServerStatus {
	statuses := make([]ServerStatus, len(c.servers.all))
	for i, server := range c.servers.all {
		statuses[i] = server.currentStatus()
	}
	return statuses
}

// Close cuts off the calls to the MCP servers that no other catalog has, and returns once their processes have ended.
func (c *Catalog) Close() {
	c.servers.start.Do(func() {}) // from here on Prepare starts nothing
	var ending sync.WaitGroup
	for _, server := range c.servers.all {
		ending.Go(func() { server.leave(c) })
	}
	ending.Wait()
}

// serverOf returns the MCP server that an action's name belongs to, or nil.
func (c *Catalog) serverOf(action string) *mcpServer {
	for _, server := range c.servers.all {
		if strings.HasPrefix(action, server.config.Name+mcpSeparator) {
			return server
		}
	}
	return nil
}

// downServer is like serverOf, for a server that is down.
func (c *Catalog) downServer(action string) *mcpServer {
	if server := c.serverOf(action); server != nil && server.currentStatus().Error != "" {
		return server
	}
	return nil
}

// Await returns once the action's MCP server answers or its service listens, or ctx ends. It calls
// waiting if it has to wait for a server that is down. With no action it is Prepare.
func (c *Catalog) Await(ctx context.Context, action string, waiting func(why string)) {
	c.Prepare(ctx)
	for told := false; ctx.Err() == nil; told = true {
		if successor := c.successor.Load(); successor != nil {
			(*successor)().Await(ctx, action, waiting)
			return
		}
		missing := c.missingServer(ctx, action)
		if missing == "" {
			return
		}
		if !told && ctx.Err() == nil {
			waiting(action + " is approved, and waits for " + missing)
		}
		_ = retry.Sleep(ctx, awaitPause) // the loop sees that ctx has ended
	}
}

// missingServer describes the action's MCP server or service if that is down, and otherwise returns "".
func (c *Catalog) missingServer(ctx context.Context, action string) string {
	for _, service := range c.config.Services {
		if service.Name == action && service.Subject != "" && c.config.Served != nil && !c.config.Served(service.Subject) {
			return "a service to listen on " + service.Subject
		}
	}
	if server := c.serverOf(action); server != nil {
		if err := server.probe(ctx); err != nil {
			return fmt.Sprintf("the MCP server %s: %s", server.config.Name, server.describe(err))
		}
	}
	return ""
}
