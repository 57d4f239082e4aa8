package cli

import "context"

type improveCmd struct {
	ID     string `arg:"" optional:"" help:"The thread."`
	Trial  bool   `help:"Score your model instead: run the mission on five planted bugs, in a scratch folder. It costs tokens."`
	DryRun bool   `help:"With --trial, only say the most that it can cost."`
}

func (c *improveCmd) Run(ctx context.Context, a *app) error {
	switch {
	case c.Trial && (c.ID != "" || a.given("context")):
		return usagef("--trial plants its own failures on a node of its own, so it takes no thread and no --context")
	case c.Trial:
		return c.trial(ctx, a)
	case c.DryRun:
		return usagef("--dry-run is for --trial")
	case c.ID == "":
		return usagef("name a thread that has failed, or use --trial; `skein threads --status failed` lists them")
	}
	s, err := ThreadArg{c.ID}.open(ctx, a)
	if err != nil {
		return err
	}
	mission, err := s.Improve(ctx, c.ID)
	if err != nil {
		return err
	}
	return s.await(ctx, mission.ID, 0)
}
