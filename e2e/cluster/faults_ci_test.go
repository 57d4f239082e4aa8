//go:build ci

package cluster

import (
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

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

func TestFreezeAnOwnerPastItsLease(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	frozen, others := s.nodes[0], s.nodes[1:]
	release := s.inFlight(frozen, threadsInFlight)
	frozen.Freeze()
	release() // so that the node wakes to results, and to a next step for each of its threads
	s.awaitEnds(others[0])
	rig.Check(t, s.waiting.Wait()) // the client has moved to another node
	calls := len(s.record())
	frozen.Signal(syscall.SIGCONT)
	awaitEven(s.nodes...)
	s.survive(frozen)
	if late := s.record()[calls:]; len(late) > 0 {
		t.Errorf("the thawed node acted: %+v", late)
	}
}

func TestTheCommandLineOutlastsItsNode(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	held, release := s.hold(t, 0)
	victim := s.nodes[0]
	id := protocol.NewID()
	for status := awaitEven(s.nodes...); ownerOf(status, id) != victim.Name; {
		id = protocol.NewID()
	}
	var answer strings.Builder
	run := victim.Command(rig.Patient(t), victim.Binary, "run", "--id", id, goal(id, 2))
	run.Stdout = &answer
	rig.Check(t, run.Start())
	rig.Eventually(t, func() error { return rig.Unless(held.Load() == 1, "the write has not begun") })
	victim.Kill()
	release()
	if err := run.Wait(); err != nil || answer.String() != "Done with "+id+".\n" {
		t.Errorf("the command printed %q: %v", &answer, err)
	}
}

// A filing stores results, and only then stores the events and the marker.
// A result that is stored twice proves that a kill fell in between.
func TestKillInTheMiddleOfFiling(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	for try := range 6 {
		victim := s.without(s.leaderOf(protocol.ResultsStream))[0]
		before, js := awaitEven(s.nodes...), rig.Must(jetstream.New(s.without(victim)[0].Conn()))
		consumer := rig.Must(js.CreateConsumer(t.Context(), protocol.ResultsStream, jetstream.ConsumerConfig{
			Durable: protocol.NewID(), DeliverPolicy: jetstream.DeliverNewPolicy, AckPolicy: jetstream.AckNonePolicy,
		}))
		results := rig.Must(consumer.Messages())
		s.inFlight(victim, threadsInFlight)()
		for {
			id := rig.Must(results.Next(jetstream.NextMaxWait(time.Minute))).Subject()[len(protocol.ResultsPrefix):]
			if ownerOf(before, id) == victim.Name {
				break
			}
		}
		victim.Kill()
		results.Stop()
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
