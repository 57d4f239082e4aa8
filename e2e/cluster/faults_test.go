package cluster

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/skein/skein/client"
	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/protocol"
)

const threadsInFlight = 200

// kill ends a node that has writes in flight, and clients that wait. It calls each of meanwhile before the node is back.
func (s *site) kill(victim *rig.Node, meanwhile ...func()) {
	release := s.inFlight(victim, threadsInFlight)
	victim.Kill()
	release()
	s.survive(victim)
	for _, do := range meanwhile {
		do()
	}
	victim.Start()
	awaitEven(s.nodes...)
}

func TestKillAnOwner(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	victim := s.without(s.leaderOf("SKEIN_LOG_0"))[0]
	endWaits := s.beginWaits(victim)
	s.kill(victim, endWaits)
	s.awaitLeadersWithOwners()
}

func (s *site) awaitLeadersWithOwners() {
	rig.Eventually(s.tb, func() error {
		status := awaitEven(s.nodes...)
		for _, p := range status.Partitions {
			for _, stream := range status.Streams {
				if strings.HasSuffix(stream.Name, fmt.Sprint("_", p.Partition)) && stream.Leader != p.Owner {
					return fmt.Errorf("%s does not lead %s", p.Owner, stream.Name)
				}
			}
		}
		return nil
	})
}

// checkDraining has a node that waits for its writes say so, and checks that its partitions still take goals and reads.
func (s *site) checkDraining(n *rig.Node) {
	ctx, c, nc := rig.Patient(s.tb), n.Client(), n.Conn()
	rig.Eventually(s.tb, func() error {
		status, err := c.Status(ctx)
		draining := slices.DeleteFunc(status.Nodes, func(node protocol.NodeStatus) bool { return !node.Draining })
		return errors.Join(err, rig.Unless(len(draining) == 1 && draining[0].Name == n.Name, "these nodes are draining: %+v", draining))
	})
	for range 12 {
		id := fmt.Sprint("t", len(s.goals))
		s.goals[id] = 1
		rig.Eventually(s.tb, func() error {
			code := refusal(s.tb, nc, protocol.SubjectSubmit, string(protocol.Marshal(protocol.Goal{ID: id, Text: goal(id, 1)})))
			return rig.Unless(code == "", "a goal gets %q while %s drains", code, n.Name)
		})
		rig.Must(c.Thread(ctx, id))
	}
}

// checkProgress runs a thread that needs no write, in the partition of a node that is waiting for its writes.
func (s *site) checkProgress(draining *rig.Node, before protocol.Status) {
	id := idOwnedBy(before, draining)
	s.goals[id] = 0
	rig.Check(s.tb, completed(s.without(draining)[0].Client().Run(rig.Patient(s.tb), client.Goal{ID: id, Text: goal(id, 0)})))
}

func TestRollingRestartUnderLoad(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	for _, n := range s.nodes {
		before, release := awaitEven(s.nodes...), s.inFlight(n, 40)
		n.Signal(syscall.SIGTERM)
		s.checkDraining(n)
		s.checkProgress(n, before)
		s.begin(s.without(n)[0], 20, 1)
		release()
		n.AwaitExit()

		s.slow(100 * time.Millisecond)
		n.Launch()
		s.begin(s.without(n)[1], 20, 8)
		n.AwaitReady()
		awaitEven(s.nodes...)
		s.awaitEnds(n)
	}
	if unknown := s.audit(s.nodes[0]); unknown > 0 {
		t.Errorf("%d outcomes are unknown", unknown)
	}
}

// The node whose actions take longest needs the others' votes to store the results.
func TestStopAllAtOnce(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	release := s.inFlight(s.nodes[0], 1)
	for _, n := range s.nodes {
		n.Signal(syscall.SIGTERM)
	}
	time.AfterFunc(2*time.Second, release) // the write's length
	for _, n := range s.nodes {
		n.AwaitExit()
	}
	startAll(s.nodes[1:]...)
	if unknown := s.audit(s.nodes[1]); unknown > 0 {
		t.Errorf("%d outcomes are unknown", unknown)
	}
}

func TestWithoutAQuorum(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	last := s.nodes[2]
	nc := last.Conn()
	release := s.inFlight(last, 30)
	s.nodes[0].Kill()
	s.nodes[1].Kill()
	release()
	for i := range 12 {
		if code := refusal(t, nc, protocol.SubjectRun, fmt.Sprintf(`{"id": "late%d", "goal": "Hello"}`, i)); code != protocol.ErrUnavailable {
			t.Errorf("a goal got %q", code)
		}
	}
	for subject, body := range map[string]string{protocol.SubjectThread: `{"id": "t0"}`, protocol.SubjectThreads: `{}`, protocol.SubjectVersions: `{}`, protocol.SubjectStatus: `{}`} {
		if code := refusal(t, nc, subject, body); code != protocol.ErrUnavailable {
			t.Errorf("%s got %q", subject, code)
		}
	}
	s.nodes[0].Start()
	s.audit(last)

	s.nodes[0].Stop()
	last.Stop()
}

func TestANodeWaitsForAQuorumAndCanBeStopped(t *testing.T) {
	t.Parallel()
	n := newSite(t).nodes[1]
	console := withConsole(n)
	n.Launch()
	rig.Eventually(t, func() error {
		return rig.Unless(strings.Contains(n.Log(), "joining the cluster") && strings.Contains(n.Log(), "still trying"), "the node does not say that it waits")
	})
	for _, path := range []string{"/healthz", "/readyz"} {
		if status := probe(n, console, path); status != http.StatusServiceUnavailable {
			t.Errorf("%s answers %d", path, status)
		}
	}
	if n.Stop(); n.IsReady() {
		t.Error("the node was ready alone")
	}
}

func TestAJoinCutsOffNoLongAction(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.nodes = members(t, func(name string) string { return "partitions = 9\n" + s.config(name) })
	startAll(s.nodes...)
	joiner := s.nodes[2]
	joiner.Stop()
	awaitEven(s.nodes[:2]...)
	release := s.inFlight(s.nodes[0], 2)
	joiner.Start()
	awaitEven(s.nodes...) // by the partitions that have no write in flight
	release()
	if unknown := s.audit(joiner); unknown > 0 {
		t.Errorf("%d outcomes are unknown", unknown)
	}

	joiner.Stop()
	joiner.Write("skein.toml", strings.Replace(string(rig.Must(os.ReadFile(joiner.Path("skein.toml")))), "partitions = 9", "partitions = 12", 1))
	refuses(joiner, "the data was created with 9", "node")
}
