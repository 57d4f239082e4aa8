package cli

import "context"

type runCmd struct{ GoalFlags }

func (c *runCmd) Run(ctx context.Context, a *app) error {
	s, thread, err := c.submit(ctx, a)
	if err != nil {
		return err
	}
	return s.await(ctx, thread.ID, 0)
}
