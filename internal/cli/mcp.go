package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"

	"github.com/skein/skein"
	"github.com/skein/skein/internal/actions/oauth"
)

type mcpCmd struct {
	Login  mcpLoginCmd  `cmd:"" help:"Log in to a server that uses OAuth. A running node notices by itself."`
	Logout mcpLogoutCmd `cmd:"" help:"Remove a server's tokens from the data folder."`
}

// ServerArg is the argument of the commands that are about one MCP server.
type ServerArg struct {
	Name string `arg:"" help:"The server's name in the configuration."`
}

// find returns the server and the data folder.
func (s ServerArg) find(a *app) (skein.MCPConfig, string, error) {
	if a.Context != "" {
		return skein.MCPConfig{}, "", usageError{errors.New("a login is kept in the node's data folder; run this command on the node's machine, without --context")}
	}
	config, err := a.config()
	if err != nil {
		return skein.MCPConfig{}, "", err
	}
	var names []string
	for _, server := range config.MCP {
		if server.Name == s.Name {
			return server, config.Data, nil
		}
		names = append(names, server.Name)
	}
	return skein.MCPConfig{}, "", usageError{fmt.Errorf("no MCP server is named %q; the configuration has: %s", s.Name, cmp.Or(strings.Join(names, ", "), "none"))}
}

type mcpLoginCmd struct {
	ServerArg
	NoBrowser bool `help:"Only print the address of the login page."`
}

func (c *mcpLoginCmd) Run(ctx context.Context, a *app) error {
	server, data, err := c.find(a)
	if err != nil {
		return err
	}
	pasted := make(chan string, 1)
	err = server.Login(ctx, data, oauth.Browser{Pasted: pasted, Open: func(address string) {
		a.log.printf("Log in to %s on this page:\n\n%s\n", c.Name, address)
		a.log.note("If your browser is on another machine, it ends on a page that does not load. Paste that page's address here.")
		go readFirstLine(pasted)
		if !c.NoBrowser {
			openBrowser(address)
		}
	}})
	if err != nil {
		return fmt.Errorf("cannot log in to %s: %w", c.Name, err)
	}
	a.log.printf("Logged in to %s.", c.Name)
	return nil
}

// readFirstLine sends the first line of stdin that is not blank, if there is one.
func readFirstLine(to chan<- string) {
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		if strings.TrimSpace(lines.Text()) != "" {
			to <- lines.Text()
			return
		}
	}
}

func openBrowser(address string) {
	opener := "xdg-open"
	if runtime.GOOS == "darwin" {
		opener = "open"
	}
	go exec.Command(cmp.Or(os.Getenv("BROWSER"), opener), address).Run() //nolint:errcheck // the address has been printed too
}

type mcpLogoutCmd struct{ ServerArg }

func (c *mcpLogoutCmd) Run(ctx context.Context, a *app) error {
	server, data, err := c.find(a)
	if err != nil {
		return err
	}
	if err := server.Logout(ctx, data); err != nil {
		return fmt.Errorf("cannot log out of %s: %w", c.Name, err)
	}
	a.log.printf("Logged out of %s.", c.Name)
	return nil
}
