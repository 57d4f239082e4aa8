package cli

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/skein/skein/internal/console"
	"github.com/skein/skein/natsconf"
)

type consoleCmd struct {
	Metrics bool `help:"Print the bearer token for /metrics instead."`
}

type consoleLink struct {
	Node string `json:"node,omitzero"`
	Role string `json:"role"`
	URL  string `json:"url"`
	keys console.Keys
}

var errNoConsole = errors.New("no node serves a console; start `skein node`, and see that console is not \"\" in skein.toml")

func (c *consoleCmd) Run(ctx context.Context, a *app) error {
	links, err := a.consoleLinks(ctx)
	if err != nil {
		return err
	}
	if len(links) == 0 {
		return errNoConsole
	}
	switch token := links[0].keys.Metrics; {
	case c.Metrics && a.JSON:
		printJSON(a.out, map[string]string{"token": token})
	case c.Metrics:
		a.out.printf("%s", token)
	default:
		return listing[consoleLink]{item: func(link consoleLink) { a.out.printf("%s", link.URL) }}.print(a, all(links))
	}
	return nil
}

func (a *app) consoleLinks(ctx context.Context) (links []consoleLink, err error) {
	config, err := a.config()
	if err != nil {
		return nil, err
	}
	if config.NATS != nil {
		admin, err := console.ReadAdmin(config.Data)
		if errors.Is(err, fs.ErrNotExist) {
			err = errNoConsole
		}
		return []consoleLink{{Role: string(natsconf.Admin), URL: admin.Link(admin.Address, console.LinkTime), keys: admin.Keys}}, err
	}
	s, err := a.connect(ctx)
	if err != nil {
		return nil, err
	}
	status, err := s.Status(ctx)
	if err != nil {
		return nil, err
	}
	credentials, err := natsconf.ReadContext(cmp.Or(a.Context, natsconf.ContextPath(config.Data, natsconf.Admin)))
	if err != nil {
		return nil, err
	}
	if !slices.Contains(console.Roles(), natsconf.Role(credentials.User)) || credentials.Description != "skein "+credentials.User {
		return nil, errors.New("only a context file that a node wrote gives a link; with [nats], run this with the node's skein.toml and data folder")
	}
	keys := console.KeysOf(credentials.Password)
	for _, node := range status.Nodes {
		if node.Console != "" {
			links = append(links, consoleLink{node.Name, credentials.User, keys.Link(node.Console, console.LinkTime), keys})
		}
	}
	return links, nil
}
