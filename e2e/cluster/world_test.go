package cluster

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/internal/testsupport/standin"
	"github.com/skein/skein/protocol"
)

// write is one step of one thread. A model never asks for one twice.
type write struct {
	Thread string `json:"thread"`
	Step   int    `json:"step"`
}

type call struct {
	write
	node string
	at   time.Time
	// These are what the node told the tool: the thread's id, the idempotency key and the thread's owner.
	id, key, owner string
}

// world is all that is outside a cluster: the model, and the tool with its record.
type world struct {
	url string
	// during, if set, runs inside each call of the tool, after the call is on record.
	during atomic.Pointer[func(context.Context, write)]
	// keys holds the key of each thread's call of the tool late, which answers "pending".
	keys sync.Map

	mu    sync.Mutex
	calls []call
}

// goal returns the text of a goal that takes some writes, one after another.
func goal(thread string, writes int) string { return fmt.Sprintf("write %s %d", thread, writes) }

func reply(r standin.Request) standin.Reply {
	var verb, thread string
	var writes int
	first := r.Messages[slices.IndexFunc(r.Messages, func(m standin.Message) bool { return m.Role == "user" })]
	_, _ = fmt.Sscan(first.Text, &verb, &thread, &writes) // any other goal is answered at once
	switch {
	case r.Turn() >= writes:
		return standin.Reply{Text: "Done with " + thread + "."}
	case verb == "await":
		return standin.Reply{Calls: []standin.Call{{Name: "wait_for_event", Arguments: fmt.Sprintf(`{"name": "go", "timeout": %q}`, thread)}}}
	case verb == "spawn":
		return standin.Reply{Calls: []standin.Call{{Name: "spawn_thread", Arguments: fmt.Sprintf(`{"goal": %q}`, goal(fmt.Sprint(thread, "-", r.Turn()), 1))}}}
	default:
		return standin.Reply{Calls: []standin.Call{{Name: "lab__" + verb, Arguments: string(protocol.Marshal(write{thread, r.Turn()}))}}}
	}
}

func newWorld(tb testing.TB, host string) *world {
	w := &world{}
	lab := mcp.NewServer(&mcp.Implementation{Name: "lab"}, nil)
	for _, name := range []string{"write", "guarded"} {
		mcp.AddTool(lab, &mcp.Tool{Name: name}, func(ctx context.Context, r *mcp.CallToolRequest, args write) (*mcp.CallToolResult, any, error) {
			w.add(r, args)
			if during := w.during.Load(); during != nil {
				(*during)(ctx, args)
			}
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: fmt.Sprint("wrote ", args.Step)}}}, nil, nil
		})
	}
	mcp.AddTool(lab, &mcp.Tool{Name: "late"}, func(_ context.Context, r *mcp.CallToolRequest, args write) (*mcp.CallToolResult, any, error) {
		w.keys.Store(args.Thread, w.add(r, args).key)
		return &mcp.CallToolResult{Meta: mcp.Meta{"skein/pending": true}}, nil, nil
	})
	mux := http.NewServeMux()
	mux.Handle("/v1/", standin.Handler(reply))
	mux.Handle("/mcp", mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return lab }, &mcp.StreamableHTTPOptions{Stateless: true}))
	listener, server := rig.Must(net.Listen("tcp", host+":0")), &http.Server{Handler: mux}
	go server.Serve(listener) //nolint:errcheck // it ends with Close
	tb.Cleanup(func() { server.Close() })
	w.url = "http://" + listener.Addr().String()
	return w
}

// config returns the tables of skein.toml that lead a node here.
func (w *world) config(node string) string {
	return fmt.Sprintf(`
[model]
provider = "openai"
name = "standin"
base_url = "%[1]s/v1"
[budget]
iterations = 100000
[[mcp]]
name = "lab"
url = "%[1]s/mcp"
headers = { X-Node = %[2]q }
[actions.lab__write]
permission = "allow"
[actions.lab__late]
permission = "allow"
`, w.url, node)
}

func (w *world) add(r *mcp.CallToolRequest, args write) call {
	meta := func(name string) string {
		text, _ := r.Params.Meta["skein/"+name].(string)
		return text
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	c := call{args, r.Extra.Header.Get("X-Node"), time.Now(), meta("thread"), meta("idempotency_key"), meta("owner")}
	w.calls = append(w.calls, c)
	return c
}

func (w *world) record() []call {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.calls)
}

// hold keeps each thread's write of one step in flight until release is called.
func (w *world) hold(tb testing.TB, step int) (held *atomic.Int64, release func()) {
	open, release := context.WithCancel(tb.Context())
	held = new(atomic.Int64)
	w.during.Store(new(func(_ context.Context, args write) {
		if args.Step == step {
			held.Add(1)
			<-open.Done()
		}
	}))
	return held, release
}

// slow makes each write take some time.
func (w *world) slow(d time.Duration) {
	w.during.Store(new(func(context.Context, write) { time.Sleep(d) }))
}
