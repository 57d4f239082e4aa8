package actions

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
)

// serveOldLab is a server of 2024, written without the SDK. It logs on stdout, and exits on a method that it does not know.
func serveOldLab() {
	fmt.Println("lab is up")
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		request := gjson.Parse(lines.Text())
		result, known := map[string]string{
			"initialize": `{"protocolVersion":"2024-11-05","capabilities":{"tools":{}},"serverInfo":{"name":"old","version":"1"},"instructions":"Count in dozens."}`,
			"tools/list": `{"tools":[{"name":"b","inputSchema":{"type":"object"}},{"name":"count","inputSchema":{"type":"object","properties":{"n":{"type":"integer","required":true}}}}]}`,
			"tools/call": `{"content":[{"type":"text","text":"1 row"}],"structuredContent":{"id":9007199254740993}}`,
		}[request.Get("method").Str]
		if !request.Get("id").Exists() {
			continue
		} else if !known {
			os.Exit(1)
		}
		fmt.Printf("\n{\"level\":\"info\"}\n[1/2] 42\nworking...{\"jsonrpc\":\"2.0\",\"id\":%s,\"result\":%s}\r\n", request.Get("id").Raw, result)
	}
}

// serveNewLab is a server that has dropped initialize.
func serveNewLab() {
	server := labServer()
	server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
			if method == "initialize" {
				return nil, &jsonrpc.Error{Code: mcp.CodeUnsupportedProtocolVersion, Message: "unsupported protocol version"}
			}
			return next(ctx, method, request)
		}
	})
	_ = server.Run(context.Background(), &mcp.StdioTransport{}) // until its input closes
}

func TestProcessThatRefusesInitialize(t *testing.T) {
	self, err := os.Executable()
	must(t, err)
	wantOutput(t, run(t, connect(t, MCP{Command: []string{self}, Env: map[string]string{roleVariable: "new"}}), "lab__a_b", nil), "a_b")
}

func connect(t *testing.T, server MCP) *Catalog {
	t.Helper()
	server.Name = "lab"
	c := newCatalog(t, Config{MCP: []MCP{server}})
	c.Prepare(t.Context())
	if problem := c.Servers()[0].Error; problem != "" {
		t.Fatal(problem)
	}
	return c
}

func serve(t *testing.T, handler http.HandlerFunc) MCP {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return MCP{URL: server.URL}
}

func labHandler(stateless bool) http.Handler {
	server := labServer()
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: stateless})
}

func methodOf(r *http.Request) string {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	return gjson.GetBytes(body, "method").Str
}

func TestOldAndNoisyProcess(t *testing.T) {
	self, err := os.Executable()
	must(t, err)
	c := connect(t, MCP{Command: []string{self}, Env: map[string]string{roleVariable: "old"}})
	wantOutput(t, run(t, c, "lab__count", object{"n": 1}), "1 row\n{\"id\":9007199254740993}")
	wantResult(t, run(t, c, "lab__count", object{}), host.ActionInvalid, "missing property 'n'")
	for _, grant := range []events.Grant{{}, {Allow: [][]string{{"lab__count"}}}} {
		if offered := string(c.View(grant).Offer().Blob.Data); strings.Count(offered, "Count in dozens.") != 1 {
			t.Errorf("want the server's instructions once in %s", offered)
		}
	}
}

func TestOldServersBehindAURL(t *testing.T) {
	onDiscover := func(misbehave func(*http.Request)) http.HandlerFunc {
		lab := labHandler(false)
		return func(w http.ResponseWriter, r *http.Request) {
			if methodOf(r) == "server/discover" {
				misbehave(r)
			}
			lab.ServeHTTP(w, r)
		}
	}
	for name, handler := range map[string]http.HandlerFunc{
		"SSE":      mcp.NewSSEHandler(func(*http.Request) *mcp.Server { return labServer() }, nil).ServeHTTP,
		"silent":   onDiscover(func(r *http.Request) { <-r.Context().Done() }),
		"hangs up": onDiscover(func(*http.Request) { panic(http.ErrAbortHandler) }),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			wantOutput(t, run(t, connect(t, serve(t, handler)), "lab__structured", nil), labNumbers)
		})
	}
}

func TestAWriteIsSentOnceWhateverTheStatus(t *testing.T) {
	for _, stateless := range []bool{false, true} {
		for _, status := range []int{400, 401, 403, 404, 429, 503} {
			var calls atomic.Int32
			lab := labHandler(stateless)
			c := connect(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
				if methodOf(r) != "tools/call" {
					lab.ServeHTTP(w, r)
					return
				}
				calls.Add(1)
				w.WriteHeader(status)
			}))
			if wantResult(t, run(t, c, "lab__echo", nil), host.ActionUnknown, "unknown"); calls.Load() != 1 {
				t.Errorf("after %d the call was sent %d times", status, calls.Load())
			}
		}
	}
}

func TestConnectionsAreReused(t *testing.T) {
	const threads, calls = 64, 50
	var opened atomic.Int32
	server := httptest.NewUnstartedServer(labHandler(false))
	server.Config.BaseContext = func(net.Listener) context.Context { return t.Context() }
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			opened.Add(1)
		}
	}
	server.Start()
	t.Cleanup(server.Close)
	c := connect(t, MCP{URL: server.URL})
	var all sync.WaitGroup
	for range threads {
		all.Go(func() {
			for range calls {
				wantOutput(t, run(t, c, "lab__a_b", nil), "a_b")
			}
		})
	}
	all.Wait()
	if t.Log(opened.Load(), "connections"); opened.Load() > 3*threads {
		t.Errorf("%d calls opened %d connections", threads*calls, opened.Load())
	}
}

func TestVariablesInHeaders(t *testing.T) {
	t.Setenv("LAB_PAT", labToken)
	lab := labHandler(true)
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("A") != "Bearer "+labToken || r.Header.Get("B") != r.Header.Get("A") || r.Header.Get("C") != "$5 blue" {
			t.Errorf("got the headers %v", r.Header)
		}
		lab.ServeHTTP(w, r)
	})
	server.Headers = map[string]string{"A": "Bearer ${LAB_PAT}", "B": "Bearer $LAB_PAT", "C": "$5 ${LAB_UNSET:-blue}"}
	wantResult(t, run(t, connect(t, server), "lab__echo", object{"a": labToken}), "", `{"a":"[REDACTED]"}`)
	_, err := MCP{Headers: map[string]string{"A": "${LAB_UNSET}"}}.withVariables()
	wantError(t, err, "LAB_UNSET is not set")
}

func TestProxyAndPassedVariables(t *testing.T) {
	for name, value := range map[string]string{"https_proxy": "http://ann:hunter22@proxy.test:3128", "LAB_MODE": "dry", "LAB_KEY": labToken, "OTHER": "guarded"} {
		t.Setenv(name, value)
	}
	self, err := os.Executable()
	must(t, err)
	c := newCatalog(t, Config{
		Dir: folder(t, nil), Files: true, PassEnv: []string{"LAB_*"},
		MCP: []MCP{{Name: "lab", Command: []string{self}, Env: map[string]string{roleVariable: "mcp"}}},
	})
	c.Prepare(t.Context())
	for _, got := range []Result{run(t, c, "shell", object{"command": "env"}), run(t, c, "lab__environment", nil)} {
		for _, want := range []string{"https_proxy=http://ann:[REDACTED]@proxy.test:3128", "LAB_MODE=dry", "LAB_KEY=[REDACTED]"} {
			wantResult(t, got, "", want)
		}
		if strings.Contains(got.Output, "guarded") {
			t.Errorf("got %s", got.Output)
		}
	}
}

func TestStructuredContentIsNotRepeated(t *testing.T) {
	for _, test := range []struct {
		texts, data string
		repeats     bool
	}{
		{`{ "b": 2, "a": 1 }`, `{"a":1,"b":2}`, true},
		{"Found:\n```json\n{\"a\":1}\n```", `{"a":1}`, true},
		{`5`, `{"result":5}`, true},
		{`some text`, `{"content":"some text"}`, true},
		{`a|{"b":1}`, `{"result":["a",{"b":1}]}`, true},
		{`1 row`, `{"id":1}`, false},
		{``, `{"rows":[]}`, false},
	} {
		var data any
		must(t, json.Unmarshal([]byte(test.data), &data))
		if got := repeats(strings.Split(test.texts, "|"), data); got != test.repeats {
			t.Errorf("%+v: got %v", test, got)
		}
	}
}
