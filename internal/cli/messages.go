package cli

import (
	"context"
	"strings"

	"github.com/skein/skein/client"
	"github.com/skein/skein/protocol"
)

type messagesCmd struct {
	ThreadArg
	Calls bool `help:"Also show calls of actions, and their results."`
}

func (c *messagesCmd) Run(ctx context.Context, a *app) error {
	s, err := c.open(ctx, a)
	if err != nil {
		return err
	}
	messages, err := s.Messages(ctx, client.MessagesRequest{ID: c.ID, Calls: c.Calls})
	if err != nil {
		return err
	}
	return listing[client.Message]{item: func(m client.Message) {
		text := protocol.WithReferences(m.Text, m.Attachments)
		if m.Call != nil {
			text = m.Call.Action + " " + m.Call.Arguments
		}
		// The indent keeps a line of the text from passing for another message.
		a.out.exact(string(m.Role) + ": " + strings.ReplaceAll(strings.TrimSpace(text), "\n", "\n  "))
	}}.print(a, all(messages))
}
