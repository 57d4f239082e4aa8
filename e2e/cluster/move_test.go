package cluster

import (
	"fmt"
	"strings"
	"testing"

	"github.com/skein/skein/client"
	"github.com/skein/skein/e2e/rig"
)

func TestASingleNodesDataMovesIntoACluster(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	ctx, single := rig.Patient(t), newNode(t, "single", s.config("single"))
	single.Start()
	s.begin(single, 24, 2)
	s.audit(single)
	gated := rig.Must(single.Client().Run(ctx, client.Goal{ID: "gated", Text: "guarded gated 1"}))
	single.Stop()
	single.Skein("backup", "all.backup")

	startAll(s.nodes...)
	s.nodes[0].Skein("restore", single.Path("all.backup"))
	c := s.nodes[1].Client()
	if thread := rig.Must(c.Thread(ctx, gated.ID)); thread.Status == client.StatusSuspended {
		rig.Must(c.Resume(ctx, gated.ID))
	}
	rig.Must(c.Approve(ctx, rig.Must(c.Wait(ctx, gated.ID)).Approvals[0].ID, "a test"))
	s.goals[gated.ID] = 1
	for id, writes := range s.goals {
		if id != gated.ID { // the ids are still taken, so this starts nothing
			rig.Check(t, completed(c.Run(ctx, client.Goal{ID: id, Text: goal(id, writes)})))
		}
	}
	s.begin(s.nodes[2], 12, 1)
	s.audit(s.nodes[2])
	s.checkSpread()
}

// checkSpread waits until each node leads as many streams of the log and of the index as the others, and all have threads.
func (s *site) checkSpread() {
	rig.Eventually(s.tb, func() error {
		status := awaitEven(s.nodes...)
		for _, kind := range []string{"SKEIN_LOG_", "SKEIN_INDEX_"} {
			led, bytes := map[string]int{}, map[string]uint64{}
			for _, stream := range status.Streams {
				if strings.HasPrefix(stream.Name, kind) {
					led[stream.Leader]++
					bytes[stream.Leader] += stream.Bytes
				}
			}
			for _, n := range s.nodes {
				if led[n.Name]*len(s.nodes) != len(status.Partitions) || bytes[n.Name] == 0 {
					return fmt.Errorf("of %s<n>, the nodes lead %v, with %v bytes", kind, led, bytes)
				}
			}
			s.tb.Logf("of %s<n>, the nodes lead %v, with %v bytes", kind, led, bytes)
		}
		return nil
	})
}
