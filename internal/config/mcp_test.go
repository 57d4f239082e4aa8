package config

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func resolveProject(t *testing.T, files map[string]string) (Config, error) {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	c, err := Load(filepath.Join(dir, FileName))
	if err != nil {
		return c, err
	}
	return c.Resolve()
}

const importAll = "[[mcp]]\nconfig = '.mcp.json'\ntrust_hints = true\n"

func TestImportedServers(t *testing.T) {
	const servers = `{
		"Brave Search": {"type": "stdio", "command": "npx", "args": ["-y", "${workspaceFolder}/a", 8080], "env": {"DEBUG": true, "KEY": "${KEY:-none}"}, "autoApprove": ["x"]},
		// a comment
		"line": {"command": "uvx mcp-server-git"},
		"_note": "so is this",
		"off": {"command": "x", "disabled": true},
		"own": {"type": "ws", "url": "ws://127.0.0.1"},
		"shop": {"type": "http", "url": "${BASE:-https://shop.example.com}/mcp", "env": {}, "oauth": {"clientId": "c", "scopes": "a b"}},
	}`
	for _, file := range []string{`{"mcpServers": ` + servers + `}`, "\ufeff" + `{"inputs": [], "servers": ` + servers + "}\r\n", servers} {
		c, err := resolveProject(t, map[string]string{FileName: importAll + "[[mcp]]\nname = 'own'\ncommand = ['own']", ".mcp.json": file})
		if err != nil {
			t.Fatal(err)
		}
		from := filepath.Join(c.Dir, ".mcp.json")
		want := []MCPConfig{
			{Name: "Brave_Search", ImportedFrom: from, TrustHints: true, Dir: c.Dir, Command: []string{"npx", "-y", c.Dir + "/a", "8080"}, Env: map[string]string{"DEBUG": "true", "KEY": "${KEY:-none}"}},
			{Name: "line", ImportedFrom: from, TrustHints: true, Dir: c.Dir, Command: []string{"uvx", "mcp-server-git"}, Env: map[string]string{}},
			{Name: "shop", ImportedFrom: from, TrustHints: true, URL: "${BASE:-https://shop.example.com}/mcp", Headers: map[string]string{}, OAuth: OAuthConfig{ClientID: "c", Scopes: []string{"a", "b"}}},
			{Name: "own", Command: []string{"own"}},
		}
		again, err := c.Resolve()
		if !reflect.DeepEqual(c.MCP, want) || err != nil || !reflect.DeepEqual(again.MCP, want) {
			t.Errorf("got %+v\nthen %+v, %v", c.MCP, again.MCP, err)
		}
	}
}

func TestAnMCPFileIsUsedOnlyAsNamed(t *testing.T) {
	const file = `{"mcpServers": {"a": {"command": "a"}, "b": {"command": "b"}}}`
	for toml, want := range map[string]int{"": 0, "[[mcp]]\nconfig = '.mcp.json'\nname = 'b'": 1, importAll: 2} {
		if c, err := resolveProject(t, map[string]string{FileName: toml, ".mcp.json": file}); err != nil || len(c.MCP) != want {
			t.Errorf("%q gives %+v, %v", toml, c.MCP, err)
		}
	}
}

func TestBadMCPFiles(t *testing.T) {
	for file, want := range map[string]string{
		"{\n\"mcpServers\": {\n'a': 1}}":                          ".mcp.json:3: not valid JSON",
		`{"a": {"command": "x"}, "a": {"command": "y"}}`:          "duplicate",
		`{"mcpServers": []}`:                                      "must look like",
		`{"a": {"command": "x", "args": "-y"}}`:                   `the server "a": args has the wrong type`,
		`{"a": {}}`:                                               "set either command or url",
		`{"a": {"type": "ws", "url": "ws://127.0.0.1"}}`:          `the type "ws" is not supported`,
		`{"a": {"command": "x", "env": {"K": "${input:key}"}}}`:   "cannot ask",
		`{"a": {"command": "x", "envFile": ".env"}}`:              "envFile",
		`{"a b": {"command": "x"}, "a.b": {"command": "second"}}`: "taken",
	} {
		if _, err := resolveProject(t, map[string]string{FileName: importAll, ".mcp.json": file}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", file, err, want)
		}
	}
}

func TestEverySecretsVariableHasAFileTwin(t *testing.T) {
	var visit func(reflect.Type)
	visit = func(section reflect.Type) {
		switch section.Kind() {
		case reflect.Pointer, reflect.Slice, reflect.Map:
			visit(section.Elem())
		case reflect.Struct:
			keys := keysOf(section)
			for name, index := range keys {
				stem, isVariable := strings.CutSuffix(name, "_env")
				if _, found := keys[stem+"_file"]; isVariable && !found && name != "pass_env" { // which names no secret
					t.Errorf("%s of %s has no twin", name, section)
				}
				visit(section.Field(index).Type)
			}
		default:
		}
	}
	visit(reflect.TypeFor[Config]())

	c, err := resolveProject(t, map[string]string{"a": "value-a\n", "b": "value-b", "c": "value-c", "d": "value-d", "e": "value-e", FileName: `
		secret_file = ["a"]
		nats = { url = "nats://127.0.0.1:1", user = "node", password_file = "b" }
		mcp = [
			{ name = "one", command = ["x"], secret_file = { TOKEN = "c" } },
			{ name = "two", url = "https://example.com", bearer_token_file = "d" },
			{ name = "three", url = "https://example.com", oauth = { client_id = "id", client_secret_file = "e" } },
		]`})
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"a", "b", "c", "d", "e"} {
		if !slices.Contains(c.Secrets(), "value-"+name) || !slices.Contains(c.SecretFiles(), filepath.Join(c.Dir, name)) {
			t.Errorf("the file %s is not redacted and hidden: %q, %q", name, c.Secrets(), c.SecretFiles())
		}
	}
	if external, err := c.ExternalNATS(); err != nil || external.PasswordFile != filepath.Join(c.Dir, "b") {
		t.Errorf("got %+v, %v", external, err)
	}
}
