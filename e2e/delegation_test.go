package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/skein/skein/client"
	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/testsupport/standin"
)

func delegate(agent, id string) standin.Call {
	return standin.Call{Name: "spawn_thread", Arguments: fmt.Sprintf(`{"goal": %q, "agent": %q}`, task(id), agent)}
}

// routed is a router that has no tools, with a delegate that may pay without asking.
func (s *site) routed(instructions string) string {
	return fmt.Sprintf(`[agents.front]
instructions = "Route."
actions = []
delegates = ["billing"]
[agents.billing]
description = "Handles refunds"
instructions = %q
model = "big"
permissions = { lab__guarded = "allow" }
[agents.vault]
[models.big]
%s`, instructions, s.modelKeys("big"))
}

// childOf returns the thread that a parent spawned last, whose model is played as the task's.
func childOf(parent, task *thread) *thread {
	started := bodies[events.ActionStarted](parent.log())
	return &thread{s: parent.s, id: started[len(started)-1].Child, turns: task.turns}
}

func TestADelegateWorksAsItselfWithinTheGoalsLimits(t *testing.T) {
	s := start(t, "")
	s.reload(s.routed("Refund."))
	work := s.play("work")
	front := s.submit(client.Goal{
		ID: "front", Agent: "front", Instructions: "Only for the router.", Labels: map[string]string{"customer": "c42"}, MemoryScope: "c42",
		Actions: []string{"spawn_thread", "lab__*"}, Leases: []client.Lease{{Actions: "lab__write", Uses: new(1)}}, Budget: client.Budget{Iterations: new(12)},
	})
	asked := front.asked()
	equal(t, "the router's tools", strings.Join(asked.Tools, " "), "spawn_thread")
	contains(t, string(asked.Body), "billing: Handles refunds")
	s.ok(s.c.Revoke(s.ctx, front.id, "lab__idempotent"))
	asked.call(delegate("vault", "work"))
	asked = front.asked()
	contains(t, asked.text("tool"), `may not delegate to "vault"; name one of: billing`)
	asked.call(delegate("billing", "work"))

	asked = work.asked()
	child := childOf(front, work)
	equal(t, "the model", asked.Model, "big")
	equal(t, "its own instructions alone", strings.HasPrefix(asked.text("system"), "Refund.") && !strings.Contains(asked.text("system"), "router"), true)
	equal(t, "the delegate's tools", strings.Join(asked.Tools, " "), "lab__guarded lab__read spawn_thread")
	s.ok(s.c.Revoke(s.ctx, front.id, "lab__read"))
	asked.call(tool("guarded", "pay"), tool("read", "revoked"))
	child.finish()
	front.finish()
	s.lab.saw("pay")
	created := bodies[events.ThreadCreated](child.log())[0]
	equal(t, "agent, label, scope and share", fmt.Sprintln(created.Settings.Agent, created.Goal.Labels["customer"], created.Goal.MemoryScope, *created.Settings.Budget.Iterations), "billing c42 c42 5\n")
	equal(t, "what the router was charged", bodies[events.ActionFinished](front.log())[1].Spent.Iterations, 2)

	s.reload(s.routed("Refund gladly."))
	s.ok(s.c.Send(s.ctx, child.id, "More."))
	asked = child.finish()
	contains(t, asked.text("system"), "Refund gladly.")
	equal(t, "the tools of its follow-up", strings.Join(asked.Tools, " "), "lab__guarded spawn_thread")
	s.replays()
}

func TestADelegatesWritesAskInAForkThatIsNotLive(t *testing.T) {
	s := start(t, "")
	s.reload(s.routed("Refund."))
	front, work := s.submit(client.Goal{ID: "front", Agent: "front"}), s.play("work")
	front.finish()
	fork := &thread{s: s, id: "fork", turns: front.turns}
	s.ok(s.c.Fork(s.ctx, client.Fork{ID: front.id, At: 1, NewID: fork.id}))
	fork.asked().call(delegate("billing", "work"))
	work.asked().call(tool("guarded", "pay"))
	approval := fork.approval()
	s.lab.saw("")

	s.crash()
	s.ok(s.c.Approve(s.ctx, approval.ID, "the test"))
	work.asked().say("Paid.")
	contains(t, fork.finish().text("tool"), "Paid.")
	s.lab.saw("pay")
}
