//go:build ci

package kernel_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// TestCheckersCatchBrokenRules builds the simulation with one rule taken out, and expects a checker to say so.
func TestCheckersCatchBrokenRules(t *testing.T) {
	for name, m := range map[string]struct{ file, rule, without, caught string }{
		"the barrier before an action": {"batch.go", "k.afterBarrier(run.Job, run)", "k.do(run)", "before its start was on disk"},
		"the barrier before the model": {"model.go", "k.afterBarrier(call.Job, call)", "k.do(call)", "before request .* was on disk"},
		"the approval check":           {"batch.go", "call.Started == nil && call.Decision == nil &&", "false &&", "ran unapproved"},
		"never repeating a write":      {"batch.go", "call.Started.Effect == host.EffectWrite || ruling.Effect == host.EffectWrite ||", "", "ran twice"},
		"the agent's present rights":   {"rights.go", "rights.view = narrowed", "", "may no longer use it"},
		"reusing the loop's writes":    {"batch.go", "if k.reusesResult(call) {", "if false {", "ran twice|own write ran"},
		"asking in a fork":             {"fork.go", "= !request.Live", "= false", "not live"},
		// The simulation plays the journal, so this is its own fence. The store's tests try the real one.
		"the fence": {"sim_node_test.go", "n != n.node || ", "", "cannot be stored after|ran twice"},
	} {
		t.Run(name, func(t *testing.T) {
			original, err := filepath.Abs(m.file)
			if err != nil {
				t.Fatal(err)
			}
			source, err := os.ReadFile(original)
			if err != nil || strings.Count(string(source), m.rule) != 1 {
				t.Fatalf("%s does not hold %q exactly once: %v", m.file, m.rule, err)
			}
			mutant, overlay := filepath.Join(t.TempDir(), m.file), filepath.Join(t.TempDir(), "overlay.json")
			replace, _ := json.Marshal(map[string]map[string]string{"Replace": {original: mutant}})
			for path, data := range map[string][]byte{mutant: []byte(strings.Replace(string(source), m.rule, m.without, 1)), overlay: replace} {
				if err := os.WriteFile(path, data, 0o600); err != nil {
					t.Fatal(err)
				}
			}
			output, err := exec.CommandContext(t.Context(), "go", "test", "-overlay", overlay, "-vet=off", "-run", "TestSimulation", ".").CombinedOutput()
			if err == nil || !regexp.MustCompile(`seed \d+, thread .*(`+m.caught+`)`).Match(output) {
				t.Errorf("no checker said %q:\n%s", m.caught, output[max(0, len(output)-2000):])
			}
		})
	}
}
