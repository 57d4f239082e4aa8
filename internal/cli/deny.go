package cli

import (
	"context"

	"github.com/skein/skein/client"
)

type denyCmd struct{ DecisionFlags }

func (c *denyCmd) Run(ctx context.Context, a *app) error {
	return c.decide(ctx, a, client.Decision{Approve: new(false)}, "Denied")
}
