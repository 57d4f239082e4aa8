package cli

import (
	"context"

	"github.com/skein/skein/protocol"
)

type revokeCmd struct {
	ThreadArg
	Glob string `arg:"" help:"An action's name, or a glob such as 'shop__*'."`
}

func (c *revokeCmd) Run(ctx context.Context, a *app) error {
	if err := protocol.CheckPattern(c.Glob); err != nil {
		return usageError{err}
	}
	s, err := c.open(ctx, a)
	if err != nil {
		return err
	}
	thread, err := s.Revoke(ctx, c.ID, c.Glob)
	if err != nil {
		return err
	}
	a.acknowledge(thread, "Thread %s may no longer call %s.", c.ID, c.Glob)
	return nil
}
