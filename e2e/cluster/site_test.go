package cluster

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/skein/skein/client"
	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/testsupport/testport"
	"github.com/skein/skein/protocol"
)

func TestMain(m *testing.M) { rig.Main(m) }

func newNode(tb testing.TB, name, config string) *rig.Node {
	n := rig.NewNode(tb, name, config)
	n.Env = []string{"SKEIN_CLUSTER_SECRET=one secret for all the nodes", "NODE_PASSWORD=pnode"}
	return n
}

// site is a cluster, its world, and the goals that it has acknowledged.
type site struct {
	*world
	tb    testing.TB
	nodes []*rig.Node
	// goals counts each thread's writes.
	goals   map[string]int
	waiting errgroup.Group
}

func memberConfig(name, listen, route string, peers []string) string {
	return fmt.Sprintf("listen = %q\n[cluster]\nname = %q\nlisten = %q\npeers = %s\n", listen, name, route, protocol.Marshal(peers))
}

// members returns three nodes on loopback that have not started.
func members(tb testing.TB, config func(name string) string) (nodes []*rig.Node) {
	peers := testport.Addresses(3)
	for i, route := range peers {
		name := fmt.Sprint("n", i+1)
		nodes = append(nodes, newNode(tb, name, memberConfig(name, testport.Address(), route, peers)+config(name)))
	}
	return nodes
}

func newSite(tb testing.TB) *site {
	w := newWorld(tb, "127.0.0.1")
	return &site{world: w, tb: tb, nodes: members(tb, w.config), goals: map[string]int{}}
}

func startSite(tb testing.TB) *site {
	s := newSite(tb)
	startAll(s.nodes...)
	return s
}

func startAll(nodes ...*rig.Node) {
	for _, n := range nodes {
		n.Launch()
	}
	for _, n := range nodes {
		n.AwaitReady()
	}
	awaitEven(nodes...)
}

// awaitEven returns once these nodes, and no others, share the partitions evenly, and one of them is the supervisor.
func awaitEven(nodes ...*rig.Node) (status protocol.Status) {
	tb, c := nodes[0].TB, nodes[0].Client()
	tb.Helper()
	rig.Eventually(tb, func() (err error) {
		if status, err = c.Status(rig.Patient(tb)); err != nil {
			return err
		}
		shares, even := map[string]int{}, true
		for _, p := range status.Partitions {
			shares[p.Owner]++
		}
		for _, n := range nodes {
			extra := shares[n.Name] - len(status.Partitions)/len(nodes)
			even = even && (extra == 0 || extra == 1)
			delete(shares, n.Name)
		}
		supervisors := slices.DeleteFunc(slices.Clone(status.Nodes), func(n protocol.NodeStatus) bool { return !n.Supervisor })
		led := !slices.ContainsFunc(status.Streams, func(s protocol.StreamStatus) bool { return s.Replicas > 1 && s.Leader == "" })
		return rig.Unless(even && len(shares) == 0 && len(supervisors) == 1 && led, "the cluster is not even: %+v", status)
	})
	return status
}

func (s *site) without(gone *rig.Node) []*rig.Node {
	return slices.DeleteFunc(slices.Clone(s.nodes), func(n *rig.Node) bool { return n == gone })
}

func (s *site) leaderOf(stream string) *rig.Node {
	s.awaitLeadersWithOwners()
	streams := awaitEven(s.nodes...).Streams
	leader := streams[slices.IndexFunc(streams, func(s protocol.StreamStatus) bool { return s.Name == stream })].Leader
	return s.nodes[slices.IndexFunc(s.nodes, func(n *rig.Node) bool { return n.Name == leader })]
}

func ownerOf(status protocol.Status, thread string) string {
	return status.Partitions[int(crc32.ChecksumIEEE([]byte(thread)))%len(status.Partitions)].Owner
}

func idOwnedBy(status protocol.Status, owner *rig.Node) string {
	for {
		if id := protocol.NewID(); ownerOf(status, id) == owner.Name {
			return id
		}
	}
}

// begin starts threads through one node: every other one by the queue, and the rest by a client that waits for it.
func (s *site) begin(through *rig.Node, threads, writes int) {
	ctx, c, nc := rig.Patient(s.tb), through.Client(), through.Conn()
	for i := range threads {
		id := fmt.Sprint("t", len(s.goals))
		s.goals[id] = writes
		g := client.Goal{ID: id, Text: goal(id, writes)}
		if i%2 == 0 {
			rig.Eventually(s.tb, func() error { return enqueue(nc, g) })
			continue
		}
		s.waiting.Go(func() error { return completed(c.Run(ctx, g)) })
	}
}

func enqueue(nc *nats.Conn, g client.Goal) error {
	ack, err := nc.Request(protocol.SubjectGoals, protocol.Marshal(g), 5*time.Second)
	if err != nil {
		return err
	}
	return rig.Unless(!strings.Contains(string(ack.Data), "error"), "the queue answered %s", ack.Data)
}

func completed(thread client.Thread, err error) error {
	if err != nil {
		return fmt.Errorf("thread %s: %w", thread.ID, err)
	}
	return rig.Unless(thread.Status == client.StatusCompleted, "thread %s is %s: %s", thread.ID, thread.Status, thread.Detail)
}

// inFlight starts threads, and returns once each has a write in flight and another to come.
func (s *site) inFlight(through *rig.Node, threads int) (release func()) {
	held, release := s.hold(s.tb, 1)
	s.begin(through, threads, 3)
	rig.Eventually(s.tb, func() error {
		return rig.Unless(held.Load() == int64(threads), "%d of %d writes are in flight", held.Load(), threads)
	})
	return release
}

// eachGoal calls visit for several threads at once.
func (s *site) eachGoal(visit func(id string) error) {
	s.tb.Helper()
	var all errgroup.Group
	all.SetLimit(16)
	for id := range s.goals {
		all.Go(func() error { return visit(id) })
	}
	rig.Check(s.tb, all.Wait())
}

func (s *site) awaitEnds(through *rig.Node) {
	s.tb.Helper()
	ctx, c := rig.Patient(s.tb), through.Client()
	s.eachGoal(func(id string) error { return completed(c.Wait(ctx, id)) })
}

// audit checks all that a cluster promises whatever the fault, and returns how many outcomes are unknown.
func (s *site) audit(through *rig.Node) (unknown int) {
	s.tb.Helper()
	s.awaitEnds(through)
	rig.Check(s.tb, s.waiting.Wait())
	ctx, c := rig.Patient(s.tb), through.Client()
	calls := map[write]int{}
	for _, call := range s.record() {
		if calls[call.write]++; calls[call.write] > 1 {
			s.tb.Errorf("%+v ran twice, the second time on %s", call.write, call.node)
		}
	}
	var mu sync.Mutex
	s.eachGoal(func(id string) error {
		n, err := auditLog(ctx, c, id, s.goals[id], calls)
		mu.Lock()
		defer mu.Unlock()
		unknown += n
		return err
	})
	s.auditLists(ctx, c)
	through.Skein("replay", "--all", "--context", through.Admin)
	return unknown
}

// auditLog compares a thread's events with the tool's record.
func auditLog(ctx context.Context, c *client.Client, id string, writes int, calls map[write]int) (unknown int, err error) {
	seq, step := 0, 0
	for event, err := range c.Events(ctx, id, 0) {
		if seq++; err != nil || event.Seq != seq {
			return 0, fmt.Errorf("thread %s has event %d in the place of %d: %w", id, event.Seq, seq, err)
		}
		finished, ok := event.Body.(*events.ActionFinished)
		if !ok {
			continue
		}
		if finished.Error == host.ActionUnknown {
			unknown++
		} else if finished.Error != "" || calls[write{id, step}] != 1 {
			return 0, fmt.Errorf("thread %s has %+v for step %d, which ran %d times", id, finished, step, calls[write{id, step}])
		}
		step++
	}
	return unknown, rig.Unless(step == writes, "thread %s has %d results for %d writes", id, step, writes)
}

// auditLists checks that the index and the results have every thread as completed.
func (s *site) auditLists(ctx context.Context, c *client.Client) {
	s.tb.Helper()
	rig.Eventually(s.tb, func() error {
		missing := maps.Clone(s.goals)
		for thread, err := range c.Threads(ctx, client.Filter{Status: client.StatusCompleted}) {
			if err != nil {
				return err
			}
			delete(missing, thread.ID)
		}
		return rig.Unless(len(missing) == 0, "the list of completed threads lacks %v", missing)
	})
	missing, all := maps.Clone(s.goals), errors.New("all have come")
	err := c.Results(ctx, protocol.NewID(), func(thread client.Thread) error {
		if delete(missing, thread.ID); len(missing) == 0 {
			return all
		}
		return nil
	})
	if !errors.Is(err, all) {
		s.tb.Fatalf("the results lack %v: %v", missing, err)
	}
}

// survive audits a cluster that lost a node while every thread had a write in flight.
// Only that node's writes may have an unknown outcome, and they must.
func (s *site) survive(lost *rig.Node) {
	s.tb.Helper()
	cut := 0
	for _, call := range s.record() {
		if call.node == lost.Name && call.Step == 1 {
			cut++
		}
	}
	if unknown := s.audit(s.without(lost)[0]); cut == 0 || unknown != cut {
		s.tb.Errorf("%d outcomes are unknown, and %s had %d writes in flight", unknown, lost.Name, cut)
	}
}

// refusal returns the code of the error that a plain request gets, or "". It asks again
// if none comes, since NATS hands requests to any node that it does not yet know to be gone.
func refusal(tb testing.TB, nc *nats.Conn, subject, body string) protocol.Code {
	tb.Helper()
	var reply *nats.Msg
	rig.Eventually(tb, func() (err error) {
		reply, err = nc.Request(subject, []byte(body), 5*time.Second)
		return err
	})
	var refused protocol.ErrorReply
	if rig.Check(tb, protocol.Unmarshal(reply.Data, &refused)); refused.Error == nil {
		return ""
	}
	return refused.Error.Code
}
