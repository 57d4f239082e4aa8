//go:build ci

package cluster

import (
	"testing"

	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/protocol"
)

// The node that is cut off still reaches the model and the tool, so only skein keeps it from acting.
func TestNetworkPartition(t *testing.T) {
	t.Parallel()
	if !isolated(t) {
		return
	}
	s := newNetworkSite(t)
	startAll(s.nodes...)

	// When it is back it still takes itself for the leader, and answers reads from the log as it was.
	alone := s.leaderOf("SKEIN_LOG_0")
	others := s.without(alone)
	release := s.inFlight(alone, threadsInFlight)
	heal := cut(alone, others, "input", "output")
	release()
	if code := refusal(t, alone.Conn(), protocol.SubjectRun, "Hello"); code != protocol.ErrUnavailable {
		t.Errorf("the node that is cut off answered %q", code)
	}
	s.awaitEnds(others[0])
	rig.Check(t, s.waiting.Wait()) // the client has moved to another node
	heal()
	// Each of these requests loads a thread that has ended, and would carry on one that seemed not to have.
	ctx, c := rig.Patient(t), others[0].Client()
	for back := false; !back; {
		s.eachGoal(func(id string) error { return completed(c.Wait(ctx, id)) })
		back = len(rig.Must(c.Status(ctx)).Nodes) == len(s.nodes)
	}
	awaitEven(s.nodes...)
	s.survive(alone)
	for _, call := range s.record() {
		if call.node == alone.Name && call.Step > 1 {
			t.Errorf("the node that was cut off made %+v", call.write)
		}
	}
	s.begin(alone, 24, 1)
	s.audit(alone)
}
