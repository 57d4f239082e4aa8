package cli

import (
	"cmp"
	"context"
	"errors"

	"github.com/skein/skein/client"
)

// DecisionFlags are those of approve and deny.
type DecisionFlags struct {
	Approval string `arg:"" help:"The approval's id, as the approvals command lists it."`
	By       string `placeholder:"NAME" help:"Who decides, for the log; by default, your user name."`
	Reason   string `placeholder:"TEXT" help:"Why, for the log. The model is told why a call was denied."`
}

type approveCmd struct{ DecisionFlags }

func (c *approveCmd) Run(ctx context.Context, a *app) error {
	return c.decide(ctx, a, true, "Approved")
}

func (f DecisionFlags) decide(ctx context.Context, a *app, approve bool, done string) error {
	s, err := a.connect(ctx)
	if err != nil {
		return err
	}
	thread, err := s.Decide(ctx, client.Decision{ID: f.Approval, Approve: &approve, By: cmp.Or(f.By, userName()), Reason: f.Reason})
	if err != nil {
		return err
	}
	if !s.temporary.Load() {
		a.acknowledge(thread, "%s %s.", done, f.Approval)
		return nil
	}
	// With a temporary node, nothing else would run the thread or the parents that wait for it.
	a.log.printf("%s %s.", done, f.Approval)
	for thread.Parent != "" {
		if thread, err = s.Thread(ctx, thread.Parent); err != nil {
			return err
		}
	}
	err = s.awaitAfter(ctx, thread.ID, thread.Seq, f.Approval)
	if errors.As(err, new(status)) {
		return nil // the decision is stored, so the exit status is 0 whether or not a node runs
	}
	return err
}
