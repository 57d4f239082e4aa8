package actions

import (
	"context"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// prepareWait is how long threads wait for a slow MCP server before they go on without its tools.
const prepareWait = 30 * time.Second

// serverSet is a catalog's MCP servers.
type serverSet struct {
	all      []*mcpServer
	life     context.Context
	end      context.CancelFunc
	start    sync.Once
	running  sync.WaitGroup
	deadline time.Time
	prepared atomic.Bool
}

// ServerStatus is how one MCP server stands.
type ServerStatus struct {
	Name string
	// Tools is how many are offered. Those last known stay offered while the server is down.
	Tools int
	// Error is why the server is down, or "".
	Error string
	// Skipped says, for each tool that is not offered, why.
	Skipped []string
}

func (s *serverSet) init(c *Catalog) {
	s.life, s.end = context.WithCancel(context.Background())
	for _, config := range c.config.MCP {
		s.all = append(s.all, newMCPServer(s.life, c, config))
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
			s.running.Go(server.run)
		}
	})
	late := time.NewTimer(time.Until(s.deadline))
	defer late.Stop()
	defer func() { s.prepared.CompareAndSwap(false, ctx.Err() == nil) }()
	for _, server := range s.all {
		select {
		case <-server.firstTry:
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

// Close cuts off the calls to MCP servers, and returns once their processes have ended.
func (c *Catalog) Close() {
	c.servers.start.Do(func() {}) // from here on Prepare starts nothing
	c.servers.end()
	c.servers.running.Wait()
}

// mcpSecrets returns the credentials that the servers are given.
func mcpSecrets(servers []MCP) []string {
	var secrets []string
	for _, server := range servers {
		for _, name := range append([]string{server.BearerTokenEnv}, server.SecretEnv...) {
			secrets = append(secrets, os.Getenv(name))
		}
		for _, values := range []map[string]string{server.Env, server.Headers} {
			for name, value := range values {
				if namesSecret(name) {
					secrets = append(secrets, strings.TrimPrefix(value, "Bearer "))
				}
			}
		}
	}
	return secrets
}

func namesSecret(name string) bool {
	return slices.ContainsFunc([]string{"key", "token", "secret", "password", "authorization", "cookie"}, func(ending string) bool {
		return strings.HasSuffix(strings.ToLower(name), ending)
	})
}
