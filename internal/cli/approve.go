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
	Reason   string `placeholder:"TEXT" help:"Why, for the log. The model is told why a call was denied or edited."`
}

type approveCmd struct {
	DecisionFlags
	Arguments *string `placeholder:"JSON" help:"Run the call with these arguments, in place of all of its own; - reads them from stdin."`
	Always    bool    `help:"Also approve similar calls for the rest of the thread; approvals --full says which."`
}

func (c *approveCmd) Run(ctx context.Context, a *app) error {
	decision := client.Decision{Approve: new(true), Always: c.Always}
	if c.Arguments != nil {
		text, err := a.text(ctx, *c.Arguments)
		if err != nil {
			return err
		}
		if decision.Arguments = []byte(text); !decision.Edits() {
			return usageError{errors.New(`--arguments is empty; give a JSON object, such as '{"cents": 500}'`)}
		}
	}
	return c.decide(ctx, a, decision, "Approved")
}

func (f DecisionFlags) decide(ctx context.Context, a *app, decision client.Decision, done string) error {
	decision.ID, decision.By, decision.Reason = f.Approval, cmp.Or(f.By, userName()), f.Reason
	if err := decision.Validate(); errors.Is(err, client.ErrInvalid) {
		return usageError{err}
	}
	s, err := a.connect(ctx)
	if err != nil {
		return err
	}
	thread, err := s.Decide(ctx, decision)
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
