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
	redactor  *liveRedactor
	servers   serverSet
	skills    SkillStatus
	outputs   *semaphore.Weighted // the budget for large outputs, in bytes
	// writing keeps two threads' edits of one file from losing either.
	writing *sync.Mutex
	// inUse is held for reading by each call to an MCP server. Once Retire has locked it, calls go to the successor.
	inUse     sync.RWMutex
	successor atomic.Pointer[func() *Catalog]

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
	conditions   []*conditionalRule
	// warnings name the rules that read an argument which the action does not have.
	warnings []string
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
	previous := config.Previous
	if config.Previous = nil; previous == nil {
		previous = &Catalog{outputs: semaphore.NewWeighted(outputBudget), writing: &sync.Mutex{}}
	}
	// A secret that the configuration no longer names may still be in a file, or in a server's memory.
	config.Secrets = slices.Compact(slices.Sorted(slices.Values(slices.Concat(config.allSecrets(), previous.config.Secrets))))
	c := &Catalog{
		config:   config,
		redactor: &liveRedactor{fixed: config.Secrets},
		outputs:  previous.outputs,
		writing:  previous.writing,
		added:    map[actionKey]*entry{},
		tools:    map[string][]*entry{},
	}
	for _, path := range append([]string{config.DataDir}, config.Hidden...) {
		if path != "" {
			c.hidden = append(c.hidden, c.absolute(path))
		}
	}
	c.sensitive = workspace.Sensitive{Globs: config.SensitiveFiles, Except: config.OrdinaryFiles, Links: &workspace.LinkIndex{}}
	if config.ConfigFile != "" {
		c.sensitive.Files = []string{c.absolute(config.ConfigFile)}
	}
	for _, server := range config.MCP {
		if server.ImportedFrom != "" {
			c.sensitive.Files = append(c.sensitive.Files, server.ImportedFrom)
		}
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
	c.servers.init(c, previous)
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
	return append(definitions, c.skillActions()...)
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
	c.logWarnings(e)
	c.snapshot.Store(nil)
	return nil
}

// setTools replaces the tools of one MCP server. They may have been made under another catalog's rules.
func (c *Catalog) setTools(server string, listed []*entry) {
	tools := make([]*entry, len(listed))
	for i, e := range listed {
		tools[i] = c.withRules(*e)
		c.logWarnings(tools[i])
	}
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
	return c.withRules(entry{Definition: d, ownName: ownName, schema: compiled}), nil
}

// withRules returns the entry under this catalog's rules, in place of any that it had.
func (c *Catalog) withRules(e entry) *entry {
	e.rules, e.conditions, e.warnings = policy.Terms{}, nil, nil
	for pattern, rule := range c.config.Rules {
		if protocol.Matches(e.Name, pattern) || protocol.Matches(e.ownName, pattern) {
			e.addRule(pattern, rule)
		}
	}
	return &e
}

func (c *Catalog) absolute(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(c.config.Dir, path)
}
