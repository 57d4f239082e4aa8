package cli

import (
	"context"

	"github.com/skein/skein/client"
)

type completeCmd struct {
	Key    string `arg:"" help:"The call's idempotency key, which the tool was given."`
	Output string `arg:"" optional:"" help:"The result; - reads it from stdin."`
	Error  string `placeholder:"TEXT" help:"Say that the call failed, and why."`
}

func (c *completeCmd) Run(ctx context.Context, a *app) (err error) {
	completion := client.Completion{Key: c.Key, Error: c.Error}
	if _, err := completion.Thread(); err != nil {
		return usageError{err}
	}
	if completion.Output, err = a.text(ctx, c.Output); err != nil {
		return err
	}
	s, err := a.connect(ctx)
	if err != nil {
		return err
	}
	completed, err := s.Complete(ctx, completion)
	switch {
	case err != nil:
		return err
	case s.temporary.Load(): // nothing else would carry the thread on
		return s.awaitFromNow(ctx, completed.Thread)
	case a.JSON:
		printJSON(a.out, completed)
	default:
		a.out.printf("Thread %s has the result.", completed.Thread)
	}
	return nil
}

// awaitFromNow is await for a thread whose events so far are not to be shown.
func (s *session) awaitFromNow(ctx context.Context, id string) error {
	thread, err := s.Thread(ctx, id)
	if err != nil {
		return err
	}
	return s.await(ctx, id, thread.Seq)
}
