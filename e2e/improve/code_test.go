package improve

import (
	"strings"
	"testing"

	"github.com/skein/skein/client"
	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/testsupport/standin"
)

func TestCodeCallsAsksAndKeepsState(t *testing.T) {
	w := start(t, "")
	w.Write("long.txt", strings.Repeat("x", 600)+"tail")
	ask := w.script("ask", say("blue"))
	thread := w.run(client.Goal{Text: w.script("code",
		code(`text, _ := Call("read_file", map[string]any{"path": "long.txt"})`, `State["colour"] = Ask("`+ask+`")`, `unused := 1`, `len(text.(string))`),
		code(`fmt.Println("kept", State["last_return"], State["step_1_return"], State["colour"], len(State["last_read_file"].(string)))`),
		code("package main", `import "fmt"`, "func main() {", `FINAL(fmt.Sprint("it is ", State["colour"]))`, "}"),
	)}, completed)
	if thread.Answer != "it is blue" {
		t.Errorf("the answer is %q", thread.Answer)
	}
	seen := told(w.requests("code")[2])
	has(t, seen, "[return] 604", "kept 604 604 blue 604")
	lacks(t, seen, "xxx", "tail")
	if started, asked := logged[*events.ActionStarted](w, thread.ID), logged[*events.ModelRequested](w, thread.ID); len(started) != 1 || len(asked) != 4 || !asked[1].Aside {
		t.Errorf("the log has the actions %+v and the requests %+v", started, asked)
	}
	w.Skein("replay", thread.ID)
	if n := len(w.model.Requests()); n != 4 {
		t.Errorf("the model had %d requests", n)
	}
}

func TestAnApprovalInsideCodeSurvivesSIGKILL(t *testing.T) {
	w := start(t, "")
	thread := w.run(client.Goal{Text: w.script("code",
		code(`State["n"] = 1`),
		code(
			`State["n"] = State["n"].(float64) + 1`,
			`Call("shell", map[string]any{"command": "echo before >> marks"})`,
			`word := Ask("`+w.script("ask", say("blue"))+`")`,
			`_, first := Call("write_file", map[string]any{"path": "a.txt", "content": word})`,
			`_, second := Call("write_file", map[string]any{"path": "b.txt", "content": word})`,
			`Call("shell", map[string]any{"command": "echo after >> marks"})`,
			`FINAL(fmt.Sprint(State["n"], " ", first, " ", second))`),
	)}, waiting)
	w.crash()
	w.wantMarks("before")
	w.approve(thread)
	thread = w.wait(thread.ID, waiting)
	w.crash()
	w.Skein("deny", thread.Approvals[0].ID, "--reason", "One is enough.")
	has(t, w.wait(thread.ID, completed).Answer, "2 <nil> write_file: denied", "One is enough.")
	w.wantMarks("after", "before")
	if text, asks := w.Read("a.txt"), len(w.requests("ask")); text != "blue" || asks != 1 {
		t.Errorf("the file holds %q after %d asks", text, asks)
	}
	w.Skein("replay", thread.ID)
}

func TestCodeErrorsAndLimits(t *testing.T) {
	w := start(t, "")
	for name, c := range map[string]struct {
		code standin.Reply
		want string
	}{
		"undefined": {code("a := 1", "", "a += total"), "repl:3:6: undefined: total"},
		"panic":     {code("var list []int", `fmt.Println("so far")`, "list[2] = 1"), "so far\n[error] repl:3: panic"},
		"import":    {code(`import "os"`, `os.Remove("skein.toml")`), `package "os" is not available`},
		"memory":    {code("var all [][]byte", `for { all = append(all, []byte(strings.Repeat("x", 16<<20))) }`), "256 MiB"},
		"recursion": {code("func f(n int) int { return f(n+1) + 1 }", "f(0)"), "stack"},
		"output":    {code(`fmt.Println(strings.Repeat("word ", 1000000), "last")`), "word  last"},
		"ungranted": {code(`Call("shell", map[string]any{"command": "echo escaped >> marks"})`), "shell: not_found"},
	} {
		answer := w.run(client.Goal{Text: w.script(name, c.code), Actions: []string{"read_file"}}, completed).Answer
		if has(t, answer, c.want); len(answer) > 8200 {
			t.Errorf("%s: the model is told %d bytes", name, len(answer))
		}
	}
	w.wantMarks()

	bad, good := code("nothing()"), code("1")
	thread := w.run(client.Goal{Text: w.script("failing", bad, bad, bad, bad, good, bad, bad, bad, bad, bad)}, failed(host.ReasonCodeErrors))
	if n := len(logged[*events.CodeFinished](w, thread.ID)); n != 10 {
		t.Errorf("it failed after %d steps", n)
	}
	// Asks are charged, and code cannot go on past the budget.
	w.run(client.Goal{
		Text: w.script("asking", code(`for { Ask("`+w.script("ask", say("yes"))+`") }`)), Actions: []string{}, Budget: client.Budget{Tokens: new(400)},
	}, failed(host.ReasonTokenBudget))
}

func TestStopEndsCodeThatNeverWould(t *testing.T) {
	w := start(t, "")
	w.Skein("submit", "--id", "spin", w.script("spin", code(`Call("shell", map[string]any{"command": "echo began >> marks"})`, "for {}")))
	for event, err := range w.admin.Follow(w.ctx, "spin", 0) {
		if _, called := event.Body.(*events.ActionFinished); called || err != nil {
			break
		}
	}
	w.Skein("stop", "spin")
	w.wait("spin", client.Thread{Status: client.StatusStopped})
	w.wantMarks("began")
}

func TestAnAgentCanTurnCodeOff(t *testing.T) {
	w := start(t, "[agents.plain]\ncode_steps = false")
	reply := code(`FINAL("ran")`)
	goal := w.script("code", reply)
	if on, off := w.run(client.Goal{Text: goal}, completed), w.run(client.Goal{Text: goal, Agent: "plain"}, completed); on.Answer != "ran" || off.Answer != reply.Text {
		t.Errorf("the answers are %q and %q", on.Answer, off.Answer)
	}
	has(t, w.requests("code")[0].Messages[0].Text, "```repl")
	lacks(t, w.requests("code")[1].Messages[0].Text, "```repl")
}
