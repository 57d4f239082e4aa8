//go:build ci

package actions

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/skein/skein/host"
)

// installOnce returns a folder in the user's cache, which the command has filled.
func installOnce(t *testing.T, name string, command func(prefix string) []string) string {
	cache, err := os.UserCacheDir()
	must(t, err)
	prefix := filepath.Join(cache, "skein-test", name)
	if content(prefix, "installed") == "" {
		must(t, os.RemoveAll(prefix))
		words := command(prefix)
		if output, err := exec.CommandContext(t.Context(), words[0], words[1:]...).CombinedOutput(); err != nil {
			t.Fatalf("%q: %v\n%s", words, err, output)
		}
		must(t, os.WriteFile(filepath.Join(prefix, "installed"), []byte(name), 0o644))
	}
	return prefix
}

// npmInstall installs one of the protocol's own packages.
func npmInstall(t *testing.T, name, version string) string {
	return installOnce(t, name+"@"+version, func(prefix string) []string {
		return []string{"npm", "install", "--prefix", prefix, "--ignore-scripts", "--no-audit", "--no-fund", "@modelcontextprotocol/" + name + "@" + version}
	})
}

// npmServer returns a catalog that runs one of the protocol's reference servers as "npm".
func npmServer(t *testing.T, name string, arguments ...string) *Catalog {
	prefix := npmInstall(t, name, "2026.8.31")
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
	wantResult(t, run(t, c, "npm__get-tiny-image", nil), "", ": image/png]")
	wantResult(t, run(t, c, "npm__get-structured-content", object{"location": "Chicago"}), "", `"temperature":`)
	wantResult(t, run(t, c, "npm__get-resource-links", object{"count": 1}), "", "[A link to ")
	wantResult(t, run(t, c, "npm__get-resource-reference", nil), "", "[The resource ")

	form := run(t, c, "npm__trigger-elicitation-request", nil)
	for _, part := range []string{"- name (string; required)", "- integer (integer; by default 42)", `(a list of "fish-1" for Tuna or`} {
		wantQuestion(t, form, part)
	}
	wantResult(t, resume(t, c, "npm__trigger-elicitation-request", form, `{"name": "Ada"}`), "", "Name: Ada")

	const research = "npm__simulate-research-query" // a task that asks a question midway
	result, questions := run(t, c, research, object{"topic": "python", "ambiguous": true}), 0
	for result.Pause != nil {
		answer := ""
		if result.Pause.Question != "" {
			answer = "programming"
			questions++
		} else {
			time.Sleep(time.Duration(result.Pause.After))
		}
		result = resume(t, c, research, result, answer)
	}
	if wantResult(t, result, "", "python (programming)"); questions != 1 {
		t.Errorf("the task asked %d questions", questions)
	}
}

func TestServerFilesystem(t *testing.T) {
	dir := folder(t, map[string]string{"a.txt": "héllo"})
	c := npmServer(t, "server-filesystem", dir)
	wantOutput(t, run(t, c, "npm__read_text_file", object{"path": filepath.Join(dir, "a.txt")}), "héllo")
	wantResult(t, run(t, c, "npm__write_file", object{"path": filepath.Join(dir, "b.txt"), "content": "new"}), "", "b.txt")
	wantFile(t, dir, "b.txt", "new")
	wantResult(t, run(t, c, "npm__read_text_file", object{"path": filepath.Join(dir, "nothing")}), host.ActionFailed, "ENOENT")
}
