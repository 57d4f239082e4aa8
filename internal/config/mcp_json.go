package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/pretty"

	"github.com/skein/skein/internal/actions"
	"github.com/skein/skein/internal/text/plaintext"
	"github.com/skein/skein/protocol"
)

// jsonServer is one server in an .mcp.json, with the spellings of the programs that write such files.
// Other members, such as the tools that another program approves by itself, are ignored.
type jsonServer struct {
	Type    string            `json:"type"`
	Command string            `json:"command"`
	Args    []scalar          `json:"args"`
	Env     map[string]scalar `json:"env"`
	Cwd     string            `json:"cwd"`

	URL       string            `json:"url"`
	ServerURL string            `json:"serverUrl"`
	HTTPURL   string            `json:"httpUrl"`
	Headers   map[string]scalar `json:"headers"`
	OAuth     struct {
		ClientID     string         `json:"clientId"`
		CallbackPort int            `json:"callbackPort"`
		Scopes       jsontext.Value `json:"scopes"`
	} `json:"oauth"`

	Disabled bool  `json:"disabled"`
	Enabled  *bool `json:"enabled"`

	EnvFile       string `json:"envFile"`
	HeadersHelper string `json:"headersHelper"`
}

// scalar is text that people also write as a number or a boolean, such as a port.
type scalar string

func (s *scalar) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	token, err := decoder.ReadToken()
	switch kind := token.Kind(); {
	case err != nil || kind == 'n':
	case kind == '{' || kind == '[':
		err = errors.New("it must be a string")
	default:
		*s = scalar(token.String())
	}
	return err
}

// importServers returns the servers in the file that an [[mcp]] names with config: all, or the one with its name.
func (c *Config) importServers(table MCPConfig) ([]MCPConfig, error) {
	path, err := absolutePath(c.Dir, table.Config)
	if err != nil {
		return nil, err
	}
	text, err := plaintext.ReadFile(path, protocol.MaxGoalBytes)
	if err != nil {
		return nil, fmt.Errorf("cannot read its config: %w", err)
	}
	entries, err := serverEntries(table.Config, text)
	if err != nil {
		return nil, err
	}
	names := slices.Sorted(maps.Keys(entries))
	var servers []MCPConfig
	for _, name := range names {
		if table.Name != "" && table.Name != name && table.Name != serverName(name) {
			continue
		}
		var entry jsonServer
		err := json.Unmarshal(entries[name], &entry)
		if wrong, ok := errors.AsType[*json.SemanticError](err); ok {
			err = fmt.Errorf(`%s has the wrong type; a server looks like {"command": "npx", "args": ["-y", "NAME"], "env": {"KEY": "VALUE"}}`,
				cmp.Or(strings.TrimPrefix(string(wrong.JSONPointer), "/"), "it"))
		}
		// A table with the server's name takes its place.
		replaced := slices.ContainsFunc(c.MCP, func(other MCPConfig) bool { return other.Name == name || other.Name == serverName(name) })
		if table.Name == "" && (replaced || entry.Disabled || entry.Enabled != nil && !*entry.Enabled) {
			continue
		}
		server := table
		server.Name, server.Config, server.ImportedFrom = serverName(name), "", path
		if err == nil {
			err = entry.fill(&server)
		}
		if err = cmp.Or(err, server.Validate()); err != nil {
			return nil, fmt.Errorf("%s: the server %q: %w", table.Config, name, err)
		}
		servers = append(servers, server)
	}
	if table.Name != "" && len(servers) == 0 {
		return nil, fmt.Errorf("%s has no server with the name %q; it has: %s", table.Config, table.Name, strings.Join(names, ", "))
	}
	return servers, nil
}

// serverEntries returns a file's servers by name. The file may have comments and trailing commas.
func serverEntries(name, text string) (map[string]jsontext.Value, error) {
	data := pretty.Spec([]byte(text))
	var top map[string]jsontext.Value
	err := json.Unmarshal(data, &top)
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		line := 1 + bytes.Count(data[:min(int(syntax.ByteOffset), len(data))], []byte("\n"))
		return nil, fmt.Errorf("%s:%d: not valid JSON: %w", name, line, syntax.Err)
	}
	// Most programs write mcpServers, and VS Code writes servers. A plugin's file has the servers at the top.
	for _, key := range []string{"mcpServers", "servers"} {
		if list, found := top[key]; found {
			top = nil
			err = json.Unmarshal(list, &top)
			break
		}
	}
	if err != nil {
		return nil, fmt.Errorf(`%s must look like {"mcpServers": {"NAME": {"command": "..."}}}`, name)
	}
	// People write comments as members such as "_comment" or "//".
	maps.DeleteFunc(top, func(key string, value jsontext.Value) bool {
		return value.Kind() != '{' && strings.IndexAny(key, "_/$#") == 0
	})
	return top, nil
}

// serverName turns a name such as "Brave Search" or "github.com/acme/mcp" into one that can start an action's.
func serverName(name string) string {
	name = regexp.MustCompile(`[^A-Za-z0-9-]+`).ReplaceAllString(name, "_")
	return strings.Trim(name[max(len(name)-actions.MaxServerNameLength, 0):], "_")
}

// fill sets the keys that say how to reach the server.
func (j jsonServer) fill(server *MCPConfig) (err error) {
	switch kind := strings.ToLower(j.Type); {
	case !slices.Contains([]string{"", "stdio", "local", "http", "sse", "remote"}, kind) && !strings.HasPrefix(kind, "streamable"):
		return fmt.Errorf("the type %q is not supported, only stdio, http and sse; take the other servers from the file by name", j.Type)
	case j.EnvFile != "" || j.HeadersHelper != "":
		return errors.New("envFile and headersHelper are not supported; add an [[mcp]] with this server's name, which then takes its place")
	}
	project := filepath.Dir(server.ImportedFrom)
	if strings.HasPrefix(filepath.Base(project), ".") { // such as .vscode/mcp.json
		project = filepath.Dir(project)
	}
	home, _ := os.UserHomeDir() // without one, the paths that need it are reported when the server starts
	folders := strings.NewReplacer("${workspaceFolder}", project, "${CLAUDE_PROJECT_DIR}", project, "${userHome}", home)
	text := func(value string) string {
		if strings.Contains(value, "${input:") {
			err = errors.New("skein cannot ask for an ${input:...}; put a variable such as ${MY_TOKEN} in its place")
		}
		return folders.Replace(value)
	}
	table := func(values map[string]scalar) map[string]string {
		filled := map[string]string{}
		for name, value := range values {
			filled[name] = text(string(value))
		}
		return filled
	}
	// Editors leave env on a server with a url, where it has no use.
	if server.URL = text(strings.TrimSpace(cmp.Or(j.URL, j.HTTPURL, j.ServerURL))); server.URL != "" {
		server.Headers = table(j.Headers)
	}
	server.OAuth.ClientID = cmp.Or(server.OAuth.ClientID, j.OAuth.ClientID)
	server.OAuth.CallbackPort = cmp.Or(server.OAuth.CallbackPort, j.OAuth.CallbackPort)
	if server.OAuth.Scopes == nil && json.Unmarshal(j.OAuth.Scopes, &server.OAuth.Scopes) != nil {
		if scopes := ""; json.Unmarshal(j.OAuth.Scopes, &scopes) == nil {
			server.OAuth.Scopes = strings.Fields(scopes)
		}
	}
	if j.Command == "" {
		return err
	}
	server.Env, server.Dir = table(j.Env), text(j.Cwd)
	server.Command = []string{text(strings.TrimSpace(j.Command))}
	// Some people write the whole command line as the command. A program's path may hold spaces too.
	if words := strings.Fields(j.Command); len(words) > 1 && len(j.Args) == 0 && !strings.ContainsAny(words[0], `/\$`) && !strings.ContainsAny(j.Command, `"'`) {
		server.Command = nil
		for _, word := range words {
			server.Command = append(server.Command, text(word))
		}
	}
	for _, arg := range j.Args {
		server.Command = append(server.Command, text(string(arg)))
	}
	var pathErr error
	server.Dir, pathErr = absolutePath(project, cmp.Or(server.Dir, "."))
	return cmp.Or(err, pathErr)
}
