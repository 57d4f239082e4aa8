package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/skein/skein/client"
	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/testsupport/standin"
	"github.com/skein/skein/natsconf"
)

func TestStopCancelsAModelCall(t *testing.T) {
	eachAPI(t, func(t *testing.T, api standin.API) {
		s := newSite(t, api, "max_concurrent = 1")
		s.up()
		th := s.begin("a")
		th.asked()
		s.ok(s.c.Stop(s.ctx, th.id))
		th.settles(client.StatusStopped)
		// The one place for a call is free again, although the server never answered.
		equal(t, "the next goal's status", s.run("b").Status, client.StatusCompleted)

		s.crash()
		s.ok(s.c.Send(s.ctx, th.id, "Try again."))
		contains(t, th.finish().Last().Text, "Try again.")
		equal(t, "requests", s.requests("a"), 2)
		s.replays()
	})
}

func TestStopDuringABatchThenFollowUp(t *testing.T) {
	eachAPI(t, func(t *testing.T, api standin.API) {
		s := newSite(t, api, "")
		s.up()
		th := s.begin("a")
		th.asked().call(tool("write", "before"), shell("echo $$ > pid; exec sleep 600"), tool("write", "after"), tool("guarded", "gated"))
		pid := rig.Must(strconv.Atoi(strings.TrimSpace(s.awaitFile("work/pid"))))
		s.ok(s.c.Stop(s.ctx, th.id))
		th.settles(client.StatusStopped)
		rig.Eventually(t, func() error { return rig.Unless(syscall.Kill(pid, 0) != nil, "the command is still running") })
		equal(t, "outcomes", th.outcomes(), "ok outcome_unknown skipped skipped")

		s.ok(s.c.Send(s.ctx, th.id, "What was done?"))
		last := th.finish()
		contains(t, last.text("tool"), "did before", "outcome is unknown", "did not run")
		contains(t, last.Last().Text, "What was done?")
		equal(t, "runs", runs(th.log()), "0:goal 0:follow_up")
		s.lab.saw("before")
		s.replays()
	})
}

func TestASignalStraightAfterTheAck(t *testing.T) {
	s := start(t, "")
	nc := s.ConnAs(natsconf.Client)
	for i := range 20 {
		th := s.play(fmt.Sprint("t", i))
		rig.Check(t, s.enqueue(nc, goalJSON(th.id)))
		reply := rig.Must(nc.RequestWithContext(s.ctx, "skein.api.signal", fmt.Appendf(nil, `{"id": %q, "signal": "stop"}`, th.id)))
		contains(t, string(reply.Data), `"status"`)
		th.settles(client.StatusStopped)
	}
	s.replays()
}

func TestSuspendLetsACallFinishAndStartsNoMore(t *testing.T) {
	s := start(t, "")
	th := s.begin("a")
	th.asked().call(heldTool("write", "first"), tool("write", "second"))
	first := s.lab.held()
	s.ok(s.c.Suspend(s.ctx, th.id))
	first.release()
	th.settles(client.StatusSuspended)
	s.crash()
	s.run("other")
	th.settles(client.StatusSuspended)
	s.lab.saw("first other")

	s.ok(s.c.Resume(s.ctx, th.id))
	inFlight := th.asked()
	s.ok(s.c.Suspend(s.ctx, th.id))
	inFlight.call(tool("write", "third"))
	th.settles(client.StatusSuspended)
	s.lab.saw("first other second")

	s.ok(s.c.Resume(s.ctx, th.id))
	th.finish()
	equal(t, "outcomes", th.outcomes(), "ok ok ok")
	equal(t, "requests", s.requests("a"), 3)
	s.replays()
}

func TestSteeringIsDeliveredOnceAcrossACrash(t *testing.T) {
	s := start(t, "")
	th := s.begin("a")
	th.asked().call(heldTool("write", "one"))
	s.lab.held()
	steer := client.Signal{ID: th.id, Signal: "inject", Text: "Use metres.", Key: "k"}
	s.ok(s.c.Signal(s.ctx, steer))
	s.crash()
	s.ok(s.c.Signal(s.ctx, steer))
	next := th.asked()
	contains(t, next.Last().Text, "Use metres.")

	// A message that comes while the model writes its answer is still answered.
	s.ok(s.c.Send(s.ctx, th.id, "And in French."))
	next.say("Three metres.")
	last := th.finish()
	contains(t, last.Last().Text, "And in French.")
	equal(t, "copies of the first message", strings.Count(last.text("user"), "Use metres."), 1)
	equal(t, "signals", len(bodies[events.SignalReceived](th.log())), 2)
	s.replays()
}

func TestAFollowUpHasTheHistoryAndAFreshBudget(t *testing.T) {
	s := start(t, "[budget]\niterations = 2")
	th := s.begin("a")
	th.asked().call(tool("write", "one"))
	th.asked().say("It is done once.")
	th.settles(client.StatusCompleted)
	s.crash()
	s.ok(s.c.Send(s.ctx, th.id, "Once more."))
	s.crash()
	// The follow-up's request may have left before the crash too.
	asked := th.asked()
	for ; asked.Turn() == 2; asked = th.asked() {
		asked.call(tool("write", "two"))
	}
	contains(t, string(asked.Body), "did one", "It is done once.", "Once more.", "did two")
	asked.say("Done.")
	th.settles(client.StatusCompleted)
	equal(t, "runs", runs(th.log()), "0:goal 0:follow_up")
	s.lab.saw("one two")
}
