package orchestratortest_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/skein/skein/host"
	ot "github.com/skein/skein/orchestratortest"
)

func saved(t *testing.T, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "saved.go")
	if err := os.WriteFile(path, data, 0o666); err != nil {
		t.Fatal(err)
	}
	return path
}

// recorder takes the failures of an author's test.
type recorder struct {
	testing.TB
	failures string
}

func (r *recorder) Errorf(format string, args ...any) { r.failures += fmt.Sprintf(format, args...) }

func (r *recorder) Fatalf(format string, args ...any) {
	r.Errorf(format, args...)
	runtime.Goexit()
}

func wantFailure(t *testing.T, want string, test func(testing.TB)) {
	t.Helper()
	r, done := &recorder{TB: t}, make(chan struct{})
	go func() {
		defer close(done)
		test(r)
	}()
	if <-done; !strings.Contains(r.failures, want) {
		t.Errorf("the test failed with %q, want %q", r.failures, want)
	}
}

// asking asks the model each question, and answers with its last reply's first so many bytes.
func asking(bytes int, questions ...string) ot.Loop {
	return ot.Native(func(h *host.Host, _ host.Input) host.Outcome {
		var text string
		for _, question := range questions {
			text = h.LLMComplete(host.Request{Messages: []host.Message{host.User(question)}}).Message.Text
		}
		return host.Completed(text[:bytes])
	})
}

func TestAFaultyScenarioFailsTheTest(t *testing.T) {
	for want, scenario := range map[string]ot.Scenario{
		"there is no call to approve":         {Cues: []ot.Cue{{Do: ot.Approve}}},
		"waits for action_started number 1":   {Cues: []ot.Cue{{After: "action_started", Do: ot.Stop}}},
		`"tool_called", which is no type`:     {Cues: []ot.Cue{{After: "tool_called", Do: ot.Stop}}},
		`unknown signal "halt"`:               {Cues: []ot.Cue{{Do: "halt"}}},
		"cannot read the script":              {ScriptFile: "testdata/missing.json"},
		"both a ScriptFile and replies":       {ScriptFile: "example/testdata/script.json", Replies: []ot.Reply{{}}},
		`action "no spaces"`:                  {Actions: map[string]ot.Action{"no spaces": {}}},
		"cannot play the scenario: the goal ": {Goal: " "},
	} {
		wantFailure(t, want, func(t testing.TB) { ot.Play(t, asking(0), scenario) })
	}
}

func TestSourceThatANodeRefusesFailsTheTest(t *testing.T) {
	path := saved(t, []byte("package orchestrator\n\nimport \"os\"\n\nfunc Run() { os.Exit(1) }\n"))
	wantFailure(t, "saved.go:3", func(t testing.TB) { ot.Source(t, path) })
}

func TestAPanicFailsTheThread(t *testing.T) {
	thread := ot.Play(t, asking(9, "a"), ot.Scenario{Replies: []ot.Reply{{Text: "short"}}})
	if thread.Reason != host.ReasonOrchestratorError || !strings.Contains(thread.Detail, "harness_test.go") {
		t.Errorf("got %s: %s", thread.Reason, thread.Detail)
	}
}

func TestNoActionIsReal(t *testing.T) {
	var result host.Result
	loop := ot.Native(func(h *host.Host, _ host.Input) host.Outcome {
		result = h.ExecuteAction(host.Call{Name: "http_fetch", Arguments: "{}"})
		return host.Completed(fmt.Sprint(h.GetActions().Names()))
	})
	if thread := ot.Play(t, loop, ot.Scenario{}); thread.Answer != "[]" || result.Error != host.ActionNotFound {
		t.Errorf("got the actions %s and the result %+v", thread.Answer, result)
	}
	ot.Play(t, loop, ot.Scenario{Actions: map[string]ot.Action{"http_fetch": ot.Returning("a page")}})
	if result.Output != "a page" {
		t.Errorf("the scenario's own http_fetch gave %+v", result)
	}
}

func TestACompiledLoopCannotChangeTheLog(t *testing.T) {
	thread := ot.Play(t, ot.Native(func(h *host.Host, in host.Input) host.Outcome {
		reply := h.LLMComplete(host.Request{Messages: in.History})
		reply.Message.Calls[0].Name = "changed"
		return host.Completed("done")
	}), ot.Scenario{Replies: []ot.Reply{ot.Calling("look", "{}")}})
	if file := string(thread.Export()); strings.Contains(file, "changed") || !strings.Contains(file, "look") {
		t.Errorf("the log is:\n%s", file)
	}
}

func TestAnExportedFileIsARegressionTest(t *testing.T) {
	scenario := ot.Scenario{Replies: []ot.Reply{{Text: "a long reply"}, {Text: "short"}}}
	file := saved(t, ot.Play(t, asking(5, "a", "b"), scenario).Export())

	ot.Replay(t, asking(5, "a", "b"), file)
	wantFailure(t, "-  b\n+  c\n", func(t testing.TB) { ot.Replay(t, asking(5, "a", "c"), file) })
	ot.Survive(t, asking(5, "a", "c"), file)
	wantFailure(t, "crashes: panic", func(t testing.TB) { ot.Survive(t, asking(9, "c", "d"), file) })
	wantFailure(t, "not an exported thread", func(t testing.TB) { ot.Replay(t, asking(5), "example/loop.go") })

	faulted := saved(t, ot.Play(t, asking(9, "a", "b"), scenario).Export())
	wantFailure(t, "crashes: panic", func(t testing.TB) { ot.Replay(t, asking(9, "a", "b"), faulted) })
	ot.Replay(t, asking(5, "a", "b"), faulted)
}
