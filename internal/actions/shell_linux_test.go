package actions

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/skein/skein/internal/actions/process"
)

func TestShellKillsWhatLeftItsGroup(t *testing.T) {
	c, dir := withFiles(t, nil)
	wantResult(t, run(t, c, "shell", object{"command": `setsid sh -c 'echo $$ > pid; exec sleep 600' & until [ -s pid ]; do :; done`}), "", "succeeded")
	waitUntilGone(t, processIn(t, dir, "pid"))
}

func TestShellIsKeptFromTheNode(t *testing.T) {
	if !process.HasLandlock() {
		t.Skip("this kernel has no Landlock; the tests under the tag ci require it")
	}
	checkConfinement(t, func(*exec.Cmd) {})
}

// checkConfinement runs commands under a node that adjust has set up, and returns a way to run more.
func checkConfinement(t *testing.T, adjust func(node *exec.Cmd)) (shell func(command string) string) {
	dir := folder(t, map[string]string{"state/data/admin.json": "guarded", "state/node.key": "guarded", "state/notes": "open", "src/a": "open"})
	shell = func(command string) string {
		node := nodeCommand(t, dir, command)
		adjust(node)
		output, err := node.CombinedOutput()
		must(t, err)
		return string(output)
	}
	if got := shell("cat state/notes && mkdir src/b && echo new > src/c && mv src/c src/b && cat src/b/c && ls"); got != "opennew\nsrc\nstate\n" {
		t.Errorf("ordinary work gave %q", got)
	}
	for _, command := range []string{
		"cat state/data/admin.json", "cat state/node.key", `cat "$PWD/state/data/admin.json"`, "ln -s ../state/data src/link; cat src/link/admin.json",
		"echo x > state/data/admin.json", "echo x > state/data/new", "echo x > state/node.key", "rm state/node.key", "mv state moved",
		"cat /proc/NODE/environ", "cat /proc/NODE/cwd/state/data/admin.json", "cat /proc/$PPID/cwd/state/data/admin.json",
	} {
		if got := shell(command); !strings.HasPrefix(got, "exit status") || strings.Contains(got, "guarded") {
			t.Errorf("%s gave %.100q", command, got)
		}
	}
	for name, want := range map[string]string{"state/data/admin.json": "guarded", "state/node.key": "guarded", "state/data/new": ""} {
		wantFile(t, dir, name, want)
	}
	return shell
}
