//go:build ci

package cluster

import (
	"slices"
	"testing"
	"time"

	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/protocol"
)

func TestKillALeader(t *testing.T) {
	for _, stream := range []string{"SKEIN_LOG", "KV_SKEIN_LEASES"} {
		t.Run(stream, func(t *testing.T) {
			t.Parallel()
			s := startSite(t)
			s.kill(s.leaderOf(stream))
		})
	}
}

// A filing stores results, tells subscribers of them, and only then stores the events and
// the marker. A result that is stored twice proves that a kill fell in between.
func TestKillInTheMiddleOfFiling(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	for try := range 6 {
		victim := s.without(s.leaderOf(protocol.ResultsStream))[0]
		before, nc := awaitEven(s.nodes...), victim.Conn()
		results := rig.Must(nc.SubscribeSync(protocol.ResultsPrefix + "*"))
		rig.Check(t, nc.Flush())
		release := s.inFlight(victim, threadsInFlight)
		release()
		for {
			id := rig.Must(results.NextMsg(time.Minute)).Subject[len(protocol.ResultsPrefix):]
			if ownerOf(before, id) == victim.Name {
				break
			}
		}
		victim.Kill()
		s.audit(s.without(victim)[0])
		victim.Start()
		streams := awaitEven(s.nodes...).Streams
		stored := streams[slices.IndexFunc(streams, func(s protocol.StreamStatus) bool { return s.Name == protocol.ResultsStream })].Messages
		if int(stored) > len(s.goals) {
			t.Logf("try %d left %d results for %d threads", try+1, stored, len(s.goals))
			return
		}
	}
	t.Error("no kill fell inside a filing")
}
