package actions

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

// roleVariable makes the test binary one of the other processes that the tests need.
const roleVariable = "ACTIONS_TEST_ROLE"

// roles are those processes. Tests with a build tag add their own.
var roles = map[string]func(){"mcp": serveLab, "new": serveNewLab, "old": serveOldLab, "node": runShellAsNode}

func TestMain(m *testing.M) {
	if role := roles[os.Getenv(roleVariable)]; role != nil {
		role()
		return
	}
	m.Run()
}

type object = map[string]any

func newCatalog(t testing.TB, config Config) *Catalog {
	t.Helper()
	c, err := New(config)
	must(t, err)
	t.Cleanup(c.Close)
	return c
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func add(t testing.TB, c *Catalog, name string, effect host.Effect, run func(context.Context, Invocation) (Output, error)) {
	t.Helper()
	must(t, c.Add(Definition{Action: host.Action{Name: name, Effect: effect}, Run: run}))
}

func says(text string) func(context.Context, Invocation) (Output, error) {
	return func(context.Context, Invocation) (Output, error) { return Output{Text: text}, nil }
}

func invoke(action string, arguments object) Invocation {
	return Invocation{Thread: "t1", Action: action, Arguments: string(protocol.Marshal(arguments)), Key: "key-1", Owner: "zoë@example.com", Labels: map[string]string{"customer": "Zoë"}}
}

// run does as the kernel does: it checks the call against the rules first.
func run(t testing.TB, c *Catalog, action string, arguments object) Result {
	call := invoke(action, arguments)
	ruling := c.View(call.Grant).Rule(host.Call{Name: action, Arguments: call.Arguments}, nil)
	if ruling.Refusal != "" {
		return Result{Output: ruling.Detail, Error: ruling.Refusal}
	}
	call.Arguments = cmp.Or(ruling.Arguments, call.Arguments)
	return c.Run(t.Context(), call)
}

func wantOutput(t testing.TB, got Result, want string) {
	t.Helper()
	if got.Error != "" || got.Output != want {
		t.Errorf("got %q (error %q), want %q", protocol.Cut(got.Output, 1000), got.Error, protocol.Cut(want, 1000))
	}
}

func wantResult(t testing.TB, got Result, class host.ActionError, part string) {
	t.Helper()
	if got.Error != class || !strings.Contains(got.Output, part) {
		t.Errorf("got %q (error %q), want %q in it (error %q)", protocol.Cut(got.Output, 1000), got.Error, part, class)
	}
}

func wantError(t testing.TB, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got the error %v, want one with %q", err, part)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting until " + what)
		}
	}
}

// folder makes a folder, with a space and an accent in its path, that holds these files.
func folder(t testing.TB, files map[string]string) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "my café")
	must(t, os.Mkdir(dir, 0o755))
	for name, content := range files {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	return dir
}

// content is "" for a file that does not exist.
func content(dir, name string) string {
	data, _ := os.ReadFile(filepath.Join(dir, name))
	return string(data)
}

func wantFile(t testing.TB, dir, name, want string) {
	t.Helper()
	if got := content(dir, name); got != want {
		t.Errorf("%s holds %q, want %q", name, got, want)
	}
}
