package bench

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/nats-io/nats.go"

	"github.com/skein/skein"
	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/testsupport/standin"
	"github.com/skein/skein/natsconf"
	"github.com/skein/skein/protocol"
)

// BenchmarkThrough is agent-10 with one part at a time behind a real interface,
// whose other end runs in this process too.
func BenchmarkThrough(b *testing.B) {
	for _, way := range []struct {
		name  string
		start func(*testing.B) func() error
	}{{"goals", throughGoals}, {"mcp", throughMCP}, {"service", throughService}, {"http", throughHTTP}} {
		for _, clients := range []int{1, 64} {
			b.Run(fmt.Sprint(way.name, "/clients=", clients), func(b *testing.B) {
				run := way.start(b)
				rig.Check(b, run())
				b.ResetTimer()
				drive(b, clients, b.N, func(int) error { return run() })
				b.StopTimer()
			})
		}
	}
}

func throughGoals(b *testing.B) func() error {
	workload := Agent10()
	conn := rig.Must(start(b, workload.Config(b.TempDir()), workload.Tool()).Node.Context(natsconf.Client).Connect())
	b.Cleanup(conn.Close)
	var waiting sync.Map
	rig.Must(conn.Subscribe(protocol.ResultsPrefix+"*", func(m *nats.Msg) {
		if result, ok := waiting.LoadAndDelete(m.Subject); ok {
			result.(chan []byte) <- m.Data
		}
	}))
	return func() error {
		id, result := protocol.NewID(), make(chan []byte, 1)
		waiting.Store(protocol.ResultsPrefix+id, result)
		if _, err := conn.Request(protocol.SubjectGoals, protocol.Marshal(protocol.Goal{ID: id, Text: "question"}), time.Minute); err != nil {
			return err
		}
		var thread protocol.Thread
		rig.Check(b, protocol.Unmarshal(<-result, &thread))
		return rig.Unless(thread.Status == host.StatusCompleted, "the thread is %s", thread.Status)
	}
}

func readsOnly(config skein.Config) skein.Config {
	config.Actions = map[string]skein.ActionRule{"*step": {Effect: host.EffectRead}}
	return config
}

func throughMCP(b *testing.B) func() error {
	workload := Agent10()
	workload.ToolName = "lab__step"
	server := mcp.NewServer(&mcp.Implementation{Name: "lab"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "step"}, func(context.Context, *mcp.CallToolRequest, StepArguments) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text(workload.ResultBytes)}}}, nil, nil
	})
	web := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	b.Cleanup(web.Close)
	config := readsOnly(workload.Config(b.TempDir()))
	config.MCP = []skein.MCPConfig{{Name: "lab", URL: web.URL}}
	r := start(b, config)
	return func() error { return r.runAgent10(b.Context()) }
}

func throughService(b *testing.B) func() error {
	workload := Agent10()
	config := readsOnly(workload.Config(b.TempDir()))
	config.Services = []skein.ServiceConfig{{Name: "step", Subject: "tools.step"}}
	r := start(b, config)
	conn := rig.Must(r.Node.Context(natsconf.Tool).Connect())
	b.Cleanup(conn.Close)
	serveStep(b, conn, workload.ResultBytes)
	return func() error { return r.runAgent10(b.Context()) }
}

func serveStep(b *testing.B, conn *nats.Conn, resultBytes int) {
	rig.Must(conn.Subscribe("tools.step", func(m *nats.Msg) { rig.Check(b, m.Respond([]byte(text(resultBytes)))) }))
	rig.Check(b, conn.Flush())
}

// httpModel plays a workload's model over HTTP. It streams a word at a time, as servers do.
func httpModel(b *testing.B, w *Workload, delay time.Duration) skein.ModelConfig {
	web := httptest.NewServer(standin.Handler(func(r standin.Request) standin.Reply {
		reply := standin.Reply{Text: text(w.ReplyBytes), Delay: delay}
		if turn := r.Turn(); turn < w.Turns {
			reply.Calls = []standin.Call{{Name: "step", Arguments: `{"n":` + strconv.Itoa(turn) + `}`}}
		}
		return reply
	}))
	b.Cleanup(web.Close)
	return skein.ModelConfig{Provider: "openai", Name: "stand-in", BaseURL: web.URL + "/v1"}
}

func throughHTTP(b *testing.B) func() error {
	workload := Agent10()
	config := workload.Config(b.TempDir())
	config.Model = httpModel(b, workload, 0)
	r := start(b, config, workload.Tool())
	return func() error { _, err := r.Run(b.Context(), ""); return err }
}

func buildSkein(b *testing.B) string {
	return rig.Build(b.TempDir(), "github.com/skein/skein/cmd/skein")
}

// BenchmarkColdRun times the whole command, on a new data folder each time and with no node running.
func BenchmarkColdRun(b *testing.B) {
	binary, dir := buildSkein(b), b.TempDir()
	for name, content := range map[string]string{
		"skein.toml":  "[model]\nprovider = \"script\"\nscript = \"script.json\"\n",
		"script.json": `{"replies": [{"calls": [{"name": "list_dir", "arguments": {"path": "."}}]}, {"text": "Two files."}]}`,
	} {
		rig.Check(b, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	var times []time.Duration
	for b.Loop() {
		command := exec.CommandContext(b.Context(), binary, "run", "--data", b.TempDir(), "What is here?")
		command.Dir = dir
		times = append(times, timed(func() { rig.Check(b, command.Run()) }))
	}
	reportMedian(b, times, "p50-ms")
}
