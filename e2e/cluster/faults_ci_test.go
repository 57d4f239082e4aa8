//go:build ci

package cluster

import (
	"errors"
	"strings"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/natsconf"
	"github.com/skein/skein/protocol"
)

func TestKillTheLeaderOfTheLeases(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	s.kill(s.leaderOf("KV_SKEIN_LEASES"))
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

// A flush stores results, then the index, and last the events and the marker. While the
// index refuses writes, it stays in the middle. A result that is stored twice proves that.
func TestKillInTheMiddleOfAFlush(t *testing.T) {
	t.Parallel()
	urls, _ := startNATS(t)
	s := siteOn(t, urls)
	startAll(s.nodes...)
	victim, other, ctx := s.nodes[0], s.nodes[1], rig.Patient(t)
	nc := rig.Must(natsconf.Context{URL: urls[1], User: "node", Password: "pnode"}.Connect())
	defer nc.Close()
	js := rig.Must(jetstream.New(nc))
	// A stream that listens on another subject takes no writes.
	block := func(stream string) (unblock func()) {
		config := rig.Must(js.Stream(ctx, stream)).CachedInfo().Config
		moved := config
		moved.Subjects = []string{"blocked." + stream}
		rig.Must(js.UpdateStream(ctx, moved))
		return func() { rig.Must(js.UpdateStream(ctx, config)) }
	}

	before := awaitEven(s.nodes...)
	release := s.inFlight(victim, threadsInFlight)
	unblockResults := block(protocol.ResultsStream)
	release()
	rig.Eventually(t, func() error {
		return rig.Unless(strings.Contains(victim.Log(), "write to "+protocol.ResultsStream), "no flush of the victim has a result")
	})
	unblockIndex := block("SKEIN_INDEX")
	unblockResults()
	results, stored := rig.Must(js.Stream(ctx, protocol.ResultsStream)), ""
	rig.Eventually(t, func() error {
		for id := range s.goals {
			if _, err := results.GetLastMsgForSubject(ctx, protocol.ResultsPrefix+id); err == nil && ownerOf(before, id) == victim.Name {
				stored = protocol.ResultsPrefix + id
				return nil
			}
		}
		return errors.New("the victim has stored no result")
	})
	victim.Kill()
	unblockIndex()
	s.audit(other)
	if copies := rig.Must(results.Info(ctx, jetstream.WithSubjectFilter(stored))).State.Subjects[stored]; copies < 2 {
		t.Errorf("%s is stored %d times, so the kill fell outside its flush", stored, copies)
	}
}
