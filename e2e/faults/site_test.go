package faults

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/nats-io/nats.go"

	"github.com/skein/skein/client"
	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/testsupport/standin"
	"github.com/skein/skein/internal/testsupport/testport"
	"github.com/skein/skein/natsconf"
	"github.com/skein/skein/protocol"
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "4") // the command line is parsed later, and wins
	rig.Main(m)
}

// site is a node on a port that it keeps, with a model and a tool that outlive it.
// A goal's text is its thread's id. Unless the test has a plan for it, the thread makes three writes and answers.
type site struct {
	// mayBeDamaged is a thread whose files the test has damaged, so that a replay may name it.
	mayBeDamaged string
	*rig.Node
	t     *testing.T
	c     *client.Client
	model *standin.Server
	// plans holds a standin.Handler by the part of an id before its first "-".
	plans sync.Map

	mu    sync.Mutex
	calls map[string]int
}

// order is what the tool is asked: to record Tag, and to answer with that many Bytes, or to Hang.
type order struct {
	Tag   string `json:"tag"`
	Bytes int    `json:"bytes,omitzero"`
	Hang  bool   `json:"hang,omitzero"`
}

func (o order) to(tool string) standin.Reply { return call("tool__"+tool, string(protocol.Marshal(o))) }

func call(name, arguments string) standin.Reply {
	return standin.Reply{Calls: []standin.Call{{Name: name, Arguments: arguments}}}
}

// newSite starts nothing. Top goes above the first table of skein.toml, and rest carries on from within [model].
func newSite(t *testing.T, top, rest string) *site {
	t.Parallel()
	s := &site{t: t, calls: map[string]int{}}
	s.model = standin.Start(t, s.reply)
	tools := mcp.NewServer(&mcp.Implementation{Name: "tool"}, nil)
	for _, name := range []string{"read", "write", "hasty"} {
		mcp.AddTool(tools, &mcp.Tool{Name: name}, s.serve)
	}
	server := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return tools }, &mcp.StreamableHTTPOptions{Stateless: true}))
	t.Cleanup(server.Close)
	s.Node = rig.NewNode(t, "the node", fmt.Sprintf(`listen = %q
%s
[[mcp]]
name = "tool"
url = %q
[actions]
"*" = { permission = "allow" }
tool__read = { effect = "read" }
tool__hasty = { timeout = "500ms" }
[model]
name = "standin"
base_url = %q
%s
`, testport.Address(), top, server.URL, s.model.BaseURL(standin.OpenAI), rest))
	return s
}

func (s *site) up() *site {
	s.t.Helper()
	s.Start()
	s.c = s.Client()
	return s
}

func (s *site) serve(_ context.Context, _ *mcp.CallToolRequest, o order) (*mcp.CallToolResult, any, error) {
	s.mu.Lock()
	s.calls[o.Tag]++
	s.mu.Unlock()
	if o.Hang {
		<-s.t.Context().Done()
	}
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "did " + o.Tag + strings.Repeat(" dot", o.Bytes/4) + " the end"}}}, nil, nil
}

func (s *site) called(tag string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.calls[tag]
}

const writes = 3

func idOf(r standin.Request) string {
	return r.Messages[slices.IndexFunc(r.Messages, func(m standin.Message) bool { return m.Role == "user" })].Text
}

func (s *site) reply(r standin.Request) standin.Reply {
	kind, _, _ := strings.Cut(idOf(r), "-")
	if plan, ok := s.plans.Load(kind); ok {
		return plan.(standin.Handler)(r)
	}
	if r.Turn() < writes {
		return order{Tag: fmt.Sprint(idOf(r), "/", r.Turn())}.to("write")
	}
	return standin.Reply{Text: "Done."}
}

// plan has the model give these replies to threads of a kind, and then answer with what it was last told.
func (s *site) plan(kind string, replies ...standin.Reply) {
	s.plans.Store(kind, standin.Handler(func(r standin.Request) standin.Reply {
		if r.Turn() < len(replies) {
			return replies[r.Turn()]
		}
		return standin.Reply{Text: "Told: " + protocol.Cut(r.Last().Text, 2000)}
	}))
}

// hold has the model keep its answer to threads of a kind back until release is called.
func (s *site) hold(kind string) (release func()) {
	held := make(chan struct{})
	s.plans.Store(kind, standin.Handler(func(standin.Request) standin.Reply { return standin.Reply{Text: "Done.", Hold: held} }))
	return func() { close(held) }
}

// awaitAsked returns once the model has had a request of that thread.
func (s *site) awaitAsked(id string) {
	s.t.Helper()
	s.until("the model is asked about "+id, func() bool {
		return slices.ContainsFunc(s.model.Requests(), func(r standin.Request) bool { return idOf(r) == id })
	})
}

func (s *site) until(what string, holds func() bool) {
	s.t.Helper()
	rig.Eventually(s.t, func() error { return rig.Unless(holds(), "it never happens that %s", what) })
}

func (s *site) ctx() context.Context { return rig.Patient(s.t) }

func goal(id string) client.Goal { return client.Goal{ID: id, Text: id} }

func (s *site) must(thread client.Thread, err error) client.Thread {
	s.t.Helper()
	rig.Check(s.t, err)
	return thread
}

func (s *site) run(id string) client.Thread {
	s.t.Helper()
	return s.must(s.c.Run(s.ctx(), goal(id)))
}

func (s *site) submit(id string) {
	s.t.Helper()
	s.must(s.c.Submit(s.ctx(), goal(id)))
}

// lastingConn outlasts the node's restarts.
func (s *site) lastingConn() *nats.Conn {
	nc := rig.Must(rig.Must(natsconf.ReadContext(s.Admin)).Connect(nats.MaxReconnects(-1), nats.ReconnectWait(20*time.Millisecond), nats.ReconnectBufSize(-1)))
	s.t.Cleanup(nc.Close)
	return nc
}

// enqueue publishes to the queue, and returns nil only if the goal was acknowledged.
func enqueue(nc *nats.Conn, id string, wait time.Duration) error {
	reply, err := nc.Request(protocol.SubjectGoals, protocol.Marshal(goal(id)), wait)
	if err != nil {
		return err
	}
	return rig.Unless(!strings.Contains(string(reply.Data), `"error"`), "refused: %s", reply.Data)
}

// log returns a thread's events, which must have no gap.
func (s *site) log(id string) (log []client.Event) {
	s.t.Helper()
	for event, err := range s.c.Events(s.ctx(), id, 0) {
		rig.Check(s.t, err)
		if log = append(log, event); event.Seq != len(log) {
			s.t.Fatalf("thread %s has event %d in the place of %d", id, event.Seq, len(log))
		}
	}
	return log
}

// audit checks that threads without a plan complete, that the tool has seen each write that the
// log calls done, that it has seen none twice, and that all replays. It counts the writes with an unknown outcome.
func (s *site) audit(ids ...string) (unknown int) {
	s.t.Helper()
	for _, id := range ids {
		if thread := s.must(s.c.Wait(s.ctx(), id)); thread.Answer != "Done." {
			s.t.Errorf("thread %s is %s: %s", id, thread.Status, thread.Detail)
			continue
		}
		turn := 0
		for _, event := range s.log(id) {
			if finished, ok := event.Body.(*events.ActionFinished); ok {
				if strings.Contains(string(protocol.Marshal(finished)), "outcome_unknown") {
					unknown++
				} else if s.called(fmt.Sprint(id, "/", turn)) == 0 {
					s.t.Errorf("write %d of thread %s never ran: %s", turn, id, protocol.Marshal(finished))
				}
				turn++
			}
		}
		if turn != writes {
			s.t.Errorf("thread %s has %d results", id, turn)
		}
	}
	if output, status := s.Try("replay", "--all", "--context", s.Admin); status != 0 && (s.mayBeDamaged == "" || !strings.Contains(output, "damaged: thread "+s.mayBeDamaged)) {
		s.t.Errorf("the replay of all threads failed: %s", output)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for tag, n := range s.calls {
		if n > 1 {
			s.t.Errorf("the write %s ran %d times", tag, n)
		}
	}
	return unknown
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in %.1000q", part, text)
		}
	}
}

// outcome is a thread's end as one text.
func outcome(thread client.Thread) string {
	return fmt.Sprint(thread.Status, " ", thread.Reason, " ", thread.Detail, thread.Answer)
}
