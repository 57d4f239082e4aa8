package cluster

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/skein/skein/client"
	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/testsupport/testport"
	"github.com/skein/skein/protocol"
)

func TestAnyNodeServesAnything(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	slices.Reverse(s.nodes)
	startAll(s.nodes...)
	s.serveAnything()
}

func (s *site) serveAnything() {
	var clients []*client.Client
	for _, n := range s.nodes {
		clients = append(clients, n.Client())
		s.begin(n, 8, 1)
	}
	for _, n := range s.nodes {
		s.audit(n)
	}
	for i := range clients {
		steer(s.tb, fmt.Sprint("steered", i), slices.Concat(clients[i:], clients[:i]))
	}
	shareMemory(s.tb, clients)
	rollBackOnce(s.tb, clients)

	first := s.nodes[0]
	status := first.Skein("status", "--context", first.Admin)
	for _, want := range []string{"n1", "n2", "n3", "BINARY", "LAG", "LEADER", "SKEIN_JOURNAL_2", "SKEIN_LEASES"} {
		if !strings.Contains(status, want) {
			s.tb.Errorf("the status lacks %s:\n%s", want, status)
		}
	}
	for _, stream := range awaitEven(s.nodes...).Streams {
		if stream.Replicas != 3 {
			s.tb.Errorf("%s has %d replicas", stream.Name, stream.Replicas)
		}
	}
}

// steer takes a thread through a gate, a follow-up and a fork, each by another node.
func steer(tb testing.TB, id string, clients []*client.Client) {
	ctx := rig.Patient(tb)
	thread := rig.Must(clients[0].Run(ctx, client.Goal{ID: id, Text: "guarded " + id + " 1"}))
	rig.Eventually(tb, func() error {
		for approval, err := range clients[1].Approvals(ctx, client.Filter{}) {
			if err != nil || approval.ID == thread.Approvals[0].ID {
				return err
			}
		}
		return fmt.Errorf("the approval of %s is not listed", id)
	})
	rig.Must(clients[1].Approve(ctx, thread.Approvals[0].ID, "a test"))
	rig.Check(tb, completed(clients[2].Wait(ctx, id)))
	rig.Must(clients[2].Send(ctx, id, "Once more."))
	rig.Check(tb, completed(clients[0].Wait(ctx, id)))
	fork := rig.Must(clients[1].Fork(ctx, client.Fork{ID: id, At: thread.Seq}))
	if stopped := rig.Must(clients[2].Stop(ctx, fork.ID)); stopped.Status != client.StatusStopped {
		tb.Errorf("the fork is %s", stopped.Status)
	}
	rig.Check(tb, completed(clients[0].Run(ctx, client.Goal{Text: "spawn " + id + " 4"})))
	if _, err := clients[1].Submit(ctx, client.Goal{ID: id, Text: "Another goal"}); err == nil || protocol.AsError(err).Code != protocol.ErrConflict {
		tb.Errorf("another goal under the same id got %v", err)
	}
}

func shareMemory(tb testing.TB, clients []*client.Client) {
	ctx := rig.Patient(tb)
	rig.Must(clients[0].AddMemory(ctx, client.Document{Type: "note", Title: "Quinces", Text: "Quinces ripen in October."}))
	for _, c := range clients {
		rig.Eventually(tb, func() error {
			found, err := c.SearchMemory(ctx, client.MemoryQuery{Query: "quinces"})
			return rig.Unless(len(found) == 1, "the search found %v: %v", found, err)
		})
	}
}

const crashing = `package orchestrator

import "github.com/skein/skein/host"

func Run(h *host.Host, in host.Input) host.Outcome { panic("broken") }
`

// rollBackOnce has a version fail once on each node.
func rollBackOnce(tb testing.TB, clients []*client.Client) {
	ctx := rig.Patient(tb)
	rig.Must(clients[0].Deploy(ctx, client.Deploy{Files: map[string]string{"main.go": crashing}, Force: true}))
	awaitActive := func(version int) {
		for _, c := range clients {
			rig.Eventually(tb, func() error {
				return rig.Unless(rig.Must(c.Versions(ctx)).Versions[version].Active, "version %d is not active", version)
			})
		}
	}
	// onEachNode returns the version that a new thread starts on, for each node.
	onEachNode := func() (versions []int) {
		owners := map[string]bool{}
		for status := rig.Must(clients[0].Status(ctx)); len(owners) < len(clients); {
			id := protocol.NewID()
			if owner := ownerOf(status, id); !owners[owner] {
				owners[owner] = true
				rig.Check(tb, completed(clients[0].Run(ctx, client.Goal{ID: id, Text: "Hello"})))
				versions = append(versions, firstVersion(tb, clients[1], id))
			}
		}
		return versions
	}
	awaitActive(1)
	if versions := onEachNode(); !slices.Equal(versions, []int{1, 1, 1}) {
		tb.Errorf("after the deploy, threads start on %v", versions)
	}
	awaitActive(0)
	if versions := onEachNode(); !slices.Equal(versions, []int{0, 0, 0}) {
		tb.Errorf("after the rollback, threads start on %v", versions)
	}
	if log := protocol.Marshal(rig.Must(clients[2].Versions(ctx)).Log); strings.Count(string(log), "self_improvement_rollback") != 1 {
		tb.Errorf("the versions' log is %s", log)
	}
}

func firstVersion(tb testing.TB, c *client.Client, id string) int {
	for event, err := range c.Events(rig.Patient(tb), id, 0) {
		rig.Check(tb, err)
		if started, ok := event.Body.(*events.RunStarted); ok {
			return started.Version
		}
	}
	return -1
}

func TestADataFolderStaysWithItsNode(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	member, other := s.nodes[0], s.nodes[1]
	single := newNode(t, "single", s.config("single"))
	single.Skein("run", "--id", "kept", "Hello")
	member.Launch()
	rig.Eventually(t, func() error {
		return rig.Unless(strings.Contains(member.Log(), "still trying"), "the node has not started")
	})
	member.Stop()
	for _, c := range []struct {
		config, data *rig.Node
		want         string
	}{{member, single, "a single node's data"}, {single, member, `the node "n1"`}, {other, member, `the node "n1"`}} {
		if output, status := c.config.Try("node", "--data", c.data.Path("data")); status != 2 || !strings.Contains(output, c.want) {
			t.Errorf("%s on the data of %s has status %d: %s", c.config.Name, c.data.Name, status, output)
		}
	}
	single.Skein("show", "kept")
}

func TestTooFewPeersAreRefused(t *testing.T) {
	t.Parallel()
	route := testport.Address()
	n := newNode(t, "n1", memberConfig("n1", testport.Address(), route, []string{route})+newWorld(t, "127.0.0.1").config("n1"))
	if output, status := n.Try("node"); status != 2 || !strings.Contains(output, "at least 3 nodes") {
		t.Errorf("status %d: %s", status, output)
	}
}
