package cli

import (
	"context"

	"github.com/skein/skein/client"
	"github.com/skein/skein/protocol"
)

type forkCmd struct {
	ThreadArg
	At      int     `required:"" placeholder:"SEQ" help:"The last event to keep, as show numbers them."`
	NewID   string  `name:"id" placeholder:"NEW" help:"The new thread's id."`
	Version *int    `placeholder:"N" help:"Run on this version of the orchestrator."`
	Model   string  `placeholder:"NAME" help:"Run on this model of skein.toml's [models]."`
	Message string  `placeholder:"TEXT" help:"Add a message in the user's voice."`
	Result  *string `placeholder:"TEXT" help:"Replace the action's result at that event; - reads it from stdin."`
	Live    bool    `help:"Let writes follow the ordinary permissions. Otherwise each one asks for approval."`
}

func (c *forkCmd) Run(ctx context.Context, a *app) (err error) {
	if c.At < 1 {
		return usagef("--at must be an event's seq, from 1; `%s` shows them", a.suggest("show", c.ID))
	}
	if err := protocol.CheckID(c.NewID); c.NewID != "" && err != nil {
		return usageError{err}
	}
	if c.Result != nil {
		if *c.Result, err = a.text(ctx, *c.Result); err != nil {
			return err
		}
	}
	s, err := c.open(ctx, a)
	if err != nil {
		return err
	}
	thread, err := s.Fork(ctx, client.Fork{
		ID: c.ID, At: c.At, NewID: c.NewID, Version: c.Version, Model: c.Model, Message: c.Message, Result: c.Result, Live: c.Live,
	})
	if err != nil {
		return err
	}
	a.log.line(plain.of("thread "), bold.of(thread.ID))
	return s.await(ctx, thread.ID, c.At)
}
