package setup

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/actions"
	"github.com/skein/skein/internal/config"
	"github.com/skein/skein/internal/scoring"
)

// Sources is what goes into a catalog besides the configuration. It stays the same across reloads.
type Sources struct {
	Conn *nats.Conn
	// ReconnectedBy is when services should have found the node again after its start.
	ReconnectedBy time.Time
	// Served reports whether a service may be listening on a subject.
	Served   func(subject string) bool
	ReadBlob func(ctx context.Context, thread, hash string) ([]byte, error)
	// Secrets returns the node's own passwords and keys, which no action's output may show.
	Secrets func() []string
	Actions []actions.Definition
	Hooks   []actions.Hook
}

// OpenActions gives the first Setup its catalog.
func (l *Live) OpenActions(sources Sources) error {
	l.sources = sources
	return l.buildCatalog(l.Current(), nil)
}

// CloseActions undoes OpenActions, and waits for the calls of replaced catalogs.
func (l *Live) CloseActions() {
	l.Catalog().Close()
	l.retiring.Wait()
}

// AddActions adds built-in actions while the node starts. Each reload adds them again.
func (l *Live) AddActions(definitions ...actions.Definition) (err error) {
	l.sources.Actions = append(l.sources.Actions, definitions...)
	for _, definition := range definitions {
		err = errors.Join(err, l.Catalog().Add(definition))
	}
	return err
}

// Scorers returns the scorers in service.
func (l *Live) Scorers() scoring.Scorers {
	s := l.Current()
	return scoring.Scorers{Configs: s.Config.Scorers(), Models: s.Models, Conn: l.sources.Conn, ReadBlob: l.sources.ReadBlob, ReconnectedBy: l.sources.ReconnectedBy}
}

// buildCatalog gives a Setup its actions. It starts nothing.
func (l *Live) buildCatalog(s *Setup, previous *actions.Catalog) error {
	secrets := slices.Concat(s.Models.Secrets(), s.Config.Secrets(), l.sources.Secrets())
	secrets = slices.DeleteFunc(secrets, func(secret string) bool { return secret == "" })
	c := s.Config
	catalog, err := actions.New(actions.Config{
		Dir: c.Dir, DataDir: c.Data, Files: c.HasWorkspace(), Hidden: c.SecretFiles(),
		ConfigFile: c.File, SensitiveFiles: c.SensitiveFiles, OrdinaryFiles: c.OrdinaryFiles, PassEnv: c.PassEnv,
		MCP: c.MCP, Skills: c.Skills, Services: c.Services, Rules: c.Actions, Hooks: c.Hooks, Fetch: c.Fetch,
		Secrets: secrets, Conn: l.sources.Conn, ReconnectedBy: l.sources.ReconnectedBy, Served: l.sources.Served, ReadBlob: l.sources.ReadBlob, Logger: l.logger,
		Previous: previous,
	})
	if err != nil {
		return config.Invalid(err)
	}
	for name, output := range s.Models.ScriptActions() {
		err = errors.Join(err, catalog.Add(actions.Definition{
			Action: host.Action{Name: name, Description: "An action of the script.", Effect: host.EffectRead},
			Run: func(context.Context, actions.Invocation) (actions.Output, error) {
				return actions.Output{Text: output}, nil
			},
		}))
	}
	for _, definition := range l.sources.Actions {
		err = errors.Join(err, catalog.Add(definition))
	}
	err = errors.Join(err, catalog.AddWaits())
	for _, hook := range l.sources.Hooks {
		catalog.AddHook(hook)
	}
	if err != nil {
		catalog.Close()
		return config.Invalid(err)
	}
	s.Catalog = catalog
	return nil
}
