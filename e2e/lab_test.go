package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/internal/testsupport/standin"
	"github.com/skein/skein/protocol"
)

// lab is an MCP server with the tools read, idempotent and write, which have those effects, and guarded, which needs approval.
type lab struct {
	t   *testing.T
	url string
	// holding gets each call that asked to be held.
	holding chan *labCall

	mu    sync.Mutex
	calls []*labCall
}

type labArguments struct {
	// Tag is how a test knows the call. The output is "did " and the tag, followed by Pad dots and then Say.
	Tag  string `json:"tag"`
	Pad  int    `json:"pad,omitzero"`
	Say  string `json:"say,omitzero"`
	Hold bool   `json:"hold,omitzero"`
}

type labCall struct {
	labArguments
	key     string
	release func()
}

func (a labArguments) to(name string) standin.Call {
	return standin.Call{Name: "lab__" + name, Arguments: string(protocol.Marshal(a))}
}

func tool(name, tag string) standin.Call { return labArguments{Tag: tag}.to(name) }

// heldTool is a call that has its effect, and then stays in flight until the test releases it.
func heldTool(name, tag string) standin.Call { return labArguments{Tag: tag, Hold: true}.to(name) }

func shell(command string) standin.Call {
	return standin.Call{Name: "shell", Arguments: string(protocol.Marshal(map[string]string{"command": command}))}
}

func startLab(t *testing.T) *lab {
	l := &lab{t: t, holding: make(chan *labCall, 100)}
	tools := mcp.NewServer(&mcp.Implementation{Name: "lab"}, nil)
	for _, name := range []string{"read", "idempotent", "write", "guarded"} {
		mcp.AddTool(tools, &mcp.Tool{Name: name}, l.serve)
	}
	server := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return tools }, &mcp.StreamableHTTPOptions{Stateless: true}))
	t.Cleanup(server.Close)
	l.url = server.URL
	return l
}

func (l *lab) config() string {
	return fmt.Sprintf(`[[mcp]]
name = "lab"
url = %q
[actions]
lab__read = { effect = "read" }
lab__idempotent = { effect = "idempotent", permission = "allow" }
lab__write = { permission = "allow" }
shell = { permission = "allow" }
`, l.url)
}

func (l *lab) serve(_ context.Context, r *mcp.CallToolRequest, args labArguments) (*mcp.CallToolResult, any, error) {
	held, release := context.WithCancel(l.t.Context())
	defer release()
	call := &labCall{args, fmt.Sprint(r.Params.Meta["skein/idempotency_key"]), release}
	l.mu.Lock()
	l.calls = append(l.calls, call)
	l.mu.Unlock()
	if args.Hold {
		l.holding <- call
		<-held.Done()
	}
	output := "did " + args.Tag + strings.Repeat(".", args.Pad) + args.Say
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: output}}}, nil, nil
}

// held waits for the next call that asked to be held.
func (l *lab) held() *labCall {
	l.t.Helper()
	select {
	case call := <-l.holding:
		return call
	case <-rig.Patient(l.t).Done():
		l.t.Fatal("no call reached the lab")
		return nil
	}
}

func (l *lab) record() []*labCall {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.calls)
}

func (l *lab) count(tag string) int {
	return len(slices.DeleteFunc(l.record(), func(call *labCall) bool { return call.Tag != tag }))
}

// saw checks the tags of all calls so far, in order.
func (l *lab) saw(want string) {
	l.t.Helper()
	var tags []string
	for _, call := range l.record() {
		tags = append(tags, call.Tag)
	}
	equal(l.t, "the calls that were made", strings.Join(tags, " "), want)
}
