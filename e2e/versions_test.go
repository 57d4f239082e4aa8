package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/skein/skein/client"
	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/testsupport/standin"
	"github.com/skein/skein/protocol"
)

// history lists the versions' log, such as "deployed 1, rollback 1>0".
func (s *site) history() string {
	var list []string
	for _, e := range rig.Must(events.Decode(protocol.Marshal(rig.Must(s.c.Versions(s.ctx)).Log))) {
		switch body := e.Body.(type) {
		case *events.VersionDeployed:
			list = append(list, fmt.Sprint("deployed ", body.Version))
		case *events.SelfImprovementRollback:
			list = append(list, fmt.Sprintf("rollback %d>%d", body.From, body.To))
		default:
			list = append(list, body.Type())
		}
	}
	return strings.Join(list, ", ")
}

func (s *site) awaitHistory(want string) {
	s.t.Helper()
	rig.Eventually(s.t, func() error {
		got := s.history()
		if !strings.HasPrefix(want, got) {
			s.t.Fatalf("the versions' log is %q, want %q", got, want)
		}
		return rig.Unless(got == want, "the versions' log is %q, want %q", got, want)
	})
}

// runMany runs tasks at once, each of which must complete with one write.
func (s *site) runMany(prefix string, count int) (logs [][]client.Event) {
	s.t.Helper()
	var all errgroup.Group
	for i := range count {
		all.Go(func() error {
			id := fmt.Sprint(prefix, i)
			ended, err := s.c.Run(s.ctx, client.Goal{ID: id, Text: task(id)})
			return errors.Join(err, rig.Unless(ended.Answer == "Done." && s.lab.count(id) == 1, "%d writes, and %+v", s.lab.count(id), ended))
		})
	}
	rig.Check(s.t, all.Wait())
	for i := range count {
		logs = append(logs, s.log(fmt.Sprint(prefix, i)))
	}
	return logs
}

func TestAPanickingVersionUnderLoad(t *testing.T) { badVersionUnderLoad(t, "panics").replays() }

func badVersionUnderLoad(t *testing.T, bad string) *site {
	s := start(t, "")
	s.deploy("moody")
	s.deploy(bad)
	rescued := 0
	for _, log := range s.runMany("t", 100) {
		if got := runs(log); got != "1:goal" {
			equal(t, "runs", got, "2:goal 1:rescue")
			rescued++
		}
	}
	if rescued < 3 {
		t.Errorf("only %d threads met the bad version", rescued)
	}
	s.awaitHistory("deployed 1, deployed 2, rollback 2>1")
	s.crash()
	equal(t, "the version after a restart", s.run("later").Version, 1)
	equal(t, "the versions' log", s.history(), "deployed 1, deployed 2, rollback 2>1")
	return s
}

func TestARescueIsRescuedInTurn(t *testing.T) {
	s := start(t, "")
	s.deploy("moody")
	s.deploy("panics")
	th := s.begin("a")
	th.asked().call(tool("write", "first"))
	th.asked().call(tool("guarded", "second"))
	approval := th.approval()
	s.crash()
	s.ok(s.c.Approve(s.ctx, approval.ID, "the test"))
	th.asked().say("panic")
	contains(t, th.finish().text("tool"), "did first", "did second")
	equal(t, "runs", runs(th.log()), "2:goal 1:rescue 0:rescue")
	s.lab.saw("first second")
	s.replays()
}

func TestFailuresCountInARowAndSurviveAKill(t *testing.T) {
	s := start(t, "")
	s.deploy("moody")
	for _, id := range []string{"fail1", "fail2", "succeed", "fail3", "fail4"} {
		ended := s.run(id)
		equal(t, id+": the version", ended.Version, 1)
		equal(t, id+": completed", ended.Status == client.StatusCompleted, id == "succeed")
	}
	s.crash()
	s.crash()
	equal(t, "what the third failure's client is told", s.run("fail5").Status, client.StatusCompleted)
	equal(t, "its runs", runs(s.log("fail5")), "1:goal 0:rescue")
	s.crash()
	s.awaitHistory("deployed 1, rollback 1>0")
	var rollback client.Event
	rig.Check(t, protocol.Unmarshal(rig.Must(s.c.Versions(s.ctx)).Log[1], &rollback))
	var blamed []string
	for _, run := range rollback.Body.(*events.SelfImprovementRollback).Failures {
		blamed = append(blamed, run.Thread)
	}
	equal(t, "the failures in a row", fmt.Sprint(blamed), "[fail3 fail4 fail5]")
	equal(t, "the next goal's version", s.run("next").Version, 0)

	// Only a person brings it back, and then it starts with a clean record.
	s.deploy("moody")
	s.run("fail6")
	equal(t, "the version deployed again", s.run("again").Version, 2)
}

func TestAnOutageRollsNothingBack(t *testing.T) {
	s := start(t, "retry_for = '0s'\n[supervisor]\nfailures = 2")
	s.deploy("moody")
	for i := range 6 {
		th, reply, reason := s.begin(fmt.Sprint("t", i)), standin.Error(503, "overloaded", "Down."), host.ReasonModelUnavailable
		if i >= 3 {
			reply, reason = standin.Error(401, "authentication_error", "Who?"), host.ReasonModelAuth
		}
		th.asked().reply(reply)
		equal(t, "the version", th.fails(reason).Version, 1)
	}
	// Two true failures show that the supervisor has read past the outage, and what it counted.
	s.run("fail1")
	s.run("fail2")
	equal(t, "the runs after the outage", runs(s.log("fail2")), "1:goal 0:rescue")
	s.awaitHistory("deployed 1, rollback 1>0")
	if rollback := string(rig.Must(s.c.Versions(s.ctx)).Log[1]); strings.Contains(rollback, "model_") {
		t.Errorf("the outage counted: %s", rollback)
	}
}

func TestARunawayEndsOnlyItsOwnRun(t *testing.T) {
	t.Parallel()
	for how, named := range map[string]string{"panic": "The model said to", "loop": "CPU", "recurse": "stack", "hoard": "memory"} {
		t.Run(how, func(t *testing.T) {
			s := start(t, "")
			s.deploy("moody")
			inTool, inModel, guilty := s.begin("tool"), s.begin("model"), s.begin("guilty")
			inTool.asked().call(heldTool("write", "tool"))
			write := s.lab.held()
			inModel.asked().call(tool("write", "model"))
			inFlight := inModel.asked()
			guilty.asked().call(tool("write", "guilty"))
			guilty.asked().say(how)
			contains(t, guilty.finish().text("tool"), "did guilty")
			equal(t, "the guilty thread's runs", runs(guilty.log()), "1:goal 0:rescue")
			contains(t, bodies[events.RunEnded](guilty.log())[0].Detail, named)

			write.release()
			inTool.finish()
			inFlight.say("Done.")
			for _, th := range []*thread{inTool, inModel} {
				th.settles(client.StatusCompleted)
				equal(t, th.id+": runs", runs(th.log()), "1:goal")
				equal(t, th.id+": outcomes", th.outcomes(), "ok")
				equal(t, th.id+": requests", s.requests(th.id), 2)
			}
			s.lab.saw("tool model guilty")
			s.replays()
		})
	}
}

func TestARunKeepsItsVersion(t *testing.T) {
	s := start(t, "")
	onZero := s.begin("zero")
	onZero.asked().call(tool("guarded", "zero"))
	s.deploy("moody")
	onOne := s.begin("one")
	onOne.asked().call(tool("guarded", "one"))
	onZero.approval()
	onOne.approval()

	s.deploy("panics")
	s.crash()
	s.ok(s.c.Approve(s.ctx, onZero.approval().ID, "the test"))
	onZero.finish()
	rig.Must(s.c.Reset(s.ctx))
	s.crash()
	s.ok(s.c.Approve(s.ctx, onOne.approval().ID, "the test"))
	onOne.finish()
	equal(t, "runs on version 0", runs(onZero.log()), "0:goal")
	equal(t, "a new goal's version after the reset", s.run("new").Version, 0)

	s.ok(s.c.Send(s.ctx, onOne.id, "More."))
	onOne.finish()
	equal(t, "runs on version 1", runs(onOne.log()), "1:goal 0:follow_up")
	equal(t, "the versions' log", s.history(), "deployed 1, deployed 2, versions_reset")
	s.replays()
}

func TestDeploysFromOneParent(t *testing.T) {
	s := start(t, "")
	var all sync.WaitGroup
	errs := make([]error, 4)
	for i := range errs {
		all.Go(func() {
			_, errs[i] = s.c.Deploy(s.ctx, client.Deploy{Files: source("moody"), Parent: new(0), Note: fmt.Sprint(i), Force: true})
		})
	}
	all.Wait()
	equal(t, "the versions' log", s.history(), "deployed 1")
	winner := rig.Must(s.c.Versions(s.ctx)).Versions[1].Note
	for i, err := range errs {
		if won := fmt.Sprint(i) == winner; won && err != nil || !won && !errors.Is(err, client.ErrConflict) {
			t.Errorf("deploy %d got %v, and deploy %s won", i, err, winner)
		}
	}
}

func TestACanary(t *testing.T) {
	s := start(t, "[supervisor]\nprobation = 5")
	canary := func(name string) {
		rig.Must(s.c.Deploy(s.ctx, client.Deploy{Files: source(name), Canary: 20, Force: true}))
	}
	canary("panics")
	s.runMany("bad", 100)
	s.awaitHistory("deployed 1, rollback 1>0")

	canary("moody")
	for answers := range 5 {
		if answers == 3 {
			s.crash()
		}
		for version := 0; version != 2; version = s.run(protocol.NewID()).Version {
			equal(t, "the versions' log during probation", s.history(), "deployed 1, rollback 1>0, deployed 2")
		}
	}
	s.awaitHistory("deployed 1, rollback 1>0, deployed 2, version_promoted")
	for _, log := range s.runMany("promoted", 10) {
		equal(t, "runs after the promotion", runs(log), "2:goal")
	}
	if versions := rig.Must(s.c.Versions(s.ctx)).Versions; versions[1].Runs > 50 || !versions[2].Active {
		t.Errorf("the versions are %+v", versions)
	}
}

func TestABinaryWithAnotherVersionZero(t *testing.T) {
	t.Parallel()
	const before, after = "Work on the user's request", "Labour at the user's request"
	build := rig.NewNode(t, "the build", "")
	file := rig.Must(filepath.Abs("../orchestrator/default/instructions.go"))
	build.Write("changed.go", strings.Replace(string(rig.Must(os.ReadFile(file))), before, after, 1))
	build.Write("overlay.json", fmt.Sprintf(`{"Replace": {%q: %q}}`, file, build.Path("changed.go")))
	upgraded := rig.Build(t.TempDir(), "github.com/skein/skein/cmd/skein", "-overlay", build.Path("overlay.json"))

	s := newSite(t, standin.OpenAI, "")
	s.up()
	s.run("ended")
	th := s.begin("a")
	th.asked().call(tool("write", "once"))
	th.asked()
	s.Binary = upgraded
	s.crash()
	contains(t, th.finish().text("system"), before)
	equal(t, "runs", runs(th.log()), "0:goal")
	contains(t, s.begin("new").finish().text("system"), after)
	s.lab.saw("ended once")
	s.replays()
}
