package actions

import (
	"errors"
	"fmt"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/skein/skein/internal/actions/oauth"
	"github.com/skein/skein/internal/secret"
)

// MaxServerNameLength leaves room in an action's name for the tool's own.
const MaxServerNameLength = 32

// MCP is one [[mcp]] table: a server whose tools become actions.
type MCP struct {
	// Name starts the name of each tool, as in <name>__<tool>.
	Name string `toml:"name"`
	// Config names a file such as .mcp.json. Resolving the configuration replaces
	// this table with the file's servers or, if Name is set, with that one.
	Config string `toml:"config"`
	// ImportedFrom is then the file's absolute path. In such a server's Command, ${NAME} is the node's variable.
	ImportedFrom string `toml:"-"`
	// TrustHints gives the effect read to each tool that says it is read-only.
	TrustHints bool `toml:"trust_hints"`

	// Command starts a server that speaks on its standard input and output.
	Command []string `toml:"command"`
	// Dir is the folder in which it starts, by default the configuration's.
	Dir string `toml:"dir"`
	// Env is added to the command's environment, which is otherwise minimal.
	Env map[string]string `toml:"env"`
	// SecretEnv names variables of the node that the command gets too. Their values are redacted.
	SecretEnv []string `toml:"secret_env"`
	// SecretFile gives the command variables from files. It is restarted when one changes.
	SecretFile map[string]string `toml:"secret_file"`

	// URL is that of a server that speaks streamable HTTP, or the older HTTP+SSE.
	URL string `toml:"url"`
	// BearerTokenEnv or BearerTokenFile names the server's token. Its value is redacted.
	BearerTokenEnv  string `toml:"bearer_token_env"`
	BearerTokenFile string `toml:"bearer_token_file"`
	// Headers are sent with each request to URL. In them, in Env and in URL, ${NAME} is the node's variable.
	Headers map[string]string `toml:"headers"`
	// OAuth is for a server whose login needs a client that was registered beforehand.
	OAuth oauth.Config `toml:"oauth"`
}

func (m MCP) bearerToken() secret.Source {
	return secret.Source{Variable: m.BearerTokenEnv, File: m.BearerTokenFile}
}

// SecretSources returns the variables and files that the keys ending in _env and _file name.
func (m MCP) SecretSources() []secret.Source {
	sources := []secret.Source{m.bearerToken(), m.OAuth.ClientSecret()}
	for _, name := range m.SecretEnv {
		sources = append(sources, secret.Source{Variable: name})
	}
	for _, file := range m.SecretFile {
		sources = append(sources, secret.Source{File: file})
	}
	return sources
}

// hasFixedToken reports whether the configuration gives the Authorization header, so that no login can.
func (m MCP) hasFixedToken() bool {
	for name := range m.Headers {
		if strings.EqualFold(name, "Authorization") {
			return true
		}
	}
	return m.bearerToken().String() != ""
}

// Validate checks all that can be checked without reaching the server.
func (m MCP) Validate() error {
	if err := m.problem(); err != nil {
		return fmt.Errorf("mcp %q: %w", m.Name, err)
	}
	return nil
}

func (m MCP) problem() error {
	hasOAuth := m.OAuth.ClientID != "" || m.OAuth.CallbackPort != 0 || m.OAuth.Scopes != nil
	switch {
	case !validName(m.Name) || len(m.Name) > MaxServerNameLength:
		return fmt.Errorf(`name must be 1 to %d letters, digits, "_" and "-"`, MaxServerNameLength)
	case strings.Contains(m.Name+"_", mcpSeparator):
		return fmt.Errorf(`name may not hold %q or end in "_", since that separates it from a tool's name`, mcpSeparator)
	case (len(m.Command) == 0) == (m.URL == ""):
		return errors.New("set either command or url")
	case m.URL == "" && m.Command[0] == "":
		return errors.New("command must start with a program")
	case m.URL == "" && (m.bearerToken().String() != "" || len(m.Headers) > 0 || hasOAuth):
		return errors.New("bearer_token_env and headers go with url, as do bearer_token_file and oauth; a command takes env and secret_env")
	case m.URL != "" && len(m.Env)+len(m.SecretEnv)+len(m.SecretFile)+len(m.Dir) > 0:
		return errors.New("env and secret_env go with command, as do secret_file and dir; a url takes headers and bearer_token_env")
	case hasOAuth && m.hasFixedToken():
		return errors.New("oauth has no use beside a fixed token; remove one of them")
	}
	for _, variables := range []map[string]string{m.Env, m.SecretFile} {
		for name, value := range variables {
			if name == "" || strings.ContainsAny(name, "=\x00") || strings.ContainsRune(value, 0) {
				return fmt.Errorf("env: %q is not a valid variable", name)
			}
		}
	}
	for name, value := range m.Headers {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return fmt.Errorf("headers: %q is not a valid HTTP header", name)
		}
	}
	// A URL with variables is checked once they are filled in.
	if m.URL != "" && !variableReference().MatchString(m.URL) {
		if _, err := parseWebURL(m.URL); err != nil {
			return err
		}
	}
	return m.OAuth.Validate()
}
