package actions

import (
	"context"
	"reflect"
	"slices"
	"sync"

	"github.com/skein/skein/internal/retry"
)

// sharing lets the catalogs before and after a reload use one MCP server. The server ends when the last has left.
type sharing struct {
	start   sync.Once
	running sync.WaitGroup
	end     context.CancelFunc

	usersMu sync.Mutex
	users   []*Catalog
	tools   []*entry
}

// unchangedServer returns the server of c that next would start in just the same way, or nil.
func (c *Catalog) unchangedServer(next *Catalog, config MCP) *mcpServer {
	sameEnvironment := c.config.Dir == next.config.Dir && slices.Equal(c.config.PassEnv, next.config.PassEnv)
	for _, server := range c.servers.all {
		if reflect.DeepEqual(server.config, config) && (sameEnvironment || config.URL != "") {
			retry.Wake(server.retryNow) // if it is down, whoever reloads may have just fixed it
			return server
		}
	}
	return nil
}

func (s *mcpServer) join(c *Catalog) {
	s.usersMu.Lock()
	defer s.usersMu.Unlock()
	s.users = append(s.users, c)
	c.setTools(s.config.Name, s.tools)
}

// leave returns once the server's process has ended, if no other catalog has it.
func (s *mcpServer) leave(c *Catalog) {
	s.usersMu.Lock()
	s.users = slices.DeleteFunc(s.users, func(user *Catalog) bool { return user == c })
	unused := len(s.users) == 0
	s.usersMu.Unlock()
	if unused {
		s.end()
		s.running.Wait()
	}
}

// publish puts the server's tools in every catalog that has it.
func (s *mcpServer) publish(tools []*entry) {
	s.usersMu.Lock()
	defer s.usersMu.Unlock()
	s.tools = tools
	for _, c := range s.users {
		c.setTools(s.config.Name, tools)
	}
}

// Retire closes a catalog that a reload has replaced, once its calls to MCP
// servers have finished. Later ones go to the catalog that current returns.
func (c *Catalog) Retire(current func() *Catalog) {
	c.successor.Store(&current)
	c.servers.prepared.Store(true) // nobody will prepare it now, so no thread may wait for that
	c.inUse.Lock()                 // for good
	c.Close()
}
