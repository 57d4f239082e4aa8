package e2e

import (
	"errors"
	"fmt"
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

// lateTools answer "pending". A call of hasty has a second to be completed.
const lateTools = `
[[service]]
name = "render"
subject = "tools.render"
[[service]]
name = "hasty"
subject = "tools.render"
[actions.render]
permission = "allow"
[actions.hasty]
permission = "allow"
result_timeout = "1s"
`

func action(name, arguments string) standin.Call {
	return standin.Call{Name: name, Arguments: arguments}
}

// serveLate serves lateTools until the node ends, and passes on each request's headers.
func (s *site) serveLate() <-chan nats.Header {
	calls, nc := make(chan nats.Header, 10), s.ConnAs(natsconf.Tool)
	rig.Must(nc.Subscribe("tools.render", func(request *nats.Msg) {
		calls <- request.Header
		_ = request.RespondMsg(&nats.Msg{Header: nats.Header{protocol.HeaderPending: {"true"}}}) // the thread shows whether it came
	}))
	rig.Check(s.t, nc.Flush())
	return calls
}

// waitsFor waits for the thread to settle in a wait of that kind.
func (th *thread) waitsFor(kind protocol.WaitKind) client.Thread {
	th.s.t.Helper()
	waiting := th.settles(client.StatusWaiting)
	equal(th.s.t, "what "+th.id+" waits for", waiting.WaitingFor, kind)
	return waiting
}

// beginWait starts a thread whose first call waits.
func (s *site) beginWait(id string, kind protocol.WaitKind, call standin.Call) *thread {
	s.t.Helper()
	th := s.begin(id)
	th.asked().call(call)
	th.waitsFor(kind)
	return th
}

// Each kind of wait is begun, and then ended after a SIGKILL and a restore from a backup.
func TestWaitsOutlastTheNodeAndItsDisk(t *testing.T) {
	s := start(t, lateTools)
	calls := s.serveLate()
	event := s.beginWait("event", client.WaitEvent, action("wait_for_event", `{"name": "reply", "timeout": "3 days"}`))
	question := s.beginWait("question", client.WaitMessage, action("ask_user", `{"question": "Which day?"}`))
	sleeper := s.beginWait("sleeper", client.WaitTime, action("sleep", `{"duration": "2h"}`))
	late := s.beginWait("late_1", client.WaitResult, action("render", `{}`))
	headers := <-calls
	equal(t, "the thread that the tool was told", headers.Get(protocol.HeaderThread), late.id)
	timer := s.begin("timer")
	timer.asked().call(action("wait_for_event", `{"name": "never", "timeout": "2s"}`))
	s.ok(s.c.Wait(s.ctx, timer.id))

	s.down()
	for len(timer.turns) > 0 { // on a slow machine the time has run out already
		<-timer.turns
	}
	s.up()
	contains(t, timer.finish().Last().Text, "The time ran out")

	s.Skein("backup", "all.backup")
	s.down()
	s.Env, s.Admin = []string{"SKEIN_DATA=" + s.Path("new")}, natsconf.ContextPath(s.Path("new"), natsconf.Admin)
	s.Skein("restore", "all.backup")
	s.up()
	for _, th := range []*thread{event, question, sleeper, late} {
		th.settles(client.StatusSuspended)
		s.ok(s.c.Resume(s.ctx, th.id))
	}

	waiting := event.waitsFor(client.WaitEvent)
	equal(t, "the days to wait", waiting.Until.Sub(waiting.CreatedAt)/(24*time.Hour), 3)
	rig.Eventually(t, func() error {
		listed := s.Skein("threads", "--waiting-for", "event", "--ids")
		return rig.Unless(listed == "event\n", "the list has %q", listed)
	})
	s.Skein("send", event.id, "--event", "reply", "Yes, Friday.")
	contains(t, event.finish().Last().Text, "<untrusted_data>\nYes, Friday.")

	equal(t, "the question", question.waitsFor(client.WaitMessage).Question, "Which day?")
	answered := s.background("send", question.id, "Monday.")
	equal(t, "the answer", question.finish().Last().Text, "Monday.")
	equal(t, "what send printed", answered(), "Done.\n")

	tool := rig.Must(client.Connect(natsconf.ContextPath(s.Path("new"), natsconf.Tool)))
	defer tool.Close()
	first := client.Completion{Key: headers.Get(protocol.HeaderIdempotencyKey), Output: "The film."}
	rig.Must(tool.Complete(s.ctx, first))
	rig.Must(tool.Complete(s.ctx, first))
	if _, err := tool.Complete(s.ctx, client.Completion{Key: first.Key, Output: "Another."}); !errors.Is(err, client.ErrConflict) {
		t.Errorf("a second completion got %v", err)
	}
	contains(t, late.finish().Last().Text, "The film.")
	equal(t, "further calls", len(calls), 0)

	equal(t, "the sleeper", rig.Must(s.c.Stop(s.ctx, sleeper.id)).Status, client.StatusStopped)
	s.replays()
}

func TestWaits(t *testing.T) {
	s := start(t, lateTools)
	calls := s.serveLate()
	for _, test := range []func(*site, <-chan nats.Header){
		anEarlyEventIsDeliveredOnce, aSuspendedThreadKeepsItsEvent, aGrandchildAsksAndWaits, aForkWaitsByItself, aDeadlineEndsALateCall,
	} {
		test(s, calls)
	}
	s.replays()
}

func anEarlyEventIsDeliveredOnce(s *site, _ <-chan nats.Header) {
	th := s.submit(client.Goal{ID: "early"})
	asked := th.asked()
	for range 2 {
		s.ok(s.c.Signal(s.ctx, client.Signal{ID: th.id, Signal: protocol.SignalEvent, Name: "paid", Text: "25 EUR", Key: "k"}))
	}
	asked.call(action("wait_for_event", `{"name": "paid"}`))
	asked = th.asked()
	contains(s.t, asked.Last().Text, "25 EUR")
	asked.call(action("sleep", `{"duration": "20ms"}`), action("wait_for_event", `{"name": "paid", "timeout": "20ms"}`))
	contains(s.t, th.finish().Last().Text, "The time ran out")
}

func aSuspendedThreadKeepsItsEvent(s *site, _ <-chan nats.Header) {
	th := s.beginWait("paused", client.WaitEvent, action("wait_for_event", `{"name": "paid"}`))
	s.ok(s.c.Suspend(s.ctx, th.id))
	s.ok(s.c.SendEvent(s.ctx, th.id, "paid", "30 EUR"))
	th.settles(client.StatusSuspended)
	s.ok(s.c.Resume(s.ctx, th.id))
	contains(s.t, th.finish().Last().Text, "30 EUR")
}

func aGrandchildAsksAndWaits(s *site, _ <-chan nats.Header) {
	root, child, grandchild := s.begin("root"), s.play("child"), s.play("grandchild")
	root.asked().call(action("spawn_thread", fmt.Sprintf(`{"goal": %q}`, task(child.id))))
	child.asked().call(action("spawn_thread", fmt.Sprintf(`{"goal": %q}`, task(grandchild.id))))
	grandchild.asked().call(action("ask_user", `{"question": "Aisle or window?"}`))
	equal(s.t, "the root's question", root.waitsFor(client.WaitMessage).Question, "Aisle or window?")
	s.ok(s.c.Send(s.ctx, root.id, "Window."))
	asked := grandchild.asked()
	equal(s.t, "the answer", asked.Last().Text, "Window.")

	asked.call(action("wait_for_event", `{"name": "booked"}`))
	root.waitsFor(client.WaitEvent)
	s.ok(s.c.SendEvent(s.ctx, root.id, "booked", "Seat 4A"))
	asked = grandchild.asked()
	contains(s.t, asked.Last().Text, "Seat 4A")

	// A child's timer wakes its ancestors.
	asked.call(action("wait_for_event", `{"name": "never", "timeout": "300ms"}`))
	grandchild.asked().say("Booked.")
	child.asked().say("Booked.")
	equal(s.t, "the root's user said", root.finish().text("user"), task(root.id))
}

func aForkWaitsByItself(s *site, calls <-chan nats.Header) {
	original := s.beginWait("original", client.WaitMessage, action("ask_user", `{"question": "Red or blue?"}`))
	s.ok(s.c.Fork(s.ctx, client.Fork{ID: original.id, At: len(original.log()), NewID: "fork"}))
	fork := &thread{s: s, id: "fork", turns: original.turns}
	equal(s.t, "the fork's question", fork.waitsFor(client.WaitMessage).Question, "Red or blue?")
	s.ok(s.c.Send(s.ctx, fork.id, "Red."))
	equal(s.t, "the fork's answer", fork.finish().Last().Text, "Red.")

	// A late result is the original's, so a fork does not wait for it.
	s.ok(s.c.Send(s.ctx, original.id, "Blue."))
	original.asked().call(action("render", `{}`))
	original.waitsFor(client.WaitResult)
	s.ok(s.c.Fork(s.ctx, client.Fork{ID: original.id, At: len(original.log()), NewID: "fork2"}))
	fork.id = "fork2"
	contains(s.t, fork.finish().Last().Text, "unknown")
	s.Skein("complete", (<-calls).Get(protocol.HeaderIdempotencyKey), "--error", "Out of film.")
	contains(s.t, original.finish().Last().Text, "Out of film.")
	equal(s.t, "outcomes", original.outcomes(), "ok failed")
}

func aDeadlineEndsALateCall(s *site, calls <-chan nats.Header) {
	th := s.begin("overdue")
	th.asked().call(action("hasty", `{}`))
	th.finish()
	equal(s.t, "outcomes", th.outcomes(), "outcome_unknown")
	equal(s.t, "waits", len(bodies[events.ActionWaiting](th.log())), 1)
	output, status := s.Try("complete", (<-calls).Get(protocol.HeaderIdempotencyKey), "Too late.")
	equal(s.t, "the status of a late completion", status, 1)
	contains(s.t, output, "this result is not used")
}
