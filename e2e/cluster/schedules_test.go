package cluster

import (
	"slices"
	"testing"

	"github.com/skein/skein/client"
	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/protocol"
)

func TestAScheduleGoesOnWhenItsNodeIsKilled(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	status := awaitEven(s.nodes...)
	runner := status.Nodes[slices.IndexFunc(status.Nodes, func(n protocol.NodeStatus) bool { return n.Supervisor })].Name
	lost := s.nodes[slices.IndexFunc(s.nodes, func(n *rig.Node) bool { return n.Name == runner })]
	ctx, c := rig.Patient(t), s.without(lost)[0].Client()
	for _, n := range s.nodes {
		n.Write("skein.toml", n.Read("skein.toml")+"\n[[schedule]]\nname = 'tick'\nevery = '250ms'\ngoal = 'Hi.'\n")
	}
	rig.Must(c.Reload(ctx))

	// ticks waits for two more threads than there are now.
	ticks := func() {
		var seen []string
		rig.Eventually(t, func() error {
			list, err := c.Schedules(ctx)
			if err != nil {
				return err
			}
			if !slices.Contains(seen, list[0].Thread) {
				seen = append(seen, list[0].Thread)
			}
			return rig.Unless(len(seen) > 2, "the schedule is %+v", list[0])
		})
	}
	ticks()
	lost.Kill()
	ticks()

	started := 0
	for thread, err := range c.Threads(ctx, client.Filter{Labels: map[string]string{"schedule": "tick"}}) {
		rig.Check(t, err)
		rig.Check(t, completed(c.Wait(ctx, thread.ID)))
		started++
	}
	if started == 0 {
		t.Error("no thread has the schedule's label")
	}
}
