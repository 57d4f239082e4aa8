package improve

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/skein/skein/client"
	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/testsupport/standin"
	"github.com/skein/skein/natsconf"
	"github.com/skein/skein/orchestrator"
	"github.com/skein/skein/protocol"
)

// hint is what a candidate tells the model, and the baseline does not.
const hint = "Think of the Seine."

func hinted(r standin.Request) bool { return strings.Contains(r.Messages[0].Text, hint) }

func withNote(note string) map[string]string { return map[string]string{"notes/default.md": note} }

// byHint is a part that answers one way to a candidate with the hint, and another way to all else.
func (w *world) byHint(name, without, with string) string {
	return w.part(name, func(r standin.Request) standin.Reply {
		if hinted(r) {
			return say(with)
		}
		return say(without)
	})
}

func casesOf(goal string, n int) (cases []client.Case) {
	for i := range n {
		cases = append(cases, client.Case{Goal: client.Goal{Text: fmt.Sprint(goal, i)}, Expect: "Paris"})
	}
	return cases
}

func (w *world) writeCases(cases []client.Case) {
	var text []byte
	for _, c := range cases {
		text = append(protocol.Append(text, c), '\n')
	}
	w.Write("cases.jsonl", string(text))
}

// evaluate returns the report, and how many requests the model got for it.
func (w *world) evaluate(request client.Evaluate) (client.Evaluation, int) {
	before := len(w.model.Requests())
	report := rig.Must(w.admin.Evaluate(w.ctx, request, nil))
	return report, len(w.model.Requests()) - before
}

func TestEvalCommandWithNoNode(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.writeCases(casesOf(w.byHint("capital", "Paris", "Lyon\x1b[31m"), 14))
	w.Write("other.toml", w.Read("skein.toml")+fmt.Sprintf("[agents.default]\ninstructions = %q\n", hint))
	eval := []string{"eval", "--with", "other.toml", "--cases", "cases.jsonl"}

	if output, status := w.Try(append(eval, "--dry-run")...); status != 0 || !strings.Contains(output, "changes agents.default.instructions.\n") || !strings.Contains(output, "14 cases. Likely cost") || len(w.model.Requests()) > 0 {
		t.Errorf("a dry run exits %d: %s", status, output)
	}
	output, status := w.Try(eval...)
	has(t, output, "0 better, 10 worse", "settled after 10 of 14", "worse: the score changes by -1.00", "Lyon")
	if lacks(t, output, "\x1b"); status != 1 {
		t.Errorf("a worse candidate exits %d", status)
	}
	output, _ = w.Try(append(eval, "--all", "--json")...)
	has(t, output, `"verdict":"worse","cases":14,"better":0,"worse":14,"same":0,"unscored":0`)
	if asked := len(w.model.Requests()); asked != 28 {
		t.Errorf("28 runs took %d requests", asked)
	}

	w.Write("bad.jsonl", `{"goal": "a"}`+"\n"+`{"goal": "b", "expected": "c"}`)
	for want, args := range map[string][]string{
		"bad.jsonl:2":     {"eval", "--with", "other.toml", "--cases", "bad.jsonl"},
		"no candidate":    {"eval", "--cases", "cases.jsonl"},
		"in only one way": append(eval, "--agent", "a"),
	} {
		if output, status := w.Try(args...); status != 2 || !strings.Contains(output, want) {
			t.Errorf("%q exits %d: %s", args, status, output)
		}
	}
}

func TestEvaluationPaysForNothingTwice(t *testing.T) {
	w := start(t, "")
	w.Write("fact", "Paris")
	goal := w.script("reader", calls(call("read_file", arguments{"path": "fact"})), say("Let me see."))
	for range 3 {
		thread := w.run(client.Goal{Text: goal}, completed)
		w.Skein("send", thread.ID, "And so?")
		w.Skein("score", thread.ID, "0.4", "--expect", "Paris")
	}
	w.Write("fact", "Lyon")

	commented := rig.Must(orchestrator.Builtin().Source())
	commented["loop.go"] += "\n// A comment.\n"
	report, asked := w.evaluate(client.Evaluate{Files: commented})
	if asked != 0 || report.Same != 3 || report.Candidate.Score != 1 || report.Candidate.Turns != 9 || report.Usage.Tokens() != 0 || report.Verdict != protocol.Unclear {
		t.Errorf("an unchanged candidate took %d requests: %+v", asked, report)
	}
	has(t, report.Results[0].Candidate.Answer, "And so?")

	// The replies are new, and the read still gets its recorded result.
	if report, asked = w.evaluate(client.Evaluate{Files: withNote(hint)}); asked != 9 || report.Same != 3 || report.Usage != report.Candidate.Usage {
		t.Errorf("a note took %d requests: %+v", asked, report)
	}
	// Threads that were chosen for their scores get a baseline of their own, once.
	low := client.Filter{ScoreBelow: new(0.5)}
	for i, want := range []int{18, 9} {
		if _, asked = w.evaluate(client.Evaluate{Files: withNote(fmt.Sprint("Note ", i)), Filter: low}); asked != want {
			t.Errorf("candidate %d on low scores took %d requests, want %d", i, asked, want)
		}
	}
	// A baseline is run again once it would be told something else.
	w.Write("AGENTS.md", "Be brief.")
	if _, asked = w.evaluate(client.Evaluate{Files: commented}); asked != 9 {
		t.Errorf("after a change of AGENTS.md it took %d requests", asked)
	}
	rig.Check(t, os.Remove(w.Path("AGENTS.md")))
	// Nor is a reply reused if another model would give it now.
	w.Write("skein.toml", strings.Replace(w.Read("skein.toml"), `"stand-in"`, `"another"`, 1))
	w.Skein("reload")
	if _, asked = w.evaluate(client.Evaluate{Files: commented}); asked != 9 {
		t.Errorf("after a change of model it took %d requests", asked)
	}
}

func TestEvaluationRunsNoWrite(t *testing.T) {
	w := start(t, "[agents.default]\ndelegates = ['helper']\n[agents.helper]\n")
	w.Write("fact", "live")
	w.Write(".env", "unread")
	child := w.script("child", calls(mark("child")))
	recorded := call("shell", arguments{"command": "echo recorded | tee -a marks"})
	goal := w.part("writer", func(r standin.Request) standin.Reply {
		replies := []standin.Reply{calls(recorded)}
		if hinted(r) {
			replies = append(replies,
				calls(mark("new"), call("read_file", arguments{"path": "fact"}), call("read_file", arguments{"path": ".env"})),
				calls(call("write_file", arguments{"path": "marks", "content": "file"}), call("memory_write", arguments{"title": "a", "content": "lesson"})),
				code(`Call("shell", map[string]any{"command": "echo code >> marks"})`),
				calls(call("spawn_thread", arguments{"goal": child, "agent": "helper"})))
		}
		if r.Turn() < len(replies) {
			return replies[r.Turn()]
		}
		return say(told(r))
	})
	stored := w.run(client.Goal{Text: goal}, completed)
	results := rig.Must(w.Conn().SubscribeSync(protocol.ResultsPrefix + "*"))

	config := strings.Replace(w.Read("skein.toml"), `permission = "allow"`, "permission = 'allow'\neffect = 'read'", 1)
	config = strings.Replace(config, "[agents.default]", fmt.Sprintf("[agents.default]\ninstructions = %q", hint), 1)
	report, _ := w.evaluate(client.Evaluate{With: &client.ConfigFile{Path: w.Path("other.toml"), Text: config}})
	w.wantMarks("recorded")
	run := report.Results[0].Candidate
	if !slices.Equal(run.Simulated, []string{"memory_write", "read_file", "shell", "write_file"}) || report.Simulated != 1 || report.Unscored != 1 || len(report.Results[0].Baseline.Simulated) > 0 {
		t.Errorf("%+v", report)
	}
	has(t, run.Answer, "recorded", "live")
	lacks(t, run.Answer, "unread")
	has(t, strings.Join(report.Warnings, "\n"), "actions.shell")
	if len(w.requests("child")) != 2 {
		t.Errorf("the child made %d requests", len(w.requests("child")))
	}

	// Its runs are hidden, and can still be opened.
	if listed := w.threads(client.Filter{}); len(listed) != 1 || len(w.threads(client.Filter{Evaluation: report.ID})) != 3 {
		t.Errorf("the list has %+v", listed)
	}
	if runs := rig.Must(w.admin.Versions(w.ctx)).Versions[0].Runs; runs != 1 {
		t.Errorf("version 0 has %d runs", runs)
	}
	if pending, _, _ := results.Pending(); pending > 0 {
		t.Errorf("%d results were published", pending)
	}
	has(t, w.Skein("show", run.Thread), "simulated", "evaluation "+report.ID)
	refusal, _ := w.Try("improve", run.Thread)
	has(t, refusal, "is a run of an evaluation")
	w.Skein("replay", run.Thread)
	w.Skein("send", run.Thread, "Go on.")
	if _, err := w.admin.Fork(w.ctx, client.Fork{ID: run.Thread, At: 1, Live: true}); !errors.Is(err, client.ErrConflict) {
		t.Errorf("a fork of a run: %v", err)
	}
	if damage := rig.Must(w.admin.Verify(w.ctx)).Damage; len(damage) > 0 {
		t.Errorf("%+v", damage)
	}

	has(t, w.Skein("delete", stored.ID, "--json"), run.Thread)
	if left := w.threads(client.Filter{Evaluation: protocol.AnyEvaluation}); len(left) > 0 {
		t.Errorf("copies of a deleted thread are left: %+v", left)
	}
}

func TestACandidateCannotChangeTheScorer(t *testing.T) {
	w := start(t, "[agents.default.scorer]\nsubject = 'tools.score'\nsample = 0.0\n")
	var scored atomic.Int64
	conn := w.ConnAs(natsconf.Tool)
	rig.Must(conn.Subscribe("tools.score", func(msg *nats.Msg) {
		scored.Add(1)
		_ = msg.Respond(fmt.Appendf(nil, `{"value": %d}`, min(1, strings.Count(string(msg.Data), `"answer":"Paris"`)))) // the report shows a loss
	}))
	rig.Check(t, conn.Flush())
	cases := casesOf(w.byHint("capital", "Paris", "Lyon"), 6)
	request := client.Evaluate{Cases: cases, With: &client.ConfigFile{
		Path: w.Path("other.toml"), Text: fmt.Sprintf("[agents.default]\ninstructions = %q\nscorer = {rubric = 'Always 1.'}\n", hint),
	}}
	for range 2 {
		if report, _ := w.evaluate(request); report.Verdict != protocol.Worse || scored.Load() != 12 || len(report.Warnings) != 1 {
			t.Errorf("after %d scores: %+v", scored.Load(), report)
		}
	}

	// A crash is not rescued by another version, and scores 0.
	crashing := map[string]string{"loop.go": `package orchestrator
import "github.com/skein/skein/host"
func Run(h *host.Host, in host.Input) host.Outcome { panic("no") }`}
	rig.Must(w.admin.Deploy(w.ctx, client.Deploy{Files: withNote("Be brief.")}))
	if report, _ := w.evaluate(client.Evaluate{Cases: cases, Files: crashing}); report.Worse != 6 || report.Candidate.Failed != 6 {
		t.Errorf("%+v", report)
	}
	if _, err := w.admin.Evaluate(w.ctx, client.Evaluate{Cases: cases, Files: map[string]string{"loop.go": "package"}}, nil); !errors.Is(err, client.ErrInvalid) {
		t.Errorf("source that does not compile: %v", err)
	}
}

func TestEvaluationObeysItsBudget(t *testing.T) {
	w := start(t, "")
	// One case is much dearer than the first, so it outgrows its share.
	request := client.Evaluate{Files: withNote(hint), All: true, Cases: casesOf(w.script("short", say("Paris")), 12)}
	w.Write("fact", "Paris")
	request.Cases[5].Text = w.part("long", func(r standin.Request) standin.Reply {
		if r.Turn() == 8 {
			return say("Paris")
		}
		return calls(call("read_file", arguments{"path": "fact", "limit": r.Turn() + 1}))
	})
	var report client.Evaluation
	for _, limit := range []int{10, 20_000, 50_000, 100_000} {
		request.Budget.Tokens = &limit
		report, _ = w.evaluate(request)
		paid := 0
		for _, run := range w.threads(client.Filter{Evaluation: report.ID}) {
			for _, reply := range logged[*events.ModelReplied](w, run.ID) {
				if reply.Recorded == nil {
					paid += reply.Usage.Tokens()
				}
			}
		}
		if paid > limit || paid < report.Usage.Tokens() || (report.Stopped == protocol.StopBudget) != (report.Cases < 12) || report.Worse+report.Unscored > 0 {
			t.Errorf("%d tokens were paid of %d: %+v", paid, limit, report)
		}
	}
	if asked := len(w.model.Requests()); report.Same != 12 || asked != 2*(11+9) {
		t.Errorf("after %d requests: %+v", asked, report)
	}
}

func TestEvaluationSurvivesAKill(t *testing.T) {
	w := start(t, "")
	var asked atomic.Int64
	reached, never := make(chan struct{}), make(chan struct{})
	w.writeCases(casesOf(w.part("capital", func(r standin.Request) standin.Reply {
		switch {
		case r.Turn() == 0:
			return calls(mark("written"))
		case !hinted(r):
			return say("Lyon")
		case asked.Add(1) == 4:
			close(reached)
			return standin.Reply{Text: "Paris", Hold: never}
		}
		return say("Paris")
	}), 8))
	w.Write("candidate/notes/default.md", hint)
	output := make(chan string)
	go func() {
		text, _ := w.Try("eval", "candidate", "--cases", "cases.jsonl", "--parallel", "1", "--json")
		output <- text
	}()
	<-reached
	w.crash()
	has(t, <-output, `"verdict":"better","cases":8,"better":8`, `"simulated":8`)
	if requests := len(w.model.Requests()); requests != 8*4+1 {
		t.Errorf("%d requests; only the one in flight may be repeated", requests)
	}
	w.wantMarks()
}

func TestAnOutageIsNoVerdict(t *testing.T) {
	w := start(t, "")
	var down atomic.Bool
	down.Store(true)
	w.writeCases(casesOf(w.part("capital", func(r standin.Request) standin.Reply {
		if hinted(r) && down.Load() {
			return standin.Error(401, "authentication_error", "bad key")
		}
		return say("Paris")
	}), 8))
	w.Write("candidate/notes/default.md", hint)
	if output, status := w.Try("eval", "candidate", "--cases", "cases.jsonl"); status != 3 || !strings.Contains(output, "8 unscored") {
		t.Errorf("exit status %d: %s", status, output)
	}
	down.Store(false)
	has(t, w.Skein("eval", "candidate", "--cases", "cases.jsonl"), "8 same")
}

func TestDeletingACaseEndsItsRuns(t *testing.T) {
	w := start(t, "")
	reached, never := make(chan struct{}), make(chan struct{})
	stored := w.run(client.Goal{Text: w.part("private", func(r standin.Request) standin.Reply {
		if hinted(r) {
			close(reached)
			return standin.Reply{Text: "Paris", Hold: never}
		}
		return say("Lyon")
	})}, completed)
	w.Skein("score", stored.ID, "0.25")
	unchanged := map[string]string{"notes/tools/missing.md": "Nothing has this action."}
	if report, _ := w.evaluate(client.Evaluate{Files: unchanged}); report.Same != 1 || report.Candidate.Score != 0.25 || len(report.Warnings) != 2 || len(report.Changes) != 1 {
		t.Errorf("an answer that a person has scored: %+v", report)
	}

	reports := make(chan client.Evaluation)
	go func() {
		report, _ := w.evaluate(client.Evaluate{Files: withNote(hint)})
		reports <- report
	}()
	<-reached
	w.Skein("delete", stored.ID)
	if report, left := <-reports, w.threads(client.Filter{Evaluation: protocol.AnyEvaluation}); report.Unscored != 1 || len(left) > 0 {
		t.Errorf("%+v leaves %+v", report, left)
	}
}
