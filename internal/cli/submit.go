package cli

import "context"

type submitCmd struct{ GoalFlags }

func (c *submitCmd) Run(ctx context.Context, a *app) error {
	s, thread, err := c.submit(ctx, a)
	if err != nil {
		return err
	}
	a.acknowledge(thread, "%s", thread.ID)
	if s.temporary.Load() && !thread.Settled() {
		a.log.printf("No node is running, so the thread is only saved. To run it, or to run every thread:\n  %s\n  %s",
			a.suggest("resume", thread.ID), a.suggest("node"))
	}
	return nil
}
