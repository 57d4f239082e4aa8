package setup

import (
	"context"
	"fmt"

	"github.com/skein/skein/internal/config"
	"github.com/skein/skein/protocol"
)

// Loader returns the whole configuration as it is now.
type Loader func() (config.Config, error)

// Reload puts what load returns in service, and logs the outcome. After an error nothing has changed.
func (l *Live) Reload(ctx context.Context, load Loader) (protocol.NodeReload, error) {
	l.reloading.Lock()
	defer l.reloading.Unlock()
	reloaded, err := l.reload(ctx, load)
	if err != nil {
		l.logger.Error("cannot reload; the configuration is unchanged", "error", err)
		return reloaded, err
	}
	l.logger.Info("reloaded the configuration", "changed", reloaded.Changed, "config", reloaded.Config)
	if len(reloaded.NeedsRestart) > 0 {
		l.logger.Warn("some changes need a restart", "keys", reloaded.NeedsRestart)
	}
	for _, warning := range reloaded.Warnings {
		l.logger.Warn(warning)
	}
	reloaded.Warnings = append(reloaded.Warnings, l.Catalog().RuleWarnings()...)
	return reloaded, nil
}

func (l *Live) reload(ctx context.Context, load Loader) (reloaded protocol.NodeReload, err error) {
	switch {
	case load == nil:
		return reloaded, protocol.ErrInvalid.Errorf("this node's program does not reload its configuration; restart it, or have it use skein.WithReload")
	case l.serving == nil || l.serving.Err() != nil:
		return reloaded, protocol.ErrUnavailable.Errorf("the node is starting or stopping; ask again")
	}
	old := l.Current()
	next, needsRestart, err := l.nextSetup(old, load)
	if err != nil {
		return reloaded, rejectedConfig{err}
	}

	// New servers list their tools before any thread sees the catalog. Until then the old one serves.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(l.serving, cancel)()
	if next.Catalog.Prepare(ctx); ctx.Err() != nil {
		next.Catalog.Close()
		return reloaded, context.Cause(ctx)
	}
	l.current.Store(next)
	close(old.Replaced)
	old.Models.Retire(next.Models)
	l.retiring.Go(func() { old.Catalog.Retire(l.Catalog) })

	reloaded = protocol.NodeReload{
		Config: next.Digest.Hash(), Changed: config.Differences(old.Digest, next.Digest), NeedsRestart: needsRestart, Warnings: next.warnings(),
	}
	for _, server := range next.Catalog.Servers() {
		if server.Error != "" {
			reloaded.Warnings = append(reloaded.Warnings, fmt.Sprintf("the MCP server %s is down, and will be tried again: %s", server.Name, server.Error))
		}
	}
	return reloaded, nil
}

// nextSetup loads and checks the configuration, and builds its setup beside the old one.
func (l *Live) nextSetup(old *Setup, load Loader) (next *Setup, needsRestart []string, err error) {
	c, err := load()
	if err != nil {
		return nil, nil, err
	}
	if c.File == "" && old.Config.File != "" { // an empty configuration would lift every rule
		return nil, nil, fmt.Errorf("%s is missing; put it back", old.Config.File)
	}
	if c, needsRestart, err = old.Config.Reload(c); err != nil {
		return nil, nil, err
	}
	if next, err = build(c, old.Models.Next); err != nil {
		return nil, nil, err
	}
	return next, needsRestart, l.buildCatalog(next, old.Catalog)
}

// rejectedConfig is both a configuration error and, for the API, an invalid request.
type rejectedConfig struct{ error }

func (e rejectedConfig) Unwrap() []error {
	return []error{protocol.ErrInvalid, config.ErrInvalid, e.error}
}

// AllowReloads is called once the node is complete. Calling stop cancels a reload that is under way, and waits for it.
func (l *Live) AllowReloads() (stop func()) {
	l.reloading.Lock()
	defer l.reloading.Unlock()
	serving, end := context.WithCancel(context.Background())
	l.serving = serving
	return func() {
		end()
		l.reloading.Lock()
		defer l.reloading.Unlock()
	}
}
