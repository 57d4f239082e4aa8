package cli

import "context"

type improveCmd struct{ ThreadArg }

func (c *improveCmd) Run(ctx context.Context, a *app) error {
	s, err := c.open(ctx, a)
	if err != nil {
		return err
	}
	mission, err := s.Improve(ctx, c.ID)
	if err != nil {
		return err
	}
	return s.await(ctx, mission.ID, 0)
}
