package operate

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/skein/skein/client"
	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/testsupport/standin"
	"github.com/skein/skein/internal/testsupport/testport"
	"github.com/skein/skein/protocol"
)

func TestMain(m *testing.M) { rig.Main(m) }

// world is the model. A goal's first word says what it does, and the rest is the text that it does it with.
type world struct {
	*standin.Server
	// down fails a thread that has had its action's result. Until release is closed, "hold" gets no reply.
	down    atomic.Bool
	release chan struct{}
	// workspace is by default each node's own folder. A restored thread may use only the one that it had.
	workspace string
	// during, if set, runs inside each request.
	during atomic.Pointer[func()]
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	w := &world{release: make(chan struct{})}
	w.Server = standin.Start(t, w.reply)
	return w
}

func (w *world) reply(r standin.Request) standin.Reply {
	if during := w.during.Load(); during != nil {
		(*during)()
	}
	goal := r.Messages[slices.IndexFunc(r.Messages, func(m standin.Message) bool { return m.Role == "user" })].Text
	verb, text, _ := strings.Cut(goal, " ")
	call := func(name string, arguments map[string]string) standin.Reply {
		return standin.Reply{Calls: []standin.Call{{Name: name, Arguments: string(protocol.Marshal(arguments))}}}
	}
	switch {
	case r.Turn() > 0 && w.down.Load():
		return standin.Error(http.StatusServiceUnavailable, "overloaded", "down")
	case r.Turn() > 0:
		return standin.Reply{Text: "Done."}
	case verb == "spawn":
		return call("spawn_thread", map[string]string{"goal": text})
	case verb == "append":
		return call("shell", map[string]string{"command": "echo " + text + " >> effects"})
	case verb == "long":
		return call("shell", map[string]string{"command": "seq 1 150000; echo " + text})
	case verb == "remember":
		return call("memory_write", map[string]string{"title": "walrus", "content": text})
	case verb == "ask":
		return call("write_file", map[string]string{"path": text, "content": text})
	case verb == "hold":
		return standin.Reply{Text: "Done.", Hold: w.release}
	case verb == "fail":
		return standin.Error(http.StatusUnauthorized, "invalid_api_key", "no")
	}
	return standin.Reply{Text: "Done: " + text, Usage: &standin.Usage{Input: 1000, Output: 10}}
}

// config may be preceded by further keys.
func (w *world) config() string {
	return fmt.Sprintf(`workspace = %q
model = {name = "stand-in", base_url = %q, retry_for = "0s", max_concurrent = 3, usd_per_million_input = 1.0, usd_per_million_output = 0.0}
agents.billing = {}
actions = {shell.permission = "allow", memory_write.permission = "allow"}
`, cmp.Or(w.workspace, "."), w.BaseURL(standin.OpenAI))
}

// site is a running node and an admin's client of it, which outlasts restarts.
type site struct {
	*rig.Node
	t   *testing.T
	ctx context.Context
	c   *client.Client
}

func (w *world) node(t *testing.T, keys string) *rig.Node {
	return rig.NewNode(t, "node", fmt.Sprintf("listen = %q\n%s\n%s", testport.Address(), keys, w.config()))
}

// cluster starts three nodes.
func (w *world) cluster(t *testing.T) []*site {
	return w.clusterWith(t, func(int) string { return "" })
}

// clusterWith gives each node further keys.
func (w *world) clusterWith(t *testing.T, keys func(node int) string) (members []*site) {
	peers := testport.Addresses(3)
	for i, route := range peers {
		node := w.node(t, keys(i)+fmt.Sprintf("\ncluster = {name = 'n%d', listen = %q, peers = %s}", i, route, protocol.Marshal(peers)))
		node.Env = []string{"SKEIN_CLUSTER_SECRET=one secret for all the nodes"}
		node.Launch()
		members = append(members, &site{Node: node, t: t, ctx: rig.Patient(t)})
	}
	for _, member := range members {
		member.AwaitReady()
		member.c = member.Client()
	}
	return members
}

func start(t *testing.T, node *rig.Node) *site {
	node.Start()
	return &site{Node: node, t: t, ctx: rig.Patient(t), c: node.Client()}
}

// run takes labels as KEY=VALUE.
func (s *site) run(id, goal string, want host.Status, labels ...string) client.Thread {
	s.t.Helper()
	request := client.Goal{ID: id, Text: goal, Labels: map[string]string{}}
	for _, label := range labels {
		key, value, _ := strings.Cut(label, "=")
		request.Labels[key] = value
	}
	thread, err := s.c.Run(s.ctx, request)
	if err != nil || thread.Status != want {
		s.t.Fatalf("%s should be %s: %+v, %v", id, want, thread, err)
	}
	return thread
}

// ids returns the sorted ids that `skein threads` lists.
func ids(node *rig.Node, filter ...string) []string {
	node.TB.Helper()
	return words(node.Skein(append([]string{"threads", "--ids", "--limit", "0"}, filter...)...))
}

func words(text string) []string { return slices.Sorted(slices.Values(strings.Fields(text))) }

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if g, w := string(protocol.Marshal(got)), string(protocol.Marshal(want)); g != w {
		t.Fatalf("%s:\n got %.2000s\nwant %.2000s", what, g, w)
	}
}

// exits runs a command that must end with a status and say something.
func exits(node *rig.Node, status int, says string, args ...string) {
	node.TB.Helper()
	if output, got := node.Try(args...); got != status || !strings.Contains(output, says) {
		node.TB.Fatalf("skein %q should exit %d and say %q, but exited %d:\n%s", args, status, says, got, output)
	}
}

// results returns what a new durable consumer gets, as ID:STATUS.
func (s *site) results() (all []string) {
	stream := rig.Must(rig.Must(jetstream.New(s.Conn())).Stream(s.ctx, protocol.ResultsStream))
	consumer := rig.Must(stream.CreateConsumer(s.ctx, jetstream.ConsumerConfig{Durable: protocol.NewID(), AckPolicy: jetstream.AckExplicitPolicy}))
	for range consumer.CachedInfo().NumPending {
		var thread client.Thread
		rig.Check(s.t, protocol.Unmarshal(rig.Must(consumer.Next()).Data(), &thread))
		all = append(all, thread.ID+":"+string(thread.Status))
	}
	return all
}

func (s *site) remembered() (texts []string) {
	for _, document := range rig.Must(s.c.SearchMemory(s.ctx, client.MemoryQuery{Query: "walrus"})) {
		texts = append(texts, document.Text)
	}
	slices.Sort(texts)
	return texts
}

func (s *site) queue(bodies ...string) {
	nc := s.Conn()
	for _, body := range bodies {
		rig.Must(nc.RequestWithContext(s.ctx, protocol.SubjectGoals, []byte(body)))
	}
}
