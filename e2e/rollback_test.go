package e2e

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/skein/skein/client"
	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/cli/trial"
	"github.com/skein/skein/internal/testsupport/standin"
	"github.com/skein/skein/internal/testsupport/testport"
	"github.com/skein/skein/natsconf"
)

// awaitAnswer waits until a thread has completed, even if it fails on the way.
func (s *site) awaitAnswer(id string) {
	s.t.Helper()
	rig.Eventually(s.t, func() error {
		thread, err := s.c.Thread(s.ctx, id)
		return errors.Join(err, rig.Unless(thread.Answer == "Done.", "thread %s is %+v", id, thread))
	})
}

func TestABadDeployThatDoesNotPanicLosesNoGoal(t *testing.T) {
	s := start(t, "")
	// The loop never accepts an answer, so it uses up every goal's iterations.
	files := rig.Must(trial.Edit{File: "stop.go", Old: `r.settings.OutputSchema == "" || fitsSchema(r, answer)`, New: `r.settings.OutputSchema != ""`}.Plant())
	if refused := rig.Must(s.c.Deploy(s.ctx, client.Deploy{Files: files})); refused.Version != nil || !refused.Report.Findings[0].Regression {
		t.Fatalf("the gate says %+v", refused)
	}
	rig.Must(s.c.Deploy(s.ctx, client.Deploy{Files: files, Force: true}))
	const goals = 5
	for i := range goals {
		id := fmt.Sprint("t", i)
		th := s.play(id)
		go func() {
			for {
				select {
				case asked := <-th.turns:
					if asked.text("tool") == "" {
						asked.call(tool("write", id))
					} else {
						asked.say("Done.")
					}
				case <-s.ctx.Done():
					return
				}
			}
		}()
		s.ok(s.c.Submit(s.ctx, client.Goal{ID: id, Text: task(id)}))
	}
	for i := range goals {
		id := fmt.Sprint("t", i)
		equal(t, id+": what a client that waits is told", rig.Must(s.c.Wait(s.ctx, id)).Status, client.StatusCompleted)
		equal(t, id+": runs", runs(s.log(id)), "1:goal 0:rescue")
		equal(t, id+": writes", s.lab.count(id), 1)
	}
	equal(t, "the versions' log", s.history(), "deployed 1, rollback 1>0")
	s.replays()
}

func TestARollbackMovesAndRescuesThreads(t *testing.T) {
	s := start(t, "")
	s.deploy("moody")
	equal(t, "the goal that the version fails", s.run("fail").Status, client.StatusFailed)
	inModel, inTool, waiting, stopped := s.begin("model"), s.begin("tool"), s.begin("waiting"), s.begin("stopped")
	answering := inModel.asked()
	inTool.asked().call(heldTool("write", "tool"))
	write := s.lab.held()
	waiting.asked().call(tool("guarded", "waiting"))
	approval := waiting.approval()
	stopped.asked()
	s.ok(s.c.Stop(s.ctx, stopped.id))

	s.Skein("orchestrator", "rollback", "1")
	answering.say("An answer that the old loop would have given.")
	write.release()
	inModel.finish()
	contains(t, inTool.finish().text("tool"), "did tool")
	s.awaitAnswer("fail")
	s.crash()
	s.ok(s.c.Approve(s.ctx, approval.ID, "the test"))
	contains(t, waiting.finish().text("tool"), "did waiting")

	for _, id := range []string{"fail", "model", "tool", "waiting"} {
		equal(t, id+": runs", runs(s.log(id)), "1:goal 0:rescue")
	}
	equal(t, "the stopped thread's runs", runs(stopped.log()), "1:goal")
	s.lab.saw("tool fail waiting")
	s.replays()
}

func TestRollbacksOfOneVersionTakeOnlyThatOne(t *testing.T) {
	s := start(t, "")
	s.deploy("moody")
	s.deploy("panics")
	var all sync.WaitGroup
	for range 8 {
		all.Go(func() {
			if _, err := s.c.RollbackFrom(s.ctx, 2); err != nil && !errors.Is(err, client.ErrConflict) {
				t.Error(err)
			}
		})
	}
	all.Wait()
	equal(t, "the versions' log", s.history(), "deployed 1, deployed 2, version_rolled_back")
}

func TestAToolThatIsDownRollsNothingBack(t *testing.T) {
	s := start(t, fmt.Sprintf(`[supervisor]
failures = 2
[[mcp]]
name = "gone"
url = "http://%s"
[[service]]
name = "silent"
subject = "tools.silent"
[actions.silent]
effect = "read"
[[service]]
name = "coded"
subject = "tools.coded"
[actions.coded]
effect = "read"
`, testport.Address()))
	files := rig.Must(trial.Edit{File: "instructions.go", Old: "Work on the user", New: "Work hard on the user"}.Plant())
	rig.Must(s.c.Deploy(s.ctx, client.Deploy{Files: files, Force: true}))
	keepCalling := func(id, action string) *thread {
		th := s.begin(id)
		for n := range 7 {
			th.asked().call(standin.Call{Name: action, Arguments: fmt.Sprintf(`{"n":%d}`, n)})
		}
		return th
	}
	fail := func(id, action string) {
		equal(t, id+": the version", keepCalling(id, action).fails(host.ReasonActionErrors).Version, 1)
	}
	var code atomic.Value
	code.Store("503")
	nc := s.ConnAs(natsconf.Tool)
	rig.Must(nc.Subscribe("tools.coded", func(m *nats.Msg) {
		_ = m.RespondMsg(&nats.Msg{Header: nats.Header{"Nats-Service-Error-Code": {code.Load().(string)}}}) // the outcome tells
	}))
	rig.Check(t, nc.Flush())
	for i, action := range []string{"gone__look", "gone__look", "silent", "silent", "coded", "coded"} {
		fail(fmt.Sprint("outage", i), action)
	}
	// Failures that no outage explains show that the supervisor has read past the others.
	fail("unexplained1", "no_such_action")
	code.Store("404") // a tool's own error is no outage
	keepCalling("unexplained2", "coded")
	s.awaitHistory("deployed 1, rollback 1>0")
	if rollback := string(rig.Must(s.c.Versions(s.ctx)).Log[1]); strings.Contains(rollback, "outage") {
		t.Errorf("the outage counted: %s", rollback)
	}
}
