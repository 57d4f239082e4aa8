package cli

import "context"

type suspendCmd struct{ ThreadArg }

func (c *suspendCmd) Run(ctx context.Context, a *app) error {
	s, err := c.open(ctx, a)
	if err != nil {
		return err
	}
	thread, err := s.Suspend(ctx, c.ID)
	if err == nil && !thread.Settled() && s.hosts() {
		thread, err = s.Wait(ctx, c.ID)
	}
	switch {
	case err != nil:
		return err
	case thread.Settled():
		a.acknowledge(thread, "Thread %s is %s.", c.ID, thread.Status)
	default:
		a.acknowledge(thread, "Thread %s will be suspended once its calls in flight have finished.", c.ID)
	}
	return nil
}
