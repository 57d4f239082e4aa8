package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/skein/skein"
	"github.com/skein/skein/client"
)

type reloadCmd struct{}

func (*reloadCmd) Run(ctx context.Context, a *app) error {
	s, err := a.connectToData(ctx)
	if err != nil {
		return err
	}
	if s.temporary.Load() {
		return errors.New("no node is running on " + s.config.Data + ", so there is nothing to reload; each command reads the configuration afresh")
	}
	reloaded, err := s.Reload(ctx)
	switch {
	case errors.Is(err, client.ErrInvalid):
		return usageError{err}
	case err != nil:
		return err
	case a.JSON:
		printJSON(a.out, reloaded)
		return nil
	}
	for _, node := range reloaded.Nodes {
		a.out.printf("Reloaded %s. Changed: %s.", node.Name, cmp.Or(strings.Join(node.Changed, ", "), "nothing"))
		if len(node.NeedsRestart) > 0 {
			a.out.printf("  Restart the node to apply: %s.", strings.Join(node.NeedsRestart, ", "))
		}
		for _, warning := range node.Warnings {
			a.out.printf("  Warning: %s", warning)
		}
	}
	return nil
}

// catchHangUps takes SIGHUP away from the signals that end a command.
func (a *app) catchHangUps() <-chan os.Signal {
	hangUps := make(chan os.Signal, 1)
	a.reloadsOnHangUp.Store(true)
	signal.Notify(hangUps, syscall.SIGHUP)
	return hangUps
}

// reloadOn reloads a node at each signal, until ctx ends.
func reloadOn(ctx context.Context, signals <-chan os.Signal, node *skein.Node) {
	for {
		select {
		case <-signals:
			_, _ = node.Reload(ctx) // the node logs the outcome
		case <-ctx.Done():
			return
		}
	}
}
