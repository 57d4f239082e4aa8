//go:build ci

package actions

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/skein/skein/host"
)

// npmServer installs one of the protocol's reference servers, once, and returns a catalog that runs it as "npm".
func npmServer(t *testing.T, name string, arguments ...string) *Catalog {
	const version = "2026.8.31"
	cache, err := os.UserCacheDir()
	must(t, err)
	prefix := filepath.Join(cache, "skein-test", name+"@"+version)
	if content(prefix, "installed") == "" {
		output, err := exec.CommandContext(t.Context(), "npm", "install", "--prefix", prefix, "--ignore-scripts", "--no-audit", "--no-fund",
			"@modelcontextprotocol/"+name+"@"+version).CombinedOutput()
		if err != nil {
			t.Fatalf("npm install: %v\n%s", err, output)
		}
		must(t, os.WriteFile(filepath.Join(prefix, "installed"), []byte(version), 0o644))
	}
	command := append([]string{filepath.Join(prefix, "node_modules/.bin/mcp-"+name)}, arguments...)
	c := newCatalog(t, Config{MCP: []MCP{{Name: "npm", Command: command}}})
	c.Prepare(t.Context())
	if status := c.Servers()[0]; status.Error != "" || len(status.Skipped) > 0 || status.Tools < 10 {
		t.Fatalf("%+v", status)
	}
	return c
}

func TestServerEverything(t *testing.T) {
	c := npmServer(t, "server-everything", "stdio")
	wantOutput(t, run(t, c, "npm__echo", object{"message": "héllo"}), "Echo: héllo")
	wantResult(t, run(t, c, "npm__get-sum", object{"a": 2, "b": 40}), "", "42")
	wantResult(t, run(t, c, "npm__get-sum", object{"a": "two"}), host.ActionInvalid, "want number")
	wantResult(t, run(t, c, "npm__get-tiny-image", nil), "", "[An image, not shown: image/png")
	wantResult(t, run(t, c, "npm__get-structured-content", object{"location": "Chicago"}), "", `"temperature":`)
	wantResult(t, run(t, c, "npm__get-resource-links", object{"count": 1}), "", "[A link to ")
	wantResult(t, run(t, c, "npm__get-resource-reference", nil), "", "[The resource ")
}

func TestServerFilesystem(t *testing.T) {
	dir := folder(t, map[string]string{"a.txt": "héllo"})
	c := npmServer(t, "server-filesystem", dir)
	wantOutput(t, run(t, c, "npm__read_text_file", object{"path": filepath.Join(dir, "a.txt")}), "héllo")
	wantResult(t, run(t, c, "npm__write_file", object{"path": filepath.Join(dir, "b.txt"), "content": "new"}), "", "b.txt")
	wantFile(t, dir, "b.txt", "new")
	wantResult(t, run(t, c, "npm__read_text_file", object{"path": filepath.Join(dir, "nothing")}), host.ActionFailed, "ENOENT")
}
