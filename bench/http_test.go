package bench

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/skein/skein/client"
	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/internal/testsupport/standin"
	"github.com/skein/skein/protocol"
)

// httpRun returns a function that does one run of agent-10 over HTTP, with a client's key.
func (r Rig) httpRun(b *testing.B, clients int) func(context.Context) error {
	address, _, _ := strings.Cut(r.Node.ConsoleURL(), "/?")
	key := rig.Must(r.admin(b).CreateKey(b.Context(), protocol.KeyRequest{Name: "bench", Role: protocol.RoleClient})).Secret
	transport := &http.Transport{MaxIdleConnsPerHost: clients}
	b.Cleanup(transport.CloseIdleConnections)
	return func(ctx context.Context) error {
		request := rig.Must(http.NewRequestWithContext(ctx, http.MethodPost, address+"/v1/threads?wait=true", strings.NewReader(`{"goal":"question"}`)))
		request.Header.Set("Authorization", "Bearer "+key)
		response, err := transport.RoundTrip(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		var thread client.Thread
		body, err := io.ReadAll(response.Body)
		if err != nil || protocol.Unmarshal(body, &thread) != nil || !strings.HasPrefix(thread.Answer, "done:6400 ") {
			return fmt.Errorf("the reply is %s (%w)", body, err)
		}
		return nil
	}
}

// BenchmarkAgent10OverHTTP sends rounds of runs over NATS and over HTTP in turn, to one node, so that both meet the same disk.
func BenchmarkAgent10OverHTTP(b *testing.B) {
	const rounds = 4
	for _, clients := range []int{1, 64} {
		b.Run(fmt.Sprint("clients=", clients), func(b *testing.B) {
			workload := Agent10()
			r := start(b, workload.Config(b.TempDir()), workload.Tool())
			ways := []func(context.Context) error{r.runAgent10, r.httpRun(b, clients)}
			runs, seconds := max(b.N/rounds, clients), make([]float64, len(ways))
			for round := range rounds + 1 {
				for i := range ways {
					way := (i + round) % len(ways)
					took := timed(func() { rig.Check(b, inParallel(runs, clients, func(int) error { return ways[way](b.Context()) })) })
					if round > 0 { // the first warms up
						seconds[way] += took.Seconds()
					}
				}
			}
			b.ReportMetric(float64(rounds*runs)/seconds[0], "NATS-runs/s")
			b.ReportMetric(float64(rounds*runs)/seconds[1], "HTTP-runs/s")
			b.ReportMetric(100*(1-seconds[0]/seconds[1]), "%-slower")
		})
	}
}

// webNode runs the binary with a model that serve plays.
func webNode(b *testing.B, serve http.HandlerFunc) (*rig.Node, rig.API) {
	if rig.Binary() == "" {
		b.Setenv(rig.BinaryVariable, buildSkein(b))
	}
	model := httptest.NewServer(serve)
	b.Cleanup(model.Close)
	node := rig.NewNode(b, "the node", fmt.Sprintf("console = '127.0.0.1:0'\n[model]\nprovider = 'openai'\nname = 'standin'\nbase_url = '%s/v1'\n", model.URL))
	node.Start()
	return node, node.API(node.Key("client"))
}

// BenchmarkTokenLatency times a token from the model's socket to a stream's reader, at 200 tokens a second.
func BenchmarkTokenLatency(b *testing.B) {
	tokens := make(chan string)
	_, api := webNode(b, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		for token := range tokens {
			_, _ = io.WriteString(w, standin.Data(`{"choices": [{"index": 0, "delta": {"content": "` + token + `"}}]}`)[0])
			_ = http.NewResponseController(w).Flush()
		}
	})
	defer close(tokens)
	stream := api.Stream(rig.Ask[client.Thread](api, "POST /v1/threads", "question").ID, "", "")
	var times []time.Duration
	for i := range b.N + 1 {
		time.Sleep(5 * time.Millisecond)
		if took := timed(func() { tokens <- "word "; stream.Until(protocol.StreamText) }); i > 0 { // the first includes the thread's start
			times = append(times, took)
		}
	}
	reportMedian(b, times, "p50-ms")
	b.ReportMetric(slices.Sorted(slices.Values(times))[len(times)*99/100].Seconds()*1000, "p99-ms")
}

// BenchmarkOpenStreams finds what 10,000 streams add to the node's resident memory, when they share a few threads and
// when each has its own. Each has read its thread's conversation, and follows it. Use -benchtime 1x.
func BenchmarkOpenStreams(b *testing.B) {
	const streams = 10_000
	for _, threads := range []int{100, streams} {
		b.Run(fmt.Sprint("threads=", threads), func(b *testing.B) {
			node, api := webNode(b, standin.InOrder(standin.Reply{Text: text(400)}).ServeHTTP)
			c, pid := node.Client(), strconv.Itoa(node.Process.Process.Pid)
			rig.Check(b, inParallel(threads, 64, func(i int) error {
				_, err := c.Run(b.Context(), client.Goal{ID: strconv.Itoa(i), Text: "question"})
				return err
			}))
			before := residentMB(pid)
			api.Context = b.Context()
			rig.Check(b, inParallel(streams, 128, func(i int) error {
				api.Stream(strconv.Itoa(i%threads), "?follow=true", "").Until(protocol.StreamSettled)
				return nil
			}))
			most := residentMB(pid)
			for range 20 { // through the streams' first polls and a heartbeat
				time.Sleep(time.Second)
				most = max(most, residentMB(pid))
			}
			open := len(rig.Must(os.ReadDir("/proc/" + pid + "/fd")))
			rig.Check(b, rig.Unless(open > streams, "the node has only %d open files", open))
			b.ReportMetric(before, "MB-before")
			b.ReportMetric(most-before, "MB-more")
		})
	}
}
