package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/skein/skein/client"
	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/testsupport/standin"
	"github.com/skein/skein/natsconf"
	"github.com/skein/skein/protocol"
)

func TestKillDuringTheFourthModelCall(t *testing.T) {
	s := start(t, "")
	th := s.begin("a")
	for _, tag := range []string{"one", "two", "three"} {
		th.asked().call(tool("write", tag))
	}
	fourth := th.asked()
	s.crash()
	equal(t, "the request after the restart", string(th.finish().Body), string(fourth.Body))
	equal(t, "requests", s.requests("a"), 5)
	equal(t, "runs", runs(th.log()), "0:goal")
	s.lab.saw("one two three")
	s.replays()
}

func TestKillAtEveryBarrier(t *testing.T) {
	s := start(t, "")
	th := s.begin("a")
	afterAKill := func() *turn {
		before := th.asked()
		s.crash()
		after := th.asked()
		equal(t, "the request after the restart", string(after.Body), string(before.Body))
		return after
	}

	keys := map[string]bool{}
	for _, effect := range []string{"read", "idempotent"} {
		afterAKill().call(heldTool(effect, effect))
		first := s.lab.held()
		s.crash()
		again := s.lab.held()
		equal(t, "the key of a repeated call", again.key, first.key)
		keys[again.key] = true
		again.release()
	}
	equal(t, "keys", len(keys), 2)

	afterAKill().call(heldTool("guarded", "guarded"), tool("write", "next"))
	approval := th.approval()
	s.crash()
	equal(t, "the approval after the restart", th.approval().ID, approval.ID)
	s.ok(s.c.Approve(s.ctx, approval.ID, "the test"))
	s.lab.held()
	s.crash()

	afterAKill().say("Done.")
	ended := th.settles(client.StatusCompleted)
	s.crash()
	equal(t, "the ended thread", string(protocol.Marshal(th.settles(client.StatusCompleted))), string(protocol.Marshal(ended)))
	equal(t, "outcomes", th.outcomes(), "ok ok outcome_unknown ok")
	equal(t, "requests", s.requests("a"), 8)
	s.lab.saw("read read idempotent idempotent guarded next")
	s.replays()
}

// awaitFile returns the content of a file once it ends with a whole line.
func (s *site) awaitFile(name string) (text string) {
	s.t.Helper()
	rig.Eventually(s.t, func() error {
		data, _ := os.ReadFile(s.Path(name)) // it may not exist yet
		text = string(data)
		return rig.Unless(strings.HasSuffix(text, "\n"), "%s holds %q", name, text)
	})
	return text
}

func TestAWriteIsNeverRepeated(t *testing.T) {
	s := start(t, "")
	th := s.begin("a")
	th.asked().call(shell("echo line >> lines; exec sleep 600"))
	s.awaitFile("work/lines")
	s.crash()
	contains(t, th.finish().text("tool"), "outcome is unknown")
	equal(t, "the file", s.Read("work/lines"), "line\n")
}

const chargeService = "[[service]]\nname = 'charge'\nsubject = 'tools.charge'\n[actions.charge]\neffect = 'idempotent'\npermission = 'allow'\n"

// A service and a hook lose their connection with the node, and come back later than its threads do.
func TestAServiceIsCalledAgainOnceItHasReconnected(t *testing.T) {
	t.Parallel()
	s := newSite(t, standin.OpenAI, chargeService+"[[hook]]\nsubject = 'tools.audit'\nactions = ['lab__*']")
	s.keepPort()
	s.up()
	nc := rig.Must(rig.Must(natsconf.ReadContext(natsconf.ContextPath(s.Path("data"), natsconf.Tool))).Connect(nats.MaxReconnects(-1), nats.ReconnectWait(3*time.Second)))
	defer nc.Close()
	charges := rig.Must(nc.SubscribeSync("tools.charge"))
	rig.Must(nc.Subscribe("tools.audit", func(m *nats.Msg) { _ = m.Respond([]byte(`{"allow": true}`)) })) // the outcome tells
	rig.Check(t, nc.Flush())

	th, audited := s.begin("a"), s.begin("b")
	th.asked().call(standin.Call{Name: "charge", Arguments: "{}"})
	first := rig.Must(charges.NextMsg(rig.Patience))
	audited.asked()
	s.crash()
	audited.asked().call(tool("write", "audited"))
	audited.finish()
	equal(t, "the outcome of a call that a hook allows", audited.outcomes(), "ok")
	if t.Failed() {
		return
	}

	again := rig.Must(charges.NextMsg(rig.Patience))
	equal(t, "the key", again.Header.Get(protocol.HeaderIdempotencyKey), first.Header.Get(protocol.HeaderIdempotencyKey))
	rig.Check(t, again.Respond([]byte("Charged.")))
	contains(t, th.finish().text("tool"), "Charged.")
}

// Told only that nothing was done, a model would call again under a new key.
func TestARepeatThatFailsLeavesTheOutcomeUnknown(t *testing.T) {
	s := start(t, chargeService)
	nc := s.ConnAs(natsconf.Tool)
	charges := rig.Must(nc.SubscribeSync("tools.charge"))
	rig.Check(t, nc.Flush())
	th := s.begin("a")
	th.asked().call(standin.Call{Name: "charge", Arguments: "{}"})
	rig.Must(charges.NextMsg(rig.Patience))
	s.down()
	answer := s.background("resume", th.id)
	last := th.asked()
	contains(t, last.text("tool"), "outcome is unknown", "no service listens")
	last.say("Done.")
	equal(t, "the answer", answer(), "Done.\n")
}

func TestSIGTERMLetsAServiceFinish(t *testing.T) {
	s := start(t, chargeService)
	nc := s.ConnAs(natsconf.Tool)
	charges := rig.Must(nc.SubscribeSync("tools.charge"))
	rig.Check(t, nc.Flush())
	th := s.begin("a")
	th.asked().call(standin.Call{Name: "charge", Arguments: "{}"}, tool("write", "next"))
	charge := rig.Must(charges.NextMsg(rig.Patience))
	s.drain()
	rig.Check(t, charge.Respond([]byte("Charged.")))
	s.AwaitExit()
	s.c.Close()
	s.up()
	th.finish()
	equal(t, "outcomes", th.outcomes(), "ok ok")
	s.lab.saw("next")
}

func TestASlowToolIsCalledOnce(t *testing.T) {
	s := start(t, "")
	th := s.play("a")
	rig.Check(t, s.enqueue(s.Conn(), task("a")))
	th.asked().call(heldTool("idempotent", "slow"))
	call := s.lab.held()
	// The goal leaves the queue while the tool runs, so it cannot be delivered again however long that takes.
	rig.Eventually(t, func() error { return rig.Unless(s.stream("SKEIN_GOALS").Messages == 0, "the goal is still queued") })
	call.release()
	th.asked().say("Done.")
	equal(t, "threads", len(s.drained()), 1)
	equal(t, "requests", s.requests("a"), 2)
	s.lab.saw("slow")
}

func TestTwoCommandsRecoverOneThread(t *testing.T) {
	s := start(t, "")
	th, bystander := s.begin("a"), s.begin("b")
	th.asked()
	bystander.asked()
	s.down()
	first, second := s.background("resume", "a"), s.background("resume", "a")
	th.asked().call(tool("write", "once"))
	th.asked().say("Done.")
	equal(t, "the answers", first()+second(), "Done.\nDone.\n")
	equal(t, "requests", s.requests("a"), 3)
	equal(t, "requests of a thread that no command named", s.requests("b"), 1)
	s.lab.saw("once")
}

func TestAThreadOutlivesTheCommandWhoseNodeRanIt(t *testing.T) {
	t.Parallel()
	s := newSite(t, standin.OpenAI, "")
	a, b := s.play("a"), s.play("b")
	owner := s.background("run", task("a"))
	first := a.asked()
	guest := s.background("run", task("b"))
	b.asked().call(tool("write", "once"))
	b.asked()
	first.say("First.")
	equal(t, "the first answer", owner(), "First.\n")
	b.asked().say("Second.")
	equal(t, "the second answer", guest(), "Second.\n")
	s.lab.saw("once")
}

func TestTheToolsDifferAfterARestart(t *testing.T) {
	s := start(t, "")
	s.run("ended")
	th := s.begin("a")
	th.asked().call(tool("write", "one"))
	contains(t, fmt.Sprint(th.asked().Tools), "lab__read")
	s.configure("[actions.lab__read]\npermission = 'deny'\n[[service]]\nname = 'added'\nsubject = 'tools.added'")
	s.Write("skein.toml", strings.Replace(s.Read("skein.toml"), "lab__read = { effect = \"read\" }\n", "", 1))
	s.crash()
	if tools := fmt.Sprint(th.finish().Tools); strings.Contains(tools, "lab__read") || !strings.Contains(tools, "added") {
		t.Errorf("after the restart the model is offered %s", tools)
	}
	equal(t, "runs", runs(th.log()), "0:goal")
	s.lab.saw("ended one")
	s.replays()
}

func TestRangingOverAMapReplays(t *testing.T) {
	s := start(t, "")
	s.deploy("maps")
	th := s.begin("a")
	before := th.asked()
	contains(t, before.text("user"), "key49=49")
	s.crash()
	equal(t, "the prompt after the restart", th.finish().text("user"), before.text("user"))
	equal(t, "runs", runs(th.log()), "1:goal")
	s.replays()
}

func TestTheLogGrowsByWhatIsNew(t *testing.T) {
	t.Parallel()
	const context, steps, output, overhead = 800_000, 100, 5000, 1500
	var replies []string
	for i := range steps {
		replies = append(replies, fmt.Sprintf(`{"calls": [{"name": "look", "arguments": {"n": %d}}]}`, i))
	}
	n := rig.NewNode(t, "the node", "[model]\nscript = 'script.json'\ncontext_tokens = 1000000\n[budget]\niterations = 200\n")
	n.Write("script.json", fmt.Sprintf(`{"replies": [%s, {"text": "Done."}], "actions": {"look": %q}}`, strings.Join(replies, ","), strings.Repeat("o", output)))
	n.Start()
	c, ctx := n.Client(), rig.Patient(t)
	ended := rig.Must(c.Run(ctx, client.Goal{Text: strings.Repeat("word ", context/5)}))
	log := collect(t, c.Events(ctx, ended.ID, 0))
	equal(t, "the answer", ended.Answer, "Done.")
	equal(t, "calls", len(bodies[events.ActionFinished](log)), steps)
	if ended.Usage.InputTokens < steps*context/4 {
		t.Errorf("the model read only %d tokens", ended.Usage.InputTokens)
	}
	if size, most := len(protocol.Marshal(log)), context+steps*(output+overhead); size > most {
		t.Errorf("the events have %d bytes, and should have at most %d", size, most)
	}
}
