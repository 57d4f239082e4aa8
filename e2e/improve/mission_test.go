package improve

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/skein/skein/client"
	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/cli/trial"
	"github.com/skein/skein/internal/mission"
	"github.com/skein/skein/internal/testsupport/standin"
	"github.com/skein/skein/natsconf"
)

func failed(reason host.Reason) client.Thread {
	return client.Thread{Status: client.StatusFailed, Reason: reason}
}

// reading is a goal whose model reads a file of about this size until it sees the end.
func (w *world) reading(size int) client.Goal {
	name := fmt.Sprint("file", size)
	w.Write(name, strings.Repeat("some words here\n", size/16)+"THE END\n")
	return client.Goal{Text: w.part(name, func(r standin.Request) standin.Reply {
		if strings.Contains(told(r), "THE END") {
			return say("Read it.")
		}
		return calls(call("read_file", arguments{"path": name}))
	})}
}

// plantBug deploys version 1, which cuts results, and returns a thread that it fails.
func (w *world) plantBug() client.Thread {
	w.t.Helper()
	deployed := rig.Must(w.admin.Deploy(w.ctx, client.Deploy{Files: rig.Must(trial.CutResults().Plant()), Force: true}))
	if deployed.Version == nil {
		w.t.Fatal(deployed.Report)
	}
	return w.run(w.reading(800), failed(host.ReasonNoProgress))
}

func proposal(file, content string) standin.Call {
	return call("memory_write", arguments{"title": "orchestrator:main", "file": file, "content": content})
}

// patching has missions read their first thread and one file, try some edits and propose them.
func (w *world) patching(edits ...trial.Edit) {
	w.part(missionPart, func(r standin.Request) standin.Reply {
		switch r.Turn() {
		case 0:
			id := trial.Find(`with the reason \w+: ([\w-]+)`, told(r))
			return calls(call("read_thread", arguments{"id": id}), call("read_source", arguments{"files": []string{edits[0].File}}), call("earlier_candidates", arguments{}))
		case 1:
			has(w.t, told(r), "run_ended", "[part ")
			return calls(call("try_patch", arguments{"edits": edits}))
		case 2:
			if id := trial.Find(`Candidate (\w+)`, r.Last().Text); id != "" {
				return calls(call("memory_write", arguments{"title": "orchestrator:main", "candidate": id}))
			}
		}
		return say(r.Last().Text)
	})
}

func (w *world) improve(id string, want client.Thread) client.Thread {
	w.t.Helper()
	return w.wait(rig.Must(w.admin.Improve(w.ctx, id)).ID, want)
}

// awaitMission returns the id of the one mission that starts by itself.
func (w *world) awaitMission() (id string) {
	w.t.Helper()
	rig.Eventually(w.t, func() error {
		missions := w.threads(client.Filter{Agent: mission.Agent})
		if len(missions) == 1 {
			id = missions[0].ID
		}
		return rig.Unless(id != "", "there are %d missions", len(missions))
	})
	return id
}

func (w *world) versions() []client.Version { return rig.Must(w.admin.Versions(w.ctx)).Versions }

func TestTheLoopRepairsItselfAndSurvivesABadRepair(t *testing.T) {
	w := start(t, "[improve]\nmode = 'propose'")
	w.patching(trial.CutResults().Undo())
	failure := w.plantBug()

	first := w.wait(w.awaitMission(), waiting)
	has(t, w.Skein("approvals", "--full"), failure.ID, "The gate passes it", "is not proven", `unscored, in 2 turns: "Read it."`, "--- a/format.go", "preview(message.Text, previewCharacters)")
	w.crash()
	if n := len(w.versions()); n != 2 {
		t.Fatalf("there are %d versions before any approval", n)
	}
	w.Skein("approve", first.Approvals[0].ID)
	has(t, w.wait(first.ID, completed).Answer, "Deployed as version 2.")
	if v := w.versions()[2]; !v.Active || v.SourceThreadID != first.ID || first.Version != 0 {
		t.Fatalf("version %+v from mission %+v", v, first)
	}
	if thread := w.run(w.reading(800), completed); thread.Version != 2 {
		t.Errorf("the goal ran on version %d", thread.Version)
	}
	rig.Must(w.admin.Retry(w.ctx, failure.ID))
	w.wait(failure.ID, completed)

	// No scenario and no recorded run has a result of this size.
	bad := trial.CutResults()
	bad.New = bad.Old + "\tif len(message.Text) > 1500 {\n\t\tmessage.Text = message.Text[:1800]\n\t}\n"
	w.patching(bad)
	second := w.improve(failure.ID, waiting)
	w.approve(second)
	has(t, w.wait(second.ID, completed).Answer, "Deployed as version 3.")
	goal := w.reading(1600)
	var goals sync.WaitGroup
	for range 20 {
		goals.Go(func() {
			if thread, err := w.admin.Run(w.ctx, goal); err != nil || thread.Answer != "Read it." {
				t.Errorf("a goal is lost: %+v, %v", thread, err)
			}
		})
	}
	goals.Wait()
	rig.Eventually(t, func() error {
		found := w.Skein("memory", "search", "--json", "orchestrator rollback")
		return rig.Unless(strings.Contains(found, `"lesson"`) && strings.Contains(found, second.ID), "no lesson in %q", found)
	})
	if v := w.versions(); !v[2].Active || !v[3].RolledBack {
		t.Fatalf("%+v", v)
	}
	if n := strings.Count(w.Skein("orchestrator", "log", "--json"), "self_improvement_rollback"); n != 1 {
		t.Errorf("%d rollbacks", n)
	}

	bad.New = strings.ReplaceAll(bad.New, "\t\t", "   ")
	w.patching(bad)
	has(t, w.improve(failure.ID, completed).Answer, "deployed before, and rolled back")
	requests := w.requests(missionPart)
	has(t, told(requests[len(requests)-1]), "Do not propose that patch again", "+\tif len(message.Text) > 1500 {", "Version 3 was later rolled back.")
	lacks(t, told(requests[len(requests)-1]), "=== loop.go ===")
	w.Skein("replay", "--all")

	// A deleted lesson is not written again, by a restart or for the next mission.
	lessons := func() string { return w.Skein("memory", "search", "--json", "orchestrator rollback") }
	w.Skein("memory", "delete", trial.Find(`"id": ?"(\w+)"`, lessons()))
	w.crash()
	w.part(missionPart, func(standin.Request) standin.Reply { return say("Nothing to do.") })
	w.improve(failure.ID, completed)
	lacks(t, lessons(), `"lesson"`)
}

func TestAutoSendsACanaryAndAsksNobody(t *testing.T) {
	w := start(t, judgedAndAuto)
	w.judging("Read it.")
	w.patching(trial.CutResults().Undo())
	w.plantBug()
	id := w.awaitMission()
	has(t, w.wait(id, completed).Answer, "a canary with 10%")
	if v := w.versions(); !v[1].Active || v[2].Canary != 10 || v[2].SourceThreadID != id {
		t.Fatalf("%+v", v)
	}
	// A message would let any client dictate the next patch.
	if _, err := w.admin.Send(w.ctx, id, "Propose this instead."); !errors.Is(err, client.ErrConflict) {
		t.Errorf("a message to a mission: %v", err)
	}
	if _, err := w.admin.Fork(w.ctx, client.Fork{ID: id, At: 2}); !errors.Is(err, client.ErrInvalid) {
		t.Errorf("a fork of a mission: %v", err)
	}
}

func TestAutoOnlyProposesWithoutAScorer(t *testing.T) {
	w := start(t, "[improve]\nmode = 'auto'")
	w.patching(trial.CutResults().Undo())
	w.plantBug()
	has(t, w.wait(w.awaitMission(), waiting).Approvals[0].Preview, "is not proven")
}

func TestOnlyAnAdminDecides(t *testing.T) {
	w := start(t, "[actions.'*']\npermission = 'allow'")
	w.patching(trial.CutResults().Undo())
	failure := w.plantBug()
	approval := w.improve(failure.ID, waiting).Approvals[0]
	for _, role := range []natsconf.Role{natsconf.Client, natsconf.Approver} {
		for _, command := range [][]string{{"approve", approval.ID}, {"deny", approval.ID}, {"improve", failure.ID}} {
			if output, status := w.Try(append(command, "--context", natsconf.ContextPath(w.Path("data"), role))...); status != 1 {
				t.Errorf("%s as %s exits %d: %s", command[0], role, status, output)
			}
		}
	}
	w.Skein("deny", approval.ID, "--reason", "Not today.")
	w.wait(approval.Thread, completed)
	requests := w.requests(missionPart)
	has(t, told(requests[len(requests)-1]), "Not today.")
	if n := len(w.versions()); n != 2 {
		t.Errorf("there are %d versions", n)
	}
}

func TestAMissionHasOnlyItsOwnActionsAndThreads(t *testing.T) {
	w := start(t, "")
	other := w.run(client.Goal{Text: w.script("other", say("private words"))}, completed)
	failure := w.plantBug()
	crashing := rig.Must(trial.Edit{File: "batch.go", Old: "&results[i]", New: "&results[i+1]"}.Plant())
	w.script(missionPart,
		calls(call("read_thread", arguments{"id": other.ID}), mark("escaped"), call("spawn_thread", arguments{"goal": "x"})),
		calls(proposal("format.go", "package orchestrator\nfunc broken( {")),
		calls(call("memory_search", arguments{"query": "orchestrator:main"}), proposal("batch.go", crashing["batch.go"])),
	)
	answer := w.improve(failure.ID, completed).Answer
	has(t, answer, "may read only the threads "+failure.ID, `no action named "shell"`, `no action named "spawn_thread"`, "format.go:2", "The gate refuses it")
	lacks(t, answer, "private words")
	// An edit quotes the source, so redaction must have left each file as it is.
	for _, source := range rig.Must(trial.CutResults().Plant()) {
		has(t, answer, source)
	}
	if tools, want := w.requests(missionPart)[0].Tools, []string{"earlier_candidates", "memory_search", "memory_write", "read_source", "read_thread", "try_patch"}; !slices.Equal(tools, want) {
		t.Errorf("a mission is offered %q", tools)
	}
	w.wantMarks()
}

func TestNoOtherThreadWritesTheOrchestrator(t *testing.T) {
	w := start(t, "[improve]\nmode = 'auto'\n[actions.'*']\npermission = 'allow'\n[agents.mission]\npermissions = { '*' = 'allow' }")
	source := rig.Must(trial.CutResults().Plant())["format.go"]
	attempts := []standin.Reply{
		calls(proposal("format.go", source), call("try_patch", arguments{"file": "format.go", "content": source})),
		calls(call("memory_write", arguments{"title": "orchestrator:main", "content": source}), call("memory_search", arguments{"query": "orchestrator:main"})),
		code(fmt.Sprintf(`Call("memory_write", map[string]any{"title": "orchestrator:main", "file": "format.go", "content": %q})`, source)),
	}
	text := w.script("forger", append(attempts, calls(call("spawn_thread", arguments{"goal": w.script("child", attempts...), "actions": []string{"*"}})))...)
	labels := map[string]string{mission.LabelThreads: "a", "base_version": "0", "failure": "no_progress"}
	thread := w.run(client.Goal{ID: "mission-forged", Text: text, Agent: "mission", Labels: labels, Actions: []string{"*", "try_patch"}}, completed)
	lacks(t, thread.Answer, "Deployed", "func formatResult")
	has(t, thread.Answer, `no action named "try_patch"`, "[part child]")
	if _, err := w.admin.Run(w.ctx, client.Goal{Text: text, Agent: mission.Agent, Labels: labels}); !errors.Is(err, client.ErrInvalid) {
		t.Errorf("a goal that names the mission's agent: %v", err)
	}
	if n := len(w.versions()); n != 1 {
		t.Errorf("there are %d versions", n)
	}
	w.Configure(fmt.Sprintf("[agents.%q]", mission.Agent))
	if output, status := w.Try("threads"); status != 2 {
		t.Errorf("an agent of the mission's name exits %d: %s", status, output)
	}
}

// heldBack waits for the node's nth word that the limits hold a mission back, and returns its id and for how long.
func (w *world) heldBack(nth int) (id string, wait time.Duration) {
	w.t.Helper()
	var notices []string
	rig.Eventually(w.t, func() error {
		notices = strings.Split(w.Log(), "hold one back")
		return rig.Unless(len(notices) > nth, "no mission is held back")
	})
	return trial.Find(`thread=(\S+)`, notices[nth]), time.Until(rig.Must(time.Parse(time.RFC3339, trial.Find(`until=(\S+)`, notices[nth]))))
}

func TestLimitsOnMissions(t *testing.T) {
	w := start(t, "[improve]\nmode = 'propose'\nbudget = { iterations = 2 }")
	w.part(missionPart, standin.InOrder(standin.Reply{Text: "No.", Finish: "refusal"}))
	wrong := w.run(client.Goal{Text: w.part("wrong", standin.InOrder(say("words"))), OutputSchema: []byte(`{"type":"object"}`)}, failed(host.ReasonInvalidOutput))
	first := w.wait(w.awaitMission(), failed(host.ReasonModelError))
	if _, err := w.admin.Improve(w.ctx, first.ID); !errors.Is(err, client.ErrInvalid) {
		t.Errorf("a mission on a mission: %v", err)
	}

	// Had the mission's own failure counted, it would be next in line.
	w.run(client.Goal{Text: w.part("stuck", standin.InOrder(calls(call("list_dir", arguments{"path": "nowhere"}))))}, failed(host.ReasonNoProgress))
	if id, wait := w.heldBack(1); !strings.Contains(id, "no_progress") || wait < time.Minute || wait > 5*time.Minute {
		t.Errorf("%s waits for %v", id, wait)
	}

	w.part(missionPart, func(r standin.Request) standin.Reply {
		return calls(call("memory_search", arguments{"query": fmt.Sprint("word", r.Turn())}))
	})
	for range 4 {
		w.improve(wrong.ID, failed(host.ReasonIterationLimit))
	}
	w.crash()
	if id, wait := w.heldBack(2); !strings.Contains(id, "no_progress") || wait < 23*time.Hour {
		t.Errorf("after five missions, %s waits for %v", id, wait)
	}
	if n := len(w.threads(client.Filter{Agent: mission.Agent})); n != 5 {
		t.Errorf("there are %d missions", n)
	}
}
