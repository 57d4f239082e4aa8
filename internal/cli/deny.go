package cli

import "context"

type denyCmd struct{ DecisionFlags }

func (c *denyCmd) Run(ctx context.Context, a *app) error { return c.decide(ctx, a, false, "Denied") }
