package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/skein/skein/internal/console"
	"github.com/skein/skein/natsconf"
)

type consoleCmd struct {
	Metrics bool `help:"Print the bearer token for /metrics instead."`
}

type consoleLink struct {
	Node string `json:"node"`
	Role string `json:"role"`
	URL  string `json:"url"`
}

func (c *consoleCmd) Run(ctx context.Context, a *app) error {
	s, err := a.connect(ctx)
	if err != nil {
		return err
	}
	status, err := s.Status(ctx)
	if err != nil {
		return err
	}
	file := a.Context
	if file == "" {
		file = natsconf.ContextPath(s.config.Data, natsconf.Admin)
	}
	credentials, err := natsconf.ReadContext(file)
	if err != nil {
		return err
	}
	role := natsconf.Role(credentials.User)
	if !slices.Contains(console.Roles(), role) || credentials.Description != "skein "+credentials.User {
		return errors.New("only a context file that a node wrote gives a link; with [nats], use the one that `skein node` prints, whose Nodes page has the others")
	}
	token := console.Token(credentials.Password)
	var links []consoleLink
	for _, node := range status.Nodes {
		if node.Console != "" {
			links = append(links, consoleLink{node.Name, string(role), console.Link(node.Console, token)})
		}
	}
	switch {
	case len(links) == 0:
		return errors.New("no node serves a console; start `skein node`, and see that console is not \"\" in skein.toml")
	case c.Metrics && a.JSON:
		printJSON(a.out, map[string]string{"token": console.MetricsToken(token)})
	case c.Metrics:
		a.out.printf("%s", console.MetricsToken(token))
	default:
		return listing[consoleLink]{item: func(link consoleLink) { a.out.printf("%s", link.URL) }}.print(a, all(links))
	}
	return nil
}
