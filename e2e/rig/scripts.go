package rig

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// Scripts runs a folder's testscript files with skein on the PATH, $WORK/data as
// its data folder, and ScriptCommands. Setup, if set, prepares each script further.
func Scripts(t *testing.T, dir string, setup func(*testscript.Env) error) {
	testscript.Run(t, testscript.Params{Dir: dir, Cmds: ScriptCommands(), Setup: func(env *testscript.Env) error {
		env.Setenv("PATH", filepath.Dir(Binary())+string(filepath.ListSeparator)+env.Getenv("PATH"))
		env.Setenv("SKEIN_DATA", filepath.Join(env.WorkDir, "data"))
		if setup == nil {
			return nil
		}
		return setup(env)
	}})
}

// ScriptCommands returns what scripts need beside testscript's own commands:
//
//	exits STATUS COMMAND...     runs a command that must exit with that status
//	until PATTERN FILE          waits for a file to match
//	capture NAME PATTERN FILE   sets a variable to the pattern's group
func ScriptCommands() map[string]func(*testscript.TestScript, bool, []string) {
	return map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "until": until, "capture": capture}
}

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

func until(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(poll(func() error {
		data, err := os.ReadFile(ts.MkAbs(args[1]))
		return errors.Join(err, Unless(regexp.MustCompile(args[0]).Match(data), "%s never matched: %q", args[1], data))
	}))
}

func capture(ts *testscript.TestScript, _ bool, args []string) {
	match := regexp.MustCompile("(?m)" + args[1]).FindStringSubmatch(ts.ReadFile(args[2]))
	if match == nil {
		ts.Fatalf("no match for %q", args[1])
	}
	ts.Setenv(args[0], match[1])
}
