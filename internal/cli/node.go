package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/skein/skein"
	"github.com/skein/skein/internal/console"
	"github.com/skein/skein/internal/retry"
	"github.com/skein/skein/natsconf"
)

// loggedLinkTime is how long the console's link works if it goes to a log.
const loggedLinkTime = 10 * time.Minute

type nodeCmd struct {
	LogLevel slog.Level `default:"info" env:"SKEIN_LOG_LEVEL" help:"Log from this level up: debug, info, warn or error."`
}

func (c *nodeCmd) Run(ctx context.Context, a *app) error {
	if a.given("context") {
		return usagef("a node serves a data folder, so it takes no --context; to use your own NATS, set [nats] in skein.toml")
	}
	hangUps := a.catchHangUps()
	config, err := a.config()
	if err != nil {
		return err
	}
	options := &slog.HandlerOptions{Level: c.LogLevel}
	logger := slog.New(slog.NewTextHandler(a.log, options))
	if a.JSON {
		logger = slog.New(slog.NewJSONHandler(jsonLines{a.log}, options))
	}
	standBy := skein.WithStandby(func() {
		if a.JSON {
			printJSON(a.log, map[string]string{"msg": "ready", "data": config.Data, "standby": "true"})
		} else {
			a.log.line(green.of("ready"), plain.of(": standing by until the last node of the older release has stopped; upgrade the next one"))
		}
	})
	node, err := a.startNode(ctx, config, skein.WithLogger(logger), skein.WithReload(a.config), standBy)
	if err != nil {
		if ctx.Err() != nil {
			return nil // it was interrupted while starting
		}
		return err
	}
	go reloadOn(ctx, hangUps, node)
	url, link := node.Context(natsconf.Client).URL, node.ConsoleURL()
	// People who are not admins may read a log, so a link in one expires soon.
	if link != "" && !a.log.terminal {
		admin, err := console.ReadAdmin(config.Data)
		if err != nil {
			return errors.Join(err, node.Stop(a.hurry))
		}
		link = admin.Link(admin.Address, loggedLinkTime)
	}
	if a.JSON {
		printJSON(a.log, map[string]string{"msg": "ready", "nats": url, "data": config.Data, "console": link})
	} else {
		a.log.line(green.of("ready"), plain.of(": "+dotted(suffix("NATS at ", url), "data in "+config.Data, suffix("console at ", link))))
	}
	select {
	case <-ctx.Done():
		logger.Info("draining: the node stops once its actions in flight have finished")
		defer a.explainStop(ctx)()
		return node.Stop(a.hurry)
	case <-node.Done():
		return node.Err()
	}
}

// startNode waits for a temporary node to stop, but fails if another `skein node` has the folder.
func (a *app) startNode(ctx context.Context, config skein.Config, options ...skein.Option) (*skein.Node, error) {
	explain := sync.OnceFunc(func() {
		a.log.note("Waiting for the command that is using %s to end.%s", config.Data, ifSuspended(config.Data))
	})
	for {
		node, err := skein.Start(ctx, config, options...)
		if !errors.Is(err, skein.ErrLocked) {
			return node, err
		}
		if !errors.Is(err, skein.ErrLockedTemporarily) {
			return nil, fmt.Errorf("another node is running on %s; stop it, or choose another folder with --data", config.Data)
		}
		explain()
		if err := retry.Sleep(ctx, 10*time.Millisecond); err != nil {
			return nil, err
		}
	}
}

// jsonLines takes a logger's lines of JSON, and keeps them JSON.
type jsonLines struct{ screen *screen }

func (j jsonLines) Write(p []byte) (int, error) {
	j.screen.write(printableJSON(p), 0)
	return len(p), nil
}
