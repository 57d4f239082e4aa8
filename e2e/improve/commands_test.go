package improve

import (
	"os"
	"strings"
	"testing"

	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/internal/cli/trial"
	"github.com/skein/skein/internal/mission"
	"github.com/skein/skein/internal/testsupport/standin"
)

// scratch gives commands a home and a folder for temporary files, which must stay empty.
func scratch(n *rig.Node) {
	dir := n.TB.TempDir()
	n.Env = append(n.Env, "HOME="+dir, "TMPDIR="+dir, "XDG_STATE_HOME="+dir)
	n.TB.Cleanup(func() {
		if _, err := os.Stat(n.Path("data")); !os.IsNotExist(err) {
			n.TB.Errorf("the data folder was touched: %v", err)
		}
		if left := rig.Must(os.ReadDir(dir)); len(left) > 0 {
			n.TB.Errorf("left behind: %v", left)
		}
	})
}

func TestDemo(t *testing.T) {
	t.Parallel()
	n := rig.NewNode(t, "demo", "this is no configuration")
	scratch(n)
	n.Env = append(n.Env, "SKEIN_CONTEXT=nowhere.json")
	tour := n.Skein("demo")
	has(t, tour, "a script in place of a model", "kill -9", "The script wrote this patch, not a model", "✓ The supervisor rolled version 4 back",
		"The proof: score 0.00 -> 1.00", "version 5 scored 1.00", "and the supervisor rolled it back")
	lacks(t, tour, "\x1b")
}

func TestDemoCleansUpWhenInterrupted(t *testing.T) {
	t.Parallel()
	n := rig.NewNode(t, "demo", "")
	scratch(n)
	demo := n.Command(rig.Patient(t), n.Binary, "demo")
	out := rig.Must(os.Create(n.Path("out")))
	defer out.Close()
	demo.Stdout = out
	rig.Check(t, demo.Start())
	rig.Eventually(t, func() error { return rig.Unless(strings.Contains(n.Read("out"), "\n2. "), "the demo has not begun") })
	rig.Check(t, demo.Process.Signal(os.Interrupt))
	if err := demo.Wait(); demo.ProcessState.ExitCode() != 130 {
		t.Errorf("the demo ended with %v", err)
	}
}

func TestTrialCountsOnlyWhatIsFixed(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "[improve]\nbudget = { usd = 90 }")
	scratch(w.Node)
	output, _ := w.Try("improve", "--trial", "--dry-run")
	has(t, output, "3,000,000 tokens or $900.00")
	if n := len(w.model.Requests()); n > 0 {
		t.Errorf("a dry run made %d requests", n)
	}

	// This model knows two of the bugs, and makes a patch that does not help for a third. Elsewhere it proposes nothing, which is right twice.
	bugs := trial.Bugs()
	known := []trial.Edit{bugs[0].Undo(), bugs[3].Undo(), {File: bugs[4].File, Old: bugs[4].New, New: "r.corrections > 1"}}
	w.part(missionPart, func(r standin.Request) standin.Reply {
		if r.Turn() == 0 {
			return calls(call("memory_search", arguments{"query": "orchestrator:main"}))
		}
		for _, edit := range known {
			source := trial.Find(`(?s)=== `+edit.File+` ===\n(.*?)\n=== `, r.Last().Text)
			if files, err := mission.Edit(edit).Apply(map[string]string{edit.File: source}); err == nil {
				return calls(proposal(edit.File, files[edit.File]))
			}
		}
		return say("I see nothing more.")
	})
	has(t, w.Skein("improve", "--trial"), "\nfixed      lines of code are run together, in code.go", "not fixed  different calls", "not fixed  an answer of the wrong form",
		"not fixed  the agent's instructions", "\nfixed      a tool has stale data", "Fixed 4 of 10")
	if all, missions := len(w.model.Requests()), len(w.requests(missionPart)); all != missions {
		t.Errorf("only %d of %d requests are missions'", missions, all)
	}
}
