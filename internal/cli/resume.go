package cli

import (
	"context"
	"errors"

	"github.com/skein/skein/client"
)

type resumeCmd struct{ ThreadArg }

func (c *resumeCmd) Run(ctx context.Context, a *app) error {
	s, err := c.open(ctx, a)
	if err != nil {
		return err
	}
	before, err := s.Thread(ctx, c.ID)
	if err != nil {
		return err
	}
	if before.Status.Final() {
		return a.report(before)
	}
	// A conflict means that there is nothing to resume. Waiting then reports the thread's status.
	if _, err := s.Resume(ctx, c.ID); err != nil && !errors.Is(err, client.ErrConflict) {
		return err
	}
	if before.Status == client.StatusCreated {
		return s.await(ctx, c.ID, 0)
	}
	return s.await(ctx, c.ID, before.Seq)
}
