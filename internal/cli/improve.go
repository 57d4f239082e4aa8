package cli

import (
	"context"

	"github.com/skein/skein/protocol"
)

type improveCmd struct {
	IDs    []string `arg:"" optional:"" name:"id" help:"Up to five threads that failed or scored low."`
	Trial  bool     `help:"Score your model instead: run the mission on ten planted problems, in a scratch folder. It costs tokens."`
	DryRun bool     `help:"With --trial, only say the most that it can cost."`
}

func (c *improveCmd) Run(ctx context.Context, a *app) error {
	switch {
	case c.Trial && (len(c.IDs) > 0 || a.given("context")):
		return usagef("--trial plants its own failures on a node of its own, so it takes no thread and no --context")
	case c.Trial:
		return c.trial(ctx, a)
	case c.DryRun:
		return usagef("--dry-run is for --trial")
	case len(c.IDs) == 0:
		return usagef("name a thread that has failed or scored low, or use --trial; `skein threads --status failed` and `skein threads --score-below 0.5` list them")
	}
	if err := (protocol.Improve{ID: c.IDs[0], More: c.IDs[1:]}).Validate(); err != nil {
		return usageError{err}
	}
	s, err := a.connect(ctx)
	if err != nil {
		return err
	}
	mission, err := s.Improve(ctx, c.IDs[0], c.IDs[1:]...)
	if err != nil {
		return err
	}
	return s.await(ctx, mission.ID, 0)
}
