package e2e

import (
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/skein/skein/client"
	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/internal/testsupport/standin"
	"github.com/skein/skein/protocol"
)

// drain sends SIGTERM, and returns once the node refuses new goals. It must have an action in flight.
func (s *site) drain() {
	s.t.Helper()
	nc := s.Conn()
	s.Signal(syscall.SIGTERM)
	rig.Eventually(s.t, func() error {
		reply := rig.Must(nc.Request(protocol.SubjectSubmit, []byte(`{"goal": "Hello", "agent": "nobody"}`), rig.Patience))
		return rig.Unless(strings.Contains(string(reply.Data), "draining"), "a goal gets %s", reply.Data)
	})
}

// One call holds the node up. Everything that it acknowledges meanwhile takes effect after the restart, unasked.
func TestADrainingNodeAnswers(t *testing.T) {
	t.Parallel()
	s := newSite(t, standin.OpenAI, lateTools)
	s.Write("skein.toml", strings.Replace(s.Read("skein.toml"), "console = ''", "console = '127.0.0.1:0'\nshutdown_grace = '3m'", 1))
	s.up()
	calls, api := s.serveLate(), s.API(s.Key("client"))
	s.run("ended")
	late := s.beginWait("late", client.WaitResult, action("render", `{}`))
	event := s.beginWait("event", client.WaitEvent, action("wait_for_event", `{"name": "reply", "timeout": "3 days"}`))
	question := s.beginWait("question", client.WaitMessage, action("ask_user", `{"question": "Which day?"}`))
	guarded := s.beginWait("guarded", client.WaitApproval, tool("guarded", "approved"))
	approval := guarded.approval()
	slow := s.begin("slow")
	slow.asked().call(heldTool("write", "slow"))
	held := s.lab.held()
	s.drain()

	contains(t, s.Skein("status"), "is draining")
	contains(t, s.Skein("threads"), "ended", "slow")
	contains(t, s.Skein("show", "slow"), "lab__write")
	equal(t, "a goal that is sent again", s.run("ended").Status, client.StatusCompleted)
	for line, want := range map[string]int{"GET /healthz": http.StatusOK, "GET /v1/threads/slow": http.StatusOK, "GET /static/console.css": http.StatusOK} {
		status, _, _ := api.Do(line, "")
		equal(t, line, status, want)
	}
	for line, body := range map[string]string{"GET /readyz": "", "POST /v1/threads": `{"goal": "Hello"}`} {
		status, _, reply := api.Do(line, body)
		equal(t, line, status, http.StatusServiceUnavailable)
		contains(t, reply, "draining")
	}
	s.Skein("complete", (<-calls).Get(protocol.HeaderIdempotencyKey), "rendered")
	s.ok(s.c.SendEvent(s.ctx, event.id, "reply", "paid"))
	s.ok(s.c.Send(s.ctx, question.id, "Monday"))
	s.ok(s.c.Approve(s.ctx, approval.ID, "on-call"))
	rig.Check(t, s.enqueue(s.Conn(), task("queued")))
	s.lab.saw("ended slow")

	held.release()
	s.AwaitExit()
	s.c.Close()
	s.up()
	for th, told := range map[*thread]string{late: "rendered", event: "paid", question: "Monday", guarded: "did approved", slow: "did slow"} {
		turn := <-th.turns // asking after the thread would wake it
		contains(t, turn.Last().Text, told)
		turn.say("Done.")
		th.settles(client.StatusCompleted)
	}
	rig.Eventually(t, func() error { return rig.Unless(s.lab.count("queued") == 1, "the queued goal has not run") })
	equal(t, "the slow call's outcome", slow.outcomes(), "ok")
	s.drained()
	s.replays()
}
