package cli

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){
		"skein":      func() { os.Exit(Main(os.Args[1:])) },
		"skein-node": func() { os.Exit(Node(os.Args[1:])) },
	})
}

// patience only keeps a broken test from hanging.
const patience = time.Minute

// scriptConfig is a script's skein.toml, unless it has its own.
const scriptConfig = `
listen = "127.0.0.1:0"
console = ""
workspace = "work"
[model]
provider = "script"
script = "script.json"
[actions.shell]
permission = "allow"
`

func TestScripts(t *testing.T) {
	cache, err := exec.Command("go", "env", "GOCACHE").Output()
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("SKEIN_DATA", filepath.Join(env.WorkDir, "data"))
			env.Setenv("GOCACHE", strings.TrimSpace(string(cache)))
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			if _, err := os.Stat(filepath.Join(env.WorkDir, "skein.toml")); err == nil {
				return nil
			}
			return errors.Join(
				os.MkdirAll(filepath.Join(env.WorkDir, "work"), 0o777),
				os.WriteFile(filepath.Join(env.WorkDir, "skein.toml"), []byte(scriptConfig), 0o666))
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "until": until, "capture": capture},
	})
}

// exits STATUS COMMAND... runs a command that must exit with that status.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	got := 0
	if err, exit := ts.Exec(args[1], args[2:]...), new(exec.ExitError); errors.As(err, &exit) {
		got = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(got) != args[0] {
		ts.Fatalf("exit status %d, want %s", got, args[0])
	}
}

// until PATTERN FILE waits for a file to match.
func until(ts *testscript.TestScript, _ bool, args []string) {
	for start := time.Now(); ; time.Sleep(5 * time.Millisecond) {
		data, err := os.ReadFile(ts.MkAbs(args[1]))
		if err == nil && regexp.MustCompile(args[0]).Match(data) {
			return
		}
		if time.Since(start) > patience {
			ts.Fatalf("%s never matched: %q, %v", args[1], data, err)
		}
	}
}

// capture NAME PATTERN FILE sets a variable to the pattern's group.
func capture(ts *testscript.TestScript, _ bool, args []string) {
	match := regexp.MustCompile("(?m)" + args[1]).FindStringSubmatch(ts.ReadFile(args[2]))
	if match == nil {
		ts.Fatalf("no match for %q", args[1])
	}
	ts.Setenv(args[0], match[1])
}
