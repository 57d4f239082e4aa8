package skein

import (
	"log/slog"
)

// Option adds to a node what a file cannot hold.
type Option func(*options)

type options struct {
	logger    *slog.Logger
	temporary bool
	actions   []Action
	hooks     []Hook
	load      func() (Config, error)
	standBy   func()
}

// WithLogger sends the node's log to logger. The default is slog.Default.
func WithLogger(logger *slog.Logger) Option { return func(o *options) { o.logger = logger } }

// WithActions offers Go functions to the model. Rules in Config.Actions apply to them as to any action.
func WithActions(list ...Action) Option {
	return func(o *options) { o.actions = append(o.actions, list...) }
}

// WithHooks has each hook see calls before and after they run, after those in Config.Hooks.
func WithHooks(list ...Hook) Option {
	return func(o *options) { o.hooks = append(o.hooks, list...) }
}

// WithReload lets the node be reloaded, by Node.Reload or `skein reload`. Each time, load must return
// the whole configuration, with whatever the program adds to the file's.
func WithReload(load func() (Config, error)) Option { return func(o *options) { o.load = load } }

// WithStandby has Start call ready if it must wait for a cluster's nodes of an older release to stop. The next of them may then be stopped.
func WithStandby(ready func()) Option { return func(o *options) { o.standBy = ready } }

// Temporary makes a node for the length of one command. It listens on a free
// port, serves no console, takes nothing from skein.goals, runs no schedule, and advances
// only the threads that are waited for or signalled, and their children.
func Temporary() Option { return func(o *options) { o.temporary = true } }
