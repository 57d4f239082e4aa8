package cli

import (
	"context"
	"io"

	"github.com/skein/skein/internal/replay"
)

type exportCmd struct {
	ThreadArg
}

func (c *exportCmd) Run(ctx context.Context, a *app) error {
	s, err := c.open(ctx, a)
	if err != nil {
		return err
	}
	var out io.Writer = a.out.file
	if a.out.terminal {
		out = a.out
	}
	return replay.Export(ctx, out, nodeArchive{s.Client}, c.ID)
}
