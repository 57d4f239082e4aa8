package cli

import (
	"context"

	"github.com/skein/skein/client"
)

type approvalsCmd struct {
	Agent string `placeholder:"NAME" help:"Only this agent's."`
	Label labels `placeholder:"KEY=VALUE" help:"Only those of threads with this label; repeatable."`
	Limit int    `placeholder:"N" help:"List at most so many; by default, all."`
	Full  bool   `help:"Print whole arguments and previews."`
}

func (c *approvalsCmd) Run(ctx context.Context, a *app) error {
	s, filter, err := FilterFlags{Agent: c.Agent, Label: c.Label}.open(ctx, a, c.Limit)
	if err != nil {
		return err
	}
	list := listing[client.Approval]{
		header: []string{"APPROVAL", "ACTION", "ARGUMENTS"},
		row: func(approval client.Approval) []span {
			return cells(approval.ID, approval.Action, string(approval.Arguments))
		},
		none: "No call waits for approval.",
	}
	if c.Full {
		list.item = func(approval client.Approval) { printApproval(a.out, approval, true) }
	}
	return list.print(a, s.Approvals(ctx, filter))
}
