package telemetry_test

import (
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	otlp "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/skein/skein"
	"github.com/skein/skein/client"
	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/telemetry"
	"github.com/skein/skein/natsconf"
	"github.com/skein/skein/projections"
	"github.com/skein/skein/protocol"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// model is the stand-in. It calls the actions that the goal lists, one a turn.
func model(_ context.Context, r skein.ModelRequest) (skein.ModelReply, error) {
	reply := skein.ModelReply{Text: "A private answer.", Usage: protocol.Usage{InputTokens: 100, OutputTokens: 10, USD: 0.5}}
	names, turn := strings.Fields(r.Messages[1].Text)[1:], (len(r.Messages)-2)/2
	if turn < len(names) {
		reply.Calls = []host.Call{{ID: fmt.Sprint("c", turn), Name: names[turn], Arguments: `{"goal":"private"}`}}
	}
	return reply, nil
}

func start(t *testing.T, data string) (*skein.Node, *client.Client) {
	type arguments struct {
		Goal string `json:"goal"`
	}
	run := func(context.Context, skein.Invocation, arguments) (string, error) { return "private", nil }
	node := must(skein.Start(t.Context(),
		skein.Config{Dir: t.TempDir(), Data: data, Listen: "127.0.0.1:0", Console: new("127.0.0.1:0"), Model: skein.ModelConfig{Func: model, Name: "stand-in"}},
		skein.WithActions(skein.NewAction("look", "Look.", host.EffectRead, run), skein.NewAction("pay", "Pay.", host.EffectWrite, run)),
		skein.WithLogger(slog.New(slog.DiscardHandler))))
	c := must(node.Client(t.Context()))
	t.Cleanup(func() { c.Close(); _ = node.Stop(context.Background()) })
	return node, c
}

func TestMetrics(t *testing.T) {
	node, c := start(t, t.TempDir())
	thread := must(c.Run(t.Context(), client.Goal{ID: "private", Text: "private look private_name pay", Labels: map[string]string{"private": "private"}}))
	must(c.Deny(t.Context(), thread.Approvals[0].ID, "private", "private"))
	thread = must(c.Wait(t.Context(), thread.ID))
	must(c.Wait(t.Context(), must(c.Fork(t.Context(), client.Fork{ID: thread.ID, At: thread.Seq})).ID))

	address, _, _ := strings.Cut(node.ConsoleURL(), "/?")
	response, err := http.Get(address + "/metrics")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	page := string(must(io.ReadAll(response.Body)))
	for _, want := range []string{
		`skein_threads_started_total{agent="default"} 2`,
		`skein_threads_ended_total{agent="default",reason="",status="completed"} 1`,
		`skein_runs_ended_total{verdict="answer",version="0"} 1`,
		`skein_model_calls_total{model="default",outcome="ok"} 4`,
		`skein_model_call_seconds_count{model="default"} 4`,
		`skein_model_tokens_total{model="default",type="input"} 400`,
		`skein_model_usd_total{model="default"} 2`,
		`skein_action_calls_total{action="look",outcome="ok"} 1`,
		`skein_action_calls_total{action="pay",outcome="denied"} 1`,
		`skein_approvals_total{outcome="denied"} 1`,
		`skein_partitions 1`,
	} {
		if !strings.Contains(page, want+"\n") {
			t.Errorf("the metrics lack %s", want)
		}
	}
	if strings.Contains(page, "private") || t.Failed() {
		t.Errorf("the metrics are:\n%s", page)
	}
}

// receive serves OTLP, and returns a way to get the spans so far.
func receive(t *testing.T) func() []*otlp.Span {
	var mutex sync.Mutex
	var spans []*otlp.Span
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var data otlp.TracesData
		body := must(io.ReadAll(r.Body))
		if err := proto.Unmarshal(body, &data); err != nil || r.URL.Path != "/v1/traces" || strings.Contains(string(body), "private") {
			t.Errorf("%s got %q: %v", r.URL, body, err)
		}
		mutex.Lock()
		defer mutex.Unlock()
		for _, resource := range data.ResourceSpans {
			spans = append(spans, resource.ScopeSpans[0].Spans...)
		}
	}))
	t.Cleanup(receiver.Close)
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", receiver.URL)
	return func() []*otlp.Span {
		mutex.Lock()
		defer mutex.Unlock()
		return spans
	}
}

func TestSpansAcrossARestartAndAFork(t *testing.T) {
	const trace, caller = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
	received, data := receive(t), t.TempDir()
	node, c := start(t, data)
	conn := must(node.Context(natsconf.Client).Connect())
	defer conn.Close()
	for id, flags := range map[string]string{"t": "01", "unsampled": "00"} {
		must(conn.RequestMsg(&nats.Msg{
			Subject: protocol.SubjectRun, Data: protocol.Marshal(client.Goal{ID: id, Text: "private look spawn_thread pay"}),
			Header: nats.Header{"traceparent": {"00-" + trace + "-" + caller + "-" + flags}},
		}, time.Minute))
	}
	approval := must(c.Thread(t.Context(), "t")).Approvals[0].ID
	must(0, node.Stop(t.Context()))

	node, c = start(t, data)
	must(c.Approve(t.Context(), approval, ""))
	thread := must(c.Wait(t.Context(), "t"))
	must(c.Wait(t.Context(), must(c.Fork(t.Context(), client.Fork{ID: "t", At: thread.Seq})).ID))
	must(0, node.Stop(t.Context()))

	names := map[string]string{caller: "caller"}
	for _, span := range received() {
		names[hex.EncodeToString(span.SpanId)] = span.Name
	}
	got := map[string]int{}
	for _, span := range received() {
		got[names[hex.EncodeToString(span.ParentSpanId)]+" > "+span.Name]++
		if hex.EncodeToString(span.TraceId) != trace || span.EndTimeUnixNano < span.StartTimeUnixNano {
			t.Errorf("a span is amiss: %v", span)
		}
		if text := span.String(); span.Name == "chat stand-in" && (span.Kind != otlp.Span_SPAN_KIND_CLIENT || !strings.Contains(text, "gen_ai.usage.input_tokens")) {
			t.Errorf("a model's span is %s", text)
		}
	}
	want := map[string]int{
		"caller > invoke_agent default":                    1,
		"invoke_agent default > chat stand-in":             5,
		"invoke_agent default > execute_tool look":         1,
		"invoke_agent default > execute_tool spawn_thread": 1,
		"execute_tool spawn_thread > invoke_agent default": 1,
		"invoke_agent default > execute_tool pay":          1,
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %v\nwant %v", got, want)
	}
}

// turn returns an observer in a run, and a function that has it see a turn's two entries.
func turn(t testing.TB) (*telemetry.Observer, func(action string)) {
	observer := must(telemetry.New(t.Context(), telemetry.Config{Levels: func() telemetry.Levels { return telemetry.Levels{} }}))
	state, now := &projections.State{ID: "t", Created: &events.ThreadCreated{}, Status: host.StatusRunning}, time.Now()
	started, finished := &events.ActionStarted{}, &events.ActionFinished{}
	entries := [][]events.Event{
		{{Body: &events.ModelReplied{Usage: protocol.Usage{InputTokens: 9, OutputTokens: 9}}}, {Body: &events.ActionsRequested{}}, {Body: started}},
		{{Body: finished}, {Body: &events.SignalsChecked{}}, {Body: &events.BudgetChecked{}}, {Body: &events.ModelRequested{}}},
	}
	return observer, func(action string) {
		started.Action, finished.Action = action, action
		for _, entry := range entries {
			for i := range entry {
				state.Seq++
				entry[i].Seq, entry[i].Time = state.Seq, now
			}
			observer.Observe(state, events.Entry{Thread: "t", Events: entry})
		}
	}
}

func TestLabelsAreBounded(t *testing.T) {
	observer, call := turn(t)
	for n := range 1000 {
		call(fmt.Sprint("tool", n))
	}
	response := httptest.NewRecorder()
	observer.Metrics().ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/", nil))
	page := response.Body.String()
	if series := strings.Count(page, "skein_action_calls_total{"); series != 201 || !strings.Contains(page, `{action="(other)",outcome="ok"} 800`) {
		t.Errorf("1000 actions made %d series", series)
	}
}

func BenchmarkObserve(b *testing.B) {
	_, call := turn(b)
	b.ReportAllocs()
	for b.Loop() {
		call("look")
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(2*b.N), "ns/entry")
}
