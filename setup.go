package skein

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/actions"
	"github.com/skein/skein/internal/config"
	"github.com/skein/skein/internal/kernel/policy"
	"github.com/skein/skein/internal/models"
	"github.com/skein/skein/natsconf"
	"github.com/skein/skein/protocol"
)

// reconnectTime is how long services get to find a node that has started. NATS clients try every two seconds.
const reconnectTime = 10 * time.Second

// setup is a configuration and all that is built from it. A reload builds another and swaps it in, so
// whatever follows a live key reads Node.current each time, or starts again when replaced is closed.
type setup struct {
	config   Config
	digest   config.Digest
	models   *models.Set
	agents   map[string]*policy.Agent
	catalog  *actions.Catalog
	replaced chan struct{}
}

func (n *Node) current() *setup                 { return n.setup.Load() }
func (n *Node) models() *models.Set             { return n.current().models }
func (n *Node) catalog() *actions.Catalog       { return n.current().catalog }
func (n *Node) agent(name string) *policy.Agent { return n.current().agents[name] }

func (n *Node) settings(goal protocol.Goal) (events.Settings, error) {
	s := n.current()
	return s.config.Settings(s.models, goal)
}

// newSetup builds all but the catalog, which needs a connection.
func newSetup(c Config, newModels func(map[string]models.Config) (*models.Set, error)) (*setup, error) {
	set, err := newModels(c.AllModels())
	if err != nil {
		return nil, startError(err)
	}
	return &setup{config: c, digest: c.Digest(), models: set, agents: c.Policies(set), replaced: make(chan struct{})}, nil
}

func (n *Node) openModels(context.Context) error {
	s, err := newSetup(n.config, models.New)
	if err != nil {
		return err
	}
	n.setup.Store(s)
	n.closeOnStop(func() { n.models().Close() })
	for _, warning := range s.models.Warnings() {
		n.logger.Warn(warning)
	}
	return nil
}

func (n *Node) openActions(context.Context) error {
	if !n.temporary { // no service knows a temporary node's port
		n.reconnectedBy = time.Now().Add(reconnectTime)
	}
	if err := n.buildCatalog(n.current(), nil); err != nil {
		return err
	}
	n.closeOnStop(func() {
		n.catalog().Close()
		n.retiring.Wait()
	})
	return nil
}

// buildCatalog gives a setup its actions. It starts nothing.
func (n *Node) buildCatalog(s *setup, previous *actions.Catalog) error {
	c := s.config
	catalog, err := actions.New(actions.Config{
		Dir: c.Dir, DataDir: c.Data, Files: c.HasWorkspace(), Hidden: c.SecretFiles(),
		ConfigFile: c.File, SensitiveFiles: c.SensitiveFiles, OrdinaryFiles: c.OrdinaryFiles, PassEnv: c.PassEnv,
		MCP: c.MCP, Skills: c.Skills, Services: c.Services, Rules: c.Actions, Hooks: c.Hooks, Fetch: c.Fetch,
		Secrets: n.secrets(s), Conn: n.conn, ReconnectedBy: n.reconnectedBy, Served: n.place.Served, ReadBlob: n.store.Blob, Logger: n.logger,
		Previous: previous,
	})
	if err != nil {
		return startError(err)
	}
	for name, output := range s.models.ScriptActions() {
		err = errors.Join(err, catalog.Add(actions.Definition{
			Action: host.Action{Name: name, Description: "An action of the script.", Effect: host.EffectRead},
			Run:    func(context.Context, Invocation) (Output, error) { return Output{Text: output}, nil },
		}))
	}
	for _, action := range n.actions {
		if action.err == nil {
			action.err = catalog.Add(action.definition)
		}
		err = errors.Join(err, action.err)
	}
	err = errors.Join(err, catalog.AddWaits())
	for _, hook := range n.hooks {
		catalog.AddHook(hook)
	}
	if err != nil {
		catalog.Close()
		return startError(err)
	}
	s.catalog = catalog
	return nil
}

// addActions adds actions of the runtime's own while the node starts. Each reload adds them again.
func (n *Node) addActions(definitions ...actions.Definition) (err error) {
	for _, definition := range definitions {
		n.actions = append(n.actions, Action{definition: definition})
		err = errors.Join(err, n.catalog().Add(definition))
	}
	return err
}

// secrets returns the values that no action's output may show.
func (n *Node) secrets(s *setup) []string {
	secrets := slices.Concat(s.models.Secrets(), s.config.Secrets(), n.console.Secrets())
	for _, role := range natsconf.Roles() {
		secrets = append(secrets, n.Context(role).Password)
	}
	return slices.DeleteFunc(secrets, func(secret string) bool { return secret == "" })
}
