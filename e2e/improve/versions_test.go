package improve

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/skein/skein/client"
	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/testsupport/standin"
	"github.com/skein/skein/natsconf"
)

func loop(statements string) map[string]string {
	return map[string]string{"loop.go": `package orchestrator
import "github.com/skein/skein/host"
func Run(h *host.Host, in host.Input) host.Outcome { ` + statements + ` }`}
}

func (w *world) deploy(request client.Deploy) client.Deployed {
	w.t.Helper()
	deployed := rig.Must(w.admin.Deploy(w.ctx, request))
	if deployed.Version == nil {
		w.t.Fatalf("the gate refused it: %+v", deployed.Report)
	}
	return deployed
}

func TestEachOrchestratorHasItsOwnVersions(t *testing.T) {
	w := start(t, "[agents.analyst]\norchestrator = 'planner'\n[agents.front]\ndelegates = ['analyst']")
	hello := w.script("hello", say("From the model."))
	answers := func(want ...string) {
		t.Helper()
		for i, agent := range []string{"default", "analyst"} {
			has(t, w.run(client.Goal{Text: hello, Agent: agent}, completed).Answer, want[i])
		}
	}
	answers("From the model.", "From the model.")
	w.deploy(client.Deploy{Name: "planner", Files: loop(`return host.Completed("Planned.")`)})
	answers("From the model.", "Planned.")
	delegating := w.script("front", calls(call("spawn_thread", arguments{"goal": hello, "agent": "analyst"})))
	has(t, w.run(client.Goal{Text: delegating, Agent: "front"}, completed).Answer, "Planned.")

	w.deploy(client.Deploy{Files: loop(`return host.Completed("Main.")`)})
	w.deploy(client.Deploy{Name: "planner", Files: loop(`panic("oops")`), Force: true})
	for range 3 {
		answers("Main.", "Planned.")
	}
	planner := w.admin.Orchestrator("planner")
	rig.Eventually(t, func() error {
		return rig.Unless(rig.Must(planner.Versions(w.ctx)).Versions[2].RolledBack, "version 3 is still in service")
	})
	w.crash()
	var got []string
	for _, name := range []string{"main", "planner"} {
		list := rig.Must(w.admin.Orchestrator(name).Versions(w.ctx))
		for _, v := range list.Versions {
			got = append(got, fmt.Sprintf("%s %d: %d runs, active %v;", v.Orchestrator, v.Version, v.Runs, v.Active))
		}
		got = append(got, fmt.Sprint(len(list.Log), " events;"))
	}
	has(t, strings.Join(got, " "), "main 0: 3 runs, active false; main 2: 3 runs, active true; 1 events; "+
		"planner 0: 1 runs, active false; planner 1: 5 runs, active true; planner 3: 3 runs, active false; 3 events;")

	refusal, _ := w.Try("orchestrator", "rollback", "1")
	has(t, refusal, "--name planner")
	has(t, w.Skein("orchestrator", "rollback", "--name", "planner"), "Version 0 is active")
	answers("Main.", "From the model.")
	if _, err := w.admin.Deploy(w.ctx, client.Deploy{Name: "a b", Files: loop(`panic(1)`)}); !errors.Is(err, client.ErrInvalid) {
		t.Errorf("a name with a space: %v", err)
	}
	w.Skein("replay", "--all")
}

func TestNotesAreVersionedLikeSource(t *testing.T) {
	w := start(t, "[agents.support]\ninstructions = 'Be kind.'")
	goal := client.Goal{Agent: "support", Text: w.part("echo", func(r standin.Request) standin.Reply {
		return say(fmt.Sprint(strings.Contains(r.Messages[0].Text, "Be kind.\n\nSign as Sam."), strings.Contains(string(r.Body), `\n\nPaths are relative.`)))
	})}
	has(t, w.run(goal, completed).Answer, "false false")
	deployed := w.deploy(client.Deploy{Files: map[string]string{
		"notes/support.md": "Sign as Sam.\r\n", "notes/tools/read_file.md": "Paths are relative.", "notes/suport.md": "A typo.", "notes/tools/reed.md": "Another.",
	}})
	has(t, fmt.Sprint(deployed.Report.Findings), "+  Sign as Sam.")
	has(t, fmt.Sprint(deployed.Report.Warnings), "notes/suport.md", "notes/tools/reed.md")
	w.crash()
	noted := w.run(goal, completed)
	has(t, noted.Answer, "true true")
	has(t, w.run(client.Goal{Text: goal.Text}, completed).Answer, "false true")

	w.Skein("orchestrator", "export", "1", "loop")
	has(t, w.Skein("orchestrator", "check", "loop"), "3 same, 0 differ")
	w.Write("loop/notes/tools/read_file.md", "Paths are absolute.")
	has(t, w.Skein("orchestrator", "diff", "1", "loop"), "+Paths are absolute.")
	has(t, w.Skein("orchestrator", "check", "loop"), "0 same, 3 differ", "Paths are absolute.")
	w.Write("loop/notes/support.txt", "Misnamed.")
	refusal, _ := w.Try("orchestrator", "check", "loop")
	has(t, refusal, "notes/support.txt", "notes/AGENT.md")

	w.Skein("orchestrator", "rollback")
	rig.Must(w.admin.Send(w.ctx, noted.ID, "And now?"))
	has(t, w.wait(noted.ID, completed).Answer, "false false")
	w.Skein("replay", "--all")
}

func TestAnswersThatAreWorseAreRefusedOrTakenBack(t *testing.T) {
	w := start(t, "[supervisor]\nprobation = 1000")
	goal := client.Goal{Text: w.script("sum", say("It is 42."))}
	w.Skein("score", w.run(goal, completed).ID, "1")
	shrug := client.Deploy{Files: loop(`return host.Completed("I do not know.")`), Canary: 50}
	if report := rig.Must(w.admin.Check(w.ctx, shrug)); report.Passed || !report.Findings[0].Spoiled || len(w.model.Requests()) != 1 {
		t.Fatalf("%+v", report)
	}

	shrug.Force = true
	w.deploy(shrug)
	for !w.versions()[1].RolledBack {
		thread := w.run(goal, completed)
		w.Skein("score", thread.ID, fmt.Sprint(strings.Count(thread.Answer, "42")))
	}
	log := rig.Must(w.admin.Versions(w.ctx)).Log
	var e events.Event
	rig.Check(t, e.UnmarshalJSON(log[len(log)-1]))
	if scores := e.Body.(*events.SelfImprovementRollback).Scores; scores[0].Verdict != "worse" || scores[0].Canary.Mean != 0 || scores[0].Parent.Mean != 1 {
		t.Errorf("the evidence is %v", scores)
	}
	has(t, w.Skein("orchestrator", "list"), "1.00 of", "0.00 of")
}

func TestAScorerDecidesOnCanaries(t *testing.T) {
	w := start(t, "[supervisor]\nprobation = 2\n[agents.default.scorer]\nsubject = 'tools.score'")
	scorer := w.ConnAs(natsconf.Tool)
	rig.Must(scorer.Subscribe("tools.score", func(m *nats.Msg) {
		_ = m.Respond(fmt.Appendf(nil, `{"value": %d}`, min(1, strings.Count(string(m.Data), "It is right.")))) // the test fails if no score comes
	}))
	rig.Check(t, scorer.Flush())
	w.deploy(client.Deploy{Files: loop(`return host.Completed("It is right.")`)})
	for i, answer := range []string{"I do not know.", "It is right. Really."} {
		w.deploy(client.Deploy{Files: loop(fmt.Sprintf("return host.Completed(%q)", answer)), Canary: 50, Force: true})
		for w.versions()[2+i].Canary > 0 {
			w.run(client.Goal{Text: "Is it?"}, completed)
		}
	}
	if v := w.versions(); !v[2].RolledBack || !v[3].Active || v[3].Score.Count < 20 {
		t.Errorf("%+v", v)
	}
}
