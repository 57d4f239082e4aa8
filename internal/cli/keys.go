package cli

import (
	"cmp"
	"context"
	"strings"

	"github.com/skein/skein/client"
	"github.com/skein/skein/protocol"
)

type keysCmd struct {
	Create keysCreateCmd `cmd:"" help:"Create a key and print it, once."`
	List   keysListCmd   `cmd:"" help:"List the keys in use."`
	Revoke keysRevokeCmd `cmd:"" help:"End a key, and the tokens that were made with it."`
	Token  keysTokenCmd  `cmd:"" help:"Print a short-lived token for one end user."`
}

type keysCreateCmd struct {
	Name  string        `arg:"" help:"Who or what holds the key. The log records this name."`
	Role  protocol.Role `required:"" placeholder:"ROLE" help:"client, approver, admin or tool."`
	Owner owner         `placeholder:"OWNER" help:"Limit the key to this owner's threads and memory."`
	Agent []string      `placeholder:"NAME" help:"Limit the key to these agents; repeatable."`
}

func (c *keysCreateCmd) Run(ctx context.Context, a *app) error {
	request := client.KeyRequest{Name: c.Name, Role: c.Role, Owner: string(c.Owner), Agents: a.agents(c.Agent)}
	if err := request.Validate(); err != nil {
		return usageError{err}
	}
	s, err := a.connect(ctx)
	if err != nil {
		return err
	}
	created, err := s.CreateKey(ctx, request)
	switch {
	case err != nil:
		return err
	case a.JSON:
		printJSON(a.out, created)
	default:
		a.out.printf("%s", created.Secret)
		a.log.note("Keep this key now. Only its hash is stored, so it cannot be shown again.")
	}
	return nil
}

// agents keeps an empty --agent, as from an unset shell variable, from standing for every agent.
func (a *app) agents(flag []string) []string {
	if a.given("agent") && len(flag) == 0 {
		return []string{}
	}
	return flag
}

type keysListCmd struct{}

func (*keysListCmd) Run(ctx context.Context, a *app) error {
	s, err := a.connect(ctx)
	if err != nil {
		return err
	}
	keys, err := s.Keys(ctx)
	if err != nil {
		return err
	}
	return listing[client.Key]{
		header: []string{"NAME", "ROLE", "OWNER", "CREATED", "AGENTS"},
		row: func(key client.Key) []span {
			return cells(key.Name, string(key.Role), cmp.Or(key.Owner, "-"), moment(key.CreatedAt), cmp.Or(strings.Join(key.Agents, ", "), "all"))
		},
		none: "There are no keys.",
	}.print(a, all(keys))
}

type keysRevokeCmd struct {
	Name string `arg:"" help:"The key's name."`
}

func (c *keysRevokeCmd) Run(ctx context.Context, a *app) error {
	s, err := a.connectToData(ctx)
	if err != nil {
		return err
	}
	key, err := s.RevokeKey(ctx, c.Name)
	switch {
	case err != nil:
		return err
	case a.JSON:
		printJSON(a.out, key)
	default:
		a.log.printf("Revoked the key %s, and the tokens that were made with it.", key.Name)
	}
	return nil
}

type keysTokenCmd struct {
	Owner   string           `arg:"" help:"The end user."`
	Agent   []string         `placeholder:"NAME" help:"An agent that the token may use; repeatable. By default, only the default agent."`
	Expires *client.Duration `placeholder:"1h" help:"How long the token lasts; at most a day."`
}

func (c *keysTokenCmd) Run(ctx context.Context, a *app) error {
	request := client.TokenRequest{Owner: c.Owner, Agents: a.agents(c.Agent), Expires: c.Expires}
	if err := request.Validate(); err != nil {
		return usageError{err}
	}
	s, err := a.connect(ctx)
	if err != nil {
		return err
	}
	token, err := s.CreateToken(ctx, request)
	switch {
	case err != nil:
		return err
	case a.JSON:
		printJSON(a.out, token)
	default:
		a.out.printf("%s", token.Token)
	}
	return nil
}
