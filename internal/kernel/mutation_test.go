//go:build ci

package kernel_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// mutants each rewrite one rule so that it is off while BROKEN is true, and name the checkers that must then speak.
var mutants = map[string]struct{ file, rule, rewritten, caught string }{
	"the barrier before an action": {"batch.go", "k.afterBarrier(run.Job, run)", "if BROKEN { k.do(run) } else { RULE }", "before its start was on disk"},
	"the barrier before the model": {"model.go", "k.afterBarrier(call.Job, call)", "if BROKEN { k.do(call) } else { RULE }", "before request .* was on disk"},
	"the approval check":           {"batch.go", "call.Started == nil && call.Decision == nil &&", "!BROKEN && RULE", "ran unapproved"},
	"never repeating a write":      {"batch.go", "call.Started.Effect == host.EffectWrite || ruling.Effect == host.EffectWrite", "!BROKEN && (RULE)", "ran twice"},
	"the agent's present rights":   {"rights.go", "rights.view = narrowed", "if !BROKEN { RULE }", "may no longer use it"},
	"reusing the loop's writes":    {"batch.go", "k.reusesResult(call)", "!BROKEN && RULE", "ran twice|own write ran"},
	"asking in a fork":             {"fork.go", "= !request.Live", "RULE && !BROKEN", "not live"},
	// The simulation plays the journal, so this is its own fence. The store's tests try the real one.
	"the fence": {"sim_node_test.go", "n != n.node", "RULE && !kernel.BROKEN", "cannot be stored after|ran twice|live state differs"},

	"marking a held thread":     {"batch.go", "k.markRunning()", "if !BROKEN { RULE }", "waits for nothing|nothing is going on"},
	"charging for a child":      {"batch.go", "finished.Spent = &result.Spent", "if !BROKEN { RULE }", "it was charged|its tree took"},
	"waiting until the time":    {"wait.go", "!k.now.Before(wait.Deadline)", "BROKEN || RULE", "may not end as"},
	"keeping a late result":     {"complete.go", "k.keepBlobs(finished, result)", `RULE; if BROKEN { finished.Output = "" }`, "is not the result of one call"},
	"running the edited call":   {"batch.go", "run.Call.Arguments = cmp.Or(ruling.Arguments, call.Effective().Arguments)", "if !BROKEN { RULE }", "ran unapproved"},
	"showing a sensitive edit":  {"approval.go", "edited.Sensitive", "RULE && !BROKEN", "nobody was shown"},
	"rights after a reload":     {"rights.go", "k.rights.agent != agent", "RULE && !BROKEN", "may no longer use it"},
	"settings after a reload":   {"settings.go", "agent.Settings == nil", "BROKEN || RULE", "its agent had been given"},
	"settings in an evaluation": {"settings.go", "s.Settings.Evaluation != nil", "RULE && !BROKEN", "should have kept the thread's settings"},
	"one model for a run":       {"settings.go", "agent.Models != nil", "(BROKEN || RULE)", "in the middle of a run"},
	"a lasting revocation":      {"settings.go", "settings.Evaluation = thread.Evaluation", "RULE; if BROKEN { settings.Grant.Withhold = nil }", "after it was revoked"},

	"moving off a version":   {"rollback.go", "k.world.RolledBack(version)", "RULE && !BROKEN", "after it was rolled back"},
	"rescuing a failure":     {"rollback.go", "k.startRun(events.CauseRescue)", "if !BROKEN { RULE }", "the rescue of .* is lost"},
	"rescuing only failures": {"rollback.go", "s.Ended.Verdict != events.VerdictSuspect", "RULE && !BROKEN", "nothing called for"},

	"storing a score":          {"score.go", "k.emit(&score)", "if !BROKEN { RULE }", "is stored 0 times"},
	"hearing the scorer once":  {"score.go", "score.Scorer && answer.ScorerRan", "RULE && !BROKEN", "is stored [2-9] times"},
	"replacing a score":        {"score.go", "record.Replaces = earlier.Value", "if !BROKEN { RULE }", "counts with two scores"},
	"not counting an end user": {"score.go", "answer.Score != earlier", "RULE || BROKEN && score.EndUser", "and counts 1 times with|counts with two scores"},
	"listing a score":          {"outbox.go", "thread := k.state.Thread()", "RULE; if BROKEN { thread.Score = nil }", "the index shows"},

	"no write in an evaluation":    {"batch.go", "ruling.Ask, ruling.Effect = false, host.EffectIdempotent", "RULE; if BROKEN { ruling.Effect = host.EffectRead }", "really ran in an evaluation"},
	"no approval in an evaluation": {"batch.go", "// An evaluation runs only the reads", "if BROKEN { ruling.Effect = host.EffectIdempotent; return ruling }\nRULE", "asked for approval in an evaluation"},
	"no rescue in an evaluation":   {"outcome.go", "k.state.Settings.Evaluation == nil", "(BROKEN || RULE)", "hid its fault"},
	"a child's evaluation":         {"children.go", "grant := &settings.Grant", "RULE; if BROKEN { settings.Evaluation = nil }", "whether it is a run of an evaluation"},
}

// TestCheckersCatchBrokenRules runs the simulation with one rule taken out, and expects a checker to say so.
func TestCheckersCatchBrokenRules(t *testing.T) {
	binary := buildMutants(t)
	for name, m := range mutants {
		t.Run(name, func(t *testing.T) {
			simulation := exec.CommandContext(t.Context(), binary, "-test.run", "TestSimulation")
			simulation.Env = append(os.Environ(), "BROKEN_RULE="+name)
			output, err := simulation.CombinedOutput()
			if err == nil || !regexp.MustCompile(`seed \d+, thread .*(`+m.caught+`)`).Match(output) {
				t.Errorf("no checker said %q:\n%s", m.caught, output[max(0, len(output)-2000):])
			}
		})
	}
}

// buildMutants builds one test binary that holds them all. BROKEN_RULE chooses among them.
func buildMutants(t *testing.T) (binary string) {
	sources := map[string]string{"broken.go": `package kernel; import "os"; func Broken(rule string) bool { return os.Getenv("BROKEN_RULE") == rule }`}
	for name, m := range mutants {
		if sources[m.file] == "" {
			sources[m.file] = string(must(os.ReadFile(m.file)))
		}
		if strings.Count(sources[m.file], m.rule) != 1 {
			t.Fatalf("%s does not hold %q exactly once", m.file, m.rule)
		}
		rewritten := strings.NewReplacer("BROKEN", fmt.Sprintf("Broken(%q)", name), "RULE", m.rule).Replace(m.rewritten)
		sources[m.file] = strings.Replace(sources[m.file], m.rule, rewritten, 1)
	}
	dir, replace := t.TempDir(), map[string]string{}
	write := func(name string, data []byte) string {
		path := filepath.Join(dir, name)
		return must(path, os.WriteFile(path, data, 0o600))
	}
	for file, source := range sources {
		replace[must(filepath.Abs(file))] = write(file, []byte(source))
	}
	overlay := write("overlay.json", must(json.Marshal(map[string]map[string]string{"Replace": replace})))
	binary = filepath.Join(dir, "mutants.test")
	if output, err := exec.CommandContext(t.Context(), "go", "test", "-c", "-o", binary, "-overlay", overlay, "-vet=off", ".").CombinedOutput(); err != nil {
		t.Fatalf("%v:\n%s", err, output)
	}
	return binary
}
