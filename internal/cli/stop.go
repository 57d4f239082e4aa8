package cli

import "context"

type stopCmd struct{ ThreadArg }

func (c *stopCmd) Run(ctx context.Context, a *app) error {
	s, err := c.open(ctx, a)
	if err != nil {
		return err
	}
	thread, err := s.Stop(ctx, c.ID)
	if err != nil {
		return err
	}
	a.acknowledge(thread, "Thread %s is %s.", c.ID, thread.Status)
	return nil
}
