package skein

import (
	"context"
	"fmt"

	"github.com/skein/skein/internal/config"
	"github.com/skein/skein/protocol"
)

// WithReload lets the node be reloaded, by Node.Reload or `skein reload`. Each time, load must return
// the whole configuration, with whatever the program adds to the file's.
func WithReload(load func() (Config, error)) Option { return func(o *options) { o.load = load } }

// Reload applies the configuration that WithReload's function returns now, on this node alone, and logs the outcome.
// Service does not pause, and calls in flight finish. After an error nothing has changed.
func (n *Node) Reload(ctx context.Context) (protocol.NodeReload, error) {
	n.reloading.Lock()
	defer n.reloading.Unlock()
	reloaded, err := n.reload(ctx)
	if err != nil {
		n.logger.Error("cannot reload; the configuration is unchanged", "error", err)
		return reloaded, err
	}
	n.logger.Info("reloaded the configuration", "changed", reloaded.Changed, "config", reloaded.Config)
	if len(reloaded.NeedsRestart) > 0 {
		n.logger.Warn("some changes need a restart", "keys", reloaded.NeedsRestart)
	}
	for _, warning := range reloaded.Warnings {
		n.logger.Warn(warning)
	}
	return reloaded, nil
}

func (n *Node) reload(ctx context.Context) (reloaded protocol.NodeReload, err error) {
	switch {
	case n.load == nil:
		return reloaded, protocol.ErrInvalid.Errorf("this node's program does not reload its configuration; restart it, or have it use skein.WithReload")
	case n.serving == nil || n.serving.Err() != nil:
		return reloaded, protocol.ErrUnavailable.Errorf("the node is starting or stopping; ask again")
	}
	old := n.current()
	next, needsRestart, err := n.nextSetup(old)
	if err != nil {
		return reloaded, rejectedConfig{err}
	}

	// New servers list their tools before any thread sees the catalog. Until then the old one serves.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(n.serving, cancel)()
	if next.catalog.Prepare(ctx); ctx.Err() != nil {
		next.catalog.Close()
		return reloaded, context.Cause(ctx)
	}
	n.setup.Store(next)
	close(old.replaced)
	old.models.Retire(next.models)
	n.retiring.Go(func() { old.catalog.Retire(n.catalog) })

	reloaded = protocol.NodeReload{
		Config: next.digest.Hash(), Changed: config.Differences(old.digest, next.digest), NeedsRestart: needsRestart, Warnings: next.models.Warnings(),
	}
	for _, server := range next.catalog.Servers() {
		if server.Error != "" {
			reloaded.Warnings = append(reloaded.Warnings, fmt.Sprintf("the MCP server %s is down, and will be tried again: %s", server.Name, server.Error))
		}
	}
	return reloaded, nil
}

// nextSetup loads and checks the configuration, and builds its setup beside the old one.
func (n *Node) nextSetup(old *setup) (next *setup, needsRestart []string, err error) {
	c, err := n.load()
	if err != nil {
		return nil, nil, err
	}
	if c.File == "" && old.config.File != "" { // an empty configuration would lift every rule
		return nil, nil, fmt.Errorf("%s is missing; put it back", old.config.File)
	}
	if c, needsRestart, err = old.config.Reload(c); err != nil {
		return nil, nil, err
	}
	if next, err = newSetup(c, old.models.Next); err != nil {
		return nil, nil, err
	}
	return next, needsRestart, n.buildCatalog(next, old.catalog)
}

// rejectedConfig is both an ErrConfig and, for the API, an invalid request.
type rejectedConfig struct{ error }

func (e rejectedConfig) Unwrap() []error { return []error{protocol.ErrInvalid, ErrConfig, e.error} }

// allowReloads comes once the node is complete. Stop then first ends a reload that is under way.
func (n *Node) allowReloads(context.Context) error {
	n.reloading.Lock()
	defer n.reloading.Unlock()
	serving, end := context.WithCancel(context.Background())
	n.serving = serving
	n.closeOnStop(func() {
		end()
		n.reloading.Lock()
		defer n.reloading.Unlock()
	})
	return nil
}
