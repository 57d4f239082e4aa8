package actions

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/kernel/policy"
	"github.com/skein/skein/protocol"
)

func catalogAt(t *testing.T, url string, rules map[string]Rule) *Catalog {
	c := newCatalog(t, Config{MCP: []MCP{{Name: "desk", URL: url}}, Rules: rules, Secrets: []string{labToken}})
	c.Prepare(t.Context())
	return c
}

// resume plays the kernel at the end of a wait: by a message if there is text, and otherwise by the time.
func resume(t *testing.T, c *Catalog, action string, paused Result, text string) Result {
	t.Helper()
	if paused.Pause == nil {
		t.Fatalf("the call does not wait: %+v", paused)
	}
	call := invoke(action, nil)
	if call.Resumed = (&policy.Resumption{By: host.ByMessage, Text: text, State: paused.Pause.State}); text == "" {
		call.Resumed.By = host.ByTime
	}
	return c.Run(t.Context(), call)
}

func wantQuestion(t *testing.T, got Result, part string) {
	t.Helper()
	if got.Pause == nil || !strings.Contains(got.Pause.Question, part) {
		t.Fatalf("got %+v %+v, want a question with %q", got, got.Pause, part)
	}
}

// serveDesk serves tools that wait. With sessions it speaks protocol 2025-11-25, and asks during the call.
func serveDesk(t *testing.T, stateless bool, hold <-chan struct{}) string {
	server := mcp.NewServer(&mcp.Implementation{Name: "desk"}, nil)
	add := func(name string, handler mcp.ToolHandler) {
		server.AddTool(&mcp.Tool{Name: name, InputSchema: json.RawMessage(anyObject)}, handler)
	}
	add("book", func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		if answer, ok := r.Params.InputResponses["seats"].(*mcp.ElicitResult); ok {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: fmt.Sprint(answer.Action, answer.Content, r.Params.RequestState)}}}, nil
		}
		return &mcp.CallToolResult{RequestState: "s1", InputRequests: mcp.InputRequestMap{"seats": &mcp.ElicitParams{
			Message: "How many seats? " + labToken, RequestedSchema: json.RawMessage(`{"type":"object","properties":{"n":{"type":"integer"}},"required":["n"]}`),
		}}}, nil
	})
	add("later", func(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		err := r.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{
			ProgressToken: r.Params.GetProgressToken(), Progress: 1, Total: 2, Message: fmt.Sprint(r.Params.Meta[metaThread], " ", labToken),
		})
		<-hold
		return &mcp.CallToolResult{Meta: mcp.Meta{metaPending: true}, Content: []mcp.Content{}}, err
	})
	web := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: stateless}))
	t.Cleanup(web.Close)
	return web.URL
}

func TestElicitationBecomesAQuestion(t *testing.T) {
	for name, stateless := range map[string]bool{"in the result": true, "during the call": false} {
		t.Run(name, func(t *testing.T) {
			url := serveDesk(t, stateless, nil)
			c := catalogAt(t, url, nil)
			first, second := run(t, c, "desk__book", nil), run(t, c, "desk__book", nil)
			wantQuestion(t, first, "The tool desk__book asks: How many seats? [REDACTED]")
			if strings.Contains(first.Pause.State, labToken) {
				t.Errorf("the logged state holds a secret: %s", first.Pause.State)
			}
			again := resume(t, c, "desk__book", first, "plenty")
			wantQuestion(t, again, "That answer does not fit")
			wantOutput(t, resume(t, c, "desk__book", second, "Decline"), "declinemap[]s1")
			wantOutput(t, resume(t, c, "desk__book", again, "3"), "acceptmap[n:3]s1")
			wantOutput(t, resume(t, c, "desk__book", run(t, c, "desk__book", nil), ""), "cancelmap[]s1")

			// Another node can go on only if no request was left open.
			asked := run(t, c, "desk__book", nil)
			if elsewhere := resume(t, catalogAt(t, url, nil), "desk__book", asked, `{"n": 2}`); stateless {
				wantOutput(t, elsewhere, "acceptmap[n:2]s1")
			} else {
				wantResult(t, elsewhere, host.ActionUnknown, "ended before the answer came")
			}
			resume(t, c, "desk__book", asked, "decline")
		})
	}
}

func TestProgressAndPendingWhileAnotherCallAsks(t *testing.T) {
	hold := make(chan struct{})
	release := sync.OnceFunc(func() { close(hold) })
	c := catalogAt(t, serveDesk(t, false, hold), map[string]Rule{"desk__later": {ResultTimeout: protocol.Duration(time.Hour)}})
	defer release()
	progress, result, call := make(chan string, 1), make(chan Result, 1), invoke("desk__later", nil)
	call.Thread, call.Progress = "t7", func(text string) { progress <- text }
	go func() { result <- c.Run(t.Context(), call) }()
	if got := <-progress; got != "t7 [REDACTED] (1 of 2)" {
		t.Errorf("the progress is %q", got)
	}
	wantOutput(t, resume(t, c, "desk__book", run(t, c, "desk__book", nil), "1"), "acceptmap[n:1]s1")
	release()
	if got := (<-result).Pause; got == nil || !got.Result || got.State != "" || got.After != protocol.Duration(time.Hour) {
		t.Errorf("the call waits for %+v", got)
	}
}

// serveTasks plays a server whose one tool runs as a task. Each poll gets the next of the states.
func serveTasks(t *testing.T, legacy bool, down *atomic.Bool, states ...string) string {
	const report = `{"content":[{"type":"text","text":"the report"}]}`
	var polls atomic.Int32
	var answered, cancelled atomic.Bool
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct {
			ID     json.RawMessage
			Method string
			Params json.RawMessage
		}
		if json.NewDecoder(r.Body).Decode(&request) != nil || request.ID == nil {
			w.WriteHeader(map[bool]int{true: http.StatusAccepted, false: http.StatusMethodNotAllowed}[r.Method == http.MethodPost])
			return
		}
		has := func(text string) bool { return strings.Contains(string(request.Params), text) }
		result := ""
		switch method := request.Method; {
		case down.Load():
			w.WriteHeader(http.StatusBadGateway)
			return
		case method == "server/discover" && !legacy:
			result = `{"supportedVersions":["2026-07-28"],"capabilities":{"tools":{}}}`
		case method == "initialize" && legacy:
			result = `{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"desk","version":"1"}}`
		case method == "tools/list":
			result = `{"tools":[{"name":"report","inputSchema":{"type":"object"},"execution":{"taskSupport":"required"}}]}`
		case method == "tools/call" && legacy && has(`"task":{"ttl":`):
			result = `{"task":{"taskId":"k1","status":"working","pollInterval":120000}}`
		case method == "tools/call" && !legacy && has(tasksExtension):
			result = `{"resultType":"task","taskId":"k1","status":"working","pollIntervalMs":120000}`
		case !has(`"taskId":"k1"`) || r.Header.Get("Mcp-Name") != "k1":
		case method == "tasks/update" && has(`"ok":{"action":"accept"`):
			answered.Store(true)
			result = `{}`
		case method == "tasks/cancel":
			cancelled.Store(true)
			result = `{}`
		case method == "tasks/get" && cancelled.Load():
			result = `{"status":"cancelled"}`
		case method == "tasks/result" && legacy:
			result = report
		case method == "tasks/get":
			switch state := states[min(int(polls.Add(1)), len(states))-1]; {
			case state == "input_required":
				result = `{"status":"input_required","inputRequests":{"ok":{"method":"elicitation/create","params":{"message":"Go on?"}}}}`
			case state == "completed" && !legacy && answered.Load():
				result = `{"status":"completed","result":` + report + `}`
			case state != "gone":
				result = `{"status":"` + state + `","error":{"code":1,"message":"out of paper"}}`
			}
		}
		reply := `"result":` + result
		if result == "" {
			reply = `"error":{"code":-32602,"message":"no such thing"}`
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,%s}`, request.ID, reply)
	}))
	t.Cleanup(web.Close)
	return web.URL
}

func TestATaskIsPolledFromAnyNode(t *testing.T) {
	for name, states := range map[string][]string{"legacy": {"working", "completed"}, "extension": {"working", "input_required", "input_required", "completed"}} {
		t.Run(name, func(t *testing.T) {
			var down atomic.Bool
			url := serveTasks(t, name == "legacy", &down, states...)
			result := run(t, catalogAt(t, url, nil), "desk__report", nil)
			if result.Pause == nil || !result.Pause.Result || result.Pause.After != protocol.Duration(2*time.Minute) {
				t.Fatalf("the call gave %+v %+v", result, result.Pause)
			}
			other := catalogAt(t, url, nil)
			down.Store(true)
			result = resume(t, other, "desk__report", result, "")
			down.Store(false)
			questions := 0
			for range states {
				answer := ""
				if result.Pause != nil && result.Pause.Question != "" {
					answer = "Yes"
					questions++
				}
				result = resume(t, other, "desk__report", result, answer)
			}
			wantOutput(t, result, "the report")
			if name == "extension" && questions != 1 {
				t.Errorf("the user was asked %d times", questions)
			}
		})
	}
}

func TestAnAbandonedTaskIsCancelled(t *testing.T) {
	url := serveTasks(t, false, &atomic.Bool{}, "working")
	paused := run(t, catalogAt(t, url, nil), "desk__report", nil)
	other := catalogAt(t, url, nil)
	if err := other.Abandon(t.Context(), invoke("desk__report", nil), paused.Pause.State); err != nil {
		t.Fatal(err)
	}
	wantResult(t, resume(t, other, "desk__report", paused, ""), host.ActionUnknown, "cancelled its task")
}

func TestATaskThatGivesNoResult(t *testing.T) {
	for state, want := range map[string]Result{
		"failed":    {Error: host.ActionFailed, Output: "out of paper"},
		"cancelled": {Error: host.ActionUnknown, Output: "cancelled its task"},
		"gone":      {Error: host.ActionUnknown, Output: "no such thing"},
		"working":   {Error: host.ActionUnknown, Output: "no result after 1ns"},
	} {
		c := catalogAt(t, serveTasks(t, false, &atomic.Bool{}, state), map[string]Rule{"desk__*": {ResultTimeout: 1}})
		wantResult(t, resume(t, c, "desk__report", run(t, c, "desk__report", nil), ""), want.Error, want.Output)
	}
}
