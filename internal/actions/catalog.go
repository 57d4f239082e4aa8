package actions

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/actions/redact"
	"github.com/skein/skein/internal/actions/workspace"
	"github.com/skein/skein/internal/kernel/policy"
	"github.com/skein/skein/internal/schema"
	"github.com/skein/skein/protocol"
)

const (
	defaultTimeout = 5 * time.Minute
	anyObject      = `{"type":"object"}`
)

// Catalog is a node's actions. It is safe for concurrent use.
type Catalog struct {
	config    Config
	hidden    []string // absolute
	sensitive workspace.Sensitive
	redactor  *redact.Redactor
	servers   serverSet
	outputs   *semaphore.Weighted // the budget for large outputs, in bytes
	// writing keeps two threads' edits of one file from losing either.
	writing sync.Mutex

	mu    sync.Mutex
	added map[actionKey]*entry
	tools map[string][]*entry // by MCP server
	hooks []hook
	// snapshot is nil from a change until it is next needed, so that adding many actions builds one.
	snapshot atomic.Pointer[snapshot]
}

// actionKey has no set for a public action.
type actionKey struct{ set, name string }

// entry is a definition that has been checked. Its Parameters are in the form that providers accept.
type entry struct {
	Definition
	// ownName differs from Name for an MCP tool that had to be renamed. Rules match either.
	ownName string
	// server is set for an MCP tool, with the instructions that it gave for all of its tools.
	server       *mcpServer
	instructions string
	schema       *schema.Schema
	rules        policy.Terms
}

// New checks the configuration and returns its actions. It starts nothing.
func New(config Config) (*Catalog, error) {
	var err error
	if config.Dir, err = filepath.Abs(config.Dir); err != nil {
		return nil, err
	}
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	if err := config.validate(); err != nil {
		return nil, err
	}
	c := &Catalog{
		config:   config,
		redactor: redact.New(config.allSecrets()),
		outputs:  semaphore.NewWeighted(outputBudget),
		added:    map[actionKey]*entry{},
		tools:    map[string][]*entry{},
	}
	for _, path := range append([]string{config.DataDir}, config.Hidden...) {
		if path != "" {
			c.hidden = append(c.hidden, c.absolute(path))
		}
	}
	c.sensitive = workspace.Sensitive{Globs: config.SensitiveFiles, Except: config.OrdinaryFiles}
	if config.ConfigFile != "" {
		c.sensitive.Files = []string{c.absolute(config.ConfigFile)}
	}
	if err := c.sensitive.Validate(); err != nil {
		return nil, err
	}
	for _, definition := range c.configured() {
		if err := c.Add(definition); err != nil {
			return nil, err
		}
	}
	for _, h := range config.Hooks {
		c.hooks = append(c.hooks, c.remoteHook(h))
	}
	c.servers.init(c)
	return c, nil
}

func (c Config) validate() error {
	problems := []error{c.Fetch.Validate(), checkPatterns(c.PassEnv)}
	for i, server := range c.MCP {
		problems = append(problems, server.Validate())
		if slices.ContainsFunc(c.MCP[:i], func(other MCP) bool { return other.Name == server.Name }) {
			problems = append(problems, fmt.Errorf("mcp %q: two servers have this name; rename one", server.Name))
		}
	}
	for _, service := range c.Services {
		problems = append(problems, service.Validate())
	}
	for _, h := range c.Hooks {
		problems = append(problems, h.Validate())
	}
	for pattern, rule := range c.Rules {
		if err := errors.Join(protocol.CheckPattern(pattern), rule.Validate()); err != nil {
			problems = append(problems, fmt.Errorf("actions.%q: %w", pattern, err))
		}
	}
	return errors.Join(problems...)
}

// configured returns the built-in actions and the services.
func (c *Catalog) configured() []Definition {
	definitions := []Definition{c.readOutputAction(), c.toolSearchAction(), c.fetchAction()}
	if c.config.Files {
		definitions = append(append(definitions, c.fileActions()...), c.shellAction())
	}
	for _, service := range c.config.Services {
		definitions = append(definitions, c.serviceAction(service))
	}
	return definitions
}

// Add adds an action. It takes the place of an MCP tool of the same name.
func (c *Catalog) Add(definition Definition) error {
	e, err := c.newEntry(definition, definition.Name)
	if err != nil {
		return fmt.Errorf("action %q: %w", definition.Name, err)
	}
	key := actionKey{e.Private, e.Name}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.added[key] != nil {
		return fmt.Errorf("action %q: another action has this name; rename one", e.Name)
	}
	c.added[key] = e
	c.snapshot.Store(nil)
	return nil
}

// setTools replaces the tools of one MCP server.
func (c *Catalog) setTools(server string, tools []*entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tools[server] = tools
	c.snapshot.Store(nil)
}

func (c *Catalog) newEntry(d Definition, ownName string) (*entry, error) {
	if d.Run == nil {
		return nil, errors.New("it has no function to run")
	}
	if err := errors.Join(checkName(d.Name), Rule{Permission: d.Permission, Effect: d.Effect}.Validate()); err != nil {
		return nil, err
	}
	d.Effect, d.Parameters = cmp.Or(d.Effect, host.EffectWrite), cmp.Or(d.Parameters, anyObject)
	compiled, upgraded, err := schema.CompileUpgraded(d.Parameters)
	if err == nil {
		d.Parameters, err = plainObject(upgraded)
	}
	if err != nil {
		return nil, fmt.Errorf("parameters: %w", err)
	}
	e := &entry{Definition: d, ownName: ownName, schema: compiled}
	for pattern, rule := range c.config.Rules {
		if protocol.Matches(d.Name, pattern) || protocol.Matches(ownName, pattern) {
			e.rules = e.rules.And(policy.Terms{
				Permission:      rule.Permission,
				Effect:          rule.Effect,
				Timeout:         time.Duration(rule.Timeout),
				ApprovalTimeout: time.Duration(rule.ApprovalTimeout),
			})
		}
	}
	return e, nil
}

func (c *Catalog) absolute(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(c.config.Dir, path)
}
