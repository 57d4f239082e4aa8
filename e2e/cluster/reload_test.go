package cluster

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/skein/skein/client"
	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/host"
)

func TestGoalsWaitForAnAgentThatOnlySomeNodesHave(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	first := s.nodes[0]
	ctx, c, nc := rig.Patient(t), first.Client(), first.Conn()
	addAgent := func(n *rig.Node) { n.Write("skein.toml", n.Read("skein.toml")+"\n[agents.late]\n") }
	differs := func() bool { return slices.Contains(rig.Must(c.Status(ctx)).ConfigDiffers, "agents.late") }
	addAgent(first)
	first.Signal(syscall.SIGHUP)
	rig.Eventually(t, func() error { return rig.Unless(differs(), "the status shows no difference") })
	if status := first.Skein("status"); !strings.Contains(status, "differ in: agents.late") {
		t.Errorf("the status does not name the agent:\n%s", status)
	}

	for i := range 60 {
		id := fmt.Sprint("t", i)
		s.goals[id] = 1
		rig.Eventually(t, func() error { return enqueue(nc, client.Goal{ID: id, Agent: "late", Text: goal(id, 1)}) })
	}
	// The goals behind them are served, and one for an agent that no node has is refused.
	rig.Check(t, errors.Join(enqueue(nc, client.Goal{Agent: "nobody", Text: "Hi."}), enqueue(nc, client.Goal{ID: "behind", Text: "Hi."})))
	rig.Check(t, completed(c.Wait(ctx, "behind")))
	refusedOnce := func() error {
		groups, err := c.Stats(ctx, client.StatsRequest{Filter: client.Filter{Reason: host.ReasonInvalidGoal}})
		return errors.Join(err, rig.Unless(len(groups) == 1 && groups[0].Threads == 1, "the invalid goals are %+v", groups))
	}
	rig.Eventually(t, refusedOnce)

	addAgent(s.nodes[1])
	addAgent(s.nodes[2])
	if reloaded := rig.Must(c.Reload(ctx)); len(reloaded.Nodes) != 3 || differs() {
		t.Fatalf("not every node has the agent: %+v", reloaded)
	}
	s.audit(first)
	rig.Check(t, refusedOnce())

	// A thread whose owner lacks its agent waits for it, and keeps its actions.
	status, second := awaitEven(s.nodes...), s.nodes[1]
	id := "moved"
	for ownerOf(status, id) != second.Name {
		id += "x"
	}
	waiting := rig.Must(c.Run(ctx, client.Goal{ID: id, Agent: "late", Text: "guarded " + id + " 1"}))
	second.Write("skein.toml", strings.Replace(second.Read("skein.toml"), "[agents.late]", "", 1))
	rig.Must(c.Reload(ctx))
	rig.Must(c.Approve(ctx, waiting.Approvals[0].ID, "the test"))
	addAgent(second)
	rig.Must(c.Reload(ctx))
	rig.Check(t, completed(c.Wait(ctx, id)))
	if !slices.ContainsFunc(s.record(), func(c call) bool { return c.Thread == id }) {
		t.Error("the approved call did not run")
	}

	second.Write("skein.toml", "[broken")
	if _, err := c.Reload(ctx); err == nil || !strings.Contains(err.Error(), "node n1: reloaded\nnode n2: skein.toml:1") {
		t.Errorf("got %v", err)
	}
}
