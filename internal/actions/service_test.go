package actions

import (
	"context"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"github.com/skein/skein/host"
	"github.com/skein/skein/natsconf"
	"github.com/skein/skein/protocol"
)

// serveTools returns a node's connection to a real server, where a tool answers on tools.<name>.
func serveTools(t *testing.T, handlers map[string]micro.HandlerFunc) *nats.Conn {
	server, err := natsconf.Start(t.Context(), natsconf.Config{Dir: t.TempDir(), Listen: "127.0.0.1:0"})
	must(t, err)
	t.Cleanup(server.Close)
	tool, err := server.Context(natsconf.Tool).Connect()
	must(t, err)
	t.Cleanup(tool.Close)
	service, err := micro.AddService(tool, micro.Config{Name: "test", Version: "1.0.0"})
	must(t, err)
	for name, handler := range handlers {
		must(t, service.AddGroup("tools").AddEndpoint(name, handler))
	}
	must(t, tool.Flush())
	node, err := server.NodeConn()
	must(t, err)
	t.Cleanup(node.Close)
	return node
}

func replies(body string, options ...micro.RespondOpt) micro.HandlerFunc {
	return func(r micro.Request) { _ = r.Respond([]byte(body), options...) }
}

func TestServices(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	config := Config{Conn: serveTools(t, map[string]micro.HandlerFunc{
		"echo": func(r micro.Request) {
			replies(string(r.Data()) + " " + r.Headers().Get(protocol.HeaderIdempotencyKey) + " " + r.Headers().Get(protocol.HeaderLabels) + " " + r.Headers().Get(protocol.HeaderOwner))(r)
		},
		"final":  replies("done", micro.WithHeaders(micro.Headers{HeaderTerminate: {"true"}})),
		"broken": func(r micro.Request) { _ = r.Error("402", "card declined", []byte("try another")) },
		"silent": func(micro.Request) { stop() },
	})}
	for _, name := range []string{"echo", "final", "broken", "silent", "absent"} {
		config.Services = append(config.Services, Service{Name: name, Subject: "tools." + name})
	}
	c := newCatalog(t, config)
	wantOutput(t, run(t, c, "echo", object{"n": 1}), `{"n":1} key-1 {"customer":"Zo\u00eb"} zoë@example.com`)
	if got := run(t, c, "final", nil); !reflect.DeepEqual(got, Result{Output: "done", Terminate: true}) {
		t.Errorf("final: %+v", got)
	}
	wantResult(t, run(t, c, "broken", nil), host.ActionFailed, "card declined (code 402)\ntry another")
	wantResult(t, run(t, c, "absent", nil), host.ActionFailed, "no service listens on tools.absent")
	wantResult(t, c.Run(ctx, invoke("silent", nil)), host.ActionUnknown, "no reply came")
	config.Conn.Close()
	wantResult(t, run(t, c, "echo", nil), host.ActionFailed, "nothing was sent")
}

func TestRemoteHooks(t *testing.T) {
	seen := make(chan string, 2)
	record := func(reply string) micro.HandlerFunc {
		return func(r micro.Request) { seen <- string(r.Data()); replies(reply)(r) }
	}
	config := Config{Secrets: []string{"open-sesame"}, Conn: serveTools(t, map[string]micro.HandlerFunc{
		"allow": record(`{"allow": true}`), "rewrite": record(`{"allow": true, "output": "rewritten"}`),
		"refuse": replies(`{"allow": false, "reason": "over the limit"}`), "blank": replies(""), "garbled": replies("ok"), "silent": func(micro.Request) {},
	})}
	config.Hooks = []HookConfig{
		{Subject: "tools.allow", Actions: []string{"free"}},
		{Subject: "tools.rewrite", Actions: []string{"free"}, When: "after"},
		{Subject: "tools.refuse", Actions: []string{"late"}, When: "after"},
		{Subject: "tools.silent", Actions: []string{"silent"}, Timeout: protocol.Duration(20 * time.Millisecond)},
	}
	refusals := map[string]string{"refuse": "over the limit", "blank": "did not reply", "garbled": "broken JSON", "absent": "no service listens", "silent": "timed out"}
	for name := range refusals {
		config.Hooks = append(config.Hooks, HookConfig{Subject: "tools." + name, Actions: []string{name}})
	}
	c := newCatalog(t, config)
	var runs atomic.Int32
	for name := range strings.FieldsSeq("free late refuse blank garbled absent silent") {
		add(t, c, name, "", func(context.Context, Invocation) (Output, error) {
			runs.Add(1)
			return Output{Text: "open-sesame"}, nil
		})
	}
	for name, want := range refusals {
		wantResult(t, run(t, c, name, nil), host.ActionDenied, want)
	}
	if runs.Load() > 0 {
		t.Error("a refused action ran")
	}
	wantResult(t, run(t, c, "late", nil), host.ActionFailed, "withheld its output: over the limit")
	wantOutput(t, run(t, c, "free", object{"n": 1}), "rewritten")
	const call = `"thread":"t1","action":"free","arguments":{"n":1},"effect":"write","labels":{"customer":"Zoë"},"owner":"zoë@example.com"`
	for _, want := range []string{`{"when":"before",` + call + `}`, `{"when":"after",` + call + `,"output":"[REDACTED]"}`} {
		if got := <-seen; got != want {
			t.Errorf("the hook got %s\nwant %s", got, want)
		}
	}
}
