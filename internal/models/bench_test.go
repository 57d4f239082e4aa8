package models_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/models"
	"github.com/skein/skein/internal/testsupport/standin"
)

// conversation has turns calls, each with a result of about size bytes.
func conversation(turns, size int) []host.Message {
	messages := []host.Message{host.System("Be brief."), host.User("Hi")}
	output := strings.Repeat("Order 17 was sent to \"Main Street\" on Monday.\n", size/46+1)
	for i := range turns {
		id := fmt.Sprint("c", i)
		messages = append(messages,
			host.Message{Role: host.RoleAssistant, Calls: []host.Call{{ID: id, Name: "tool_0000", Arguments: `{"order":"17"}`}}},
			host.Result{CallID: id, Output: output}.Message())
	}
	return messages
}

// sink is a model that does not parse requests, so that the figures are the client's.
func sink(b *testing.B, api standin.API, wait func()) *models.Set {
	stream := []byte(strings.Join(map[standin.API][]string{
		standin.OpenAI:    deltas("stop", `{"content":"Hi"}`).Chunks,
		standin.Anthropic: standin.Data(`{"type":"message_delta","delta":{"stop_reason":"end_turn"}}`, `{"type":"message_stop"}`),
		standin.Responses: standin.Data(`{"type":"response.completed","response":{"output":[{"type":"message","content":[{"text":"Hi"}]}]}}`),
	}[api], ""))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		wait()
		_, _ = w.Write(stream)
	}))
	b.Cleanup(server.Close)
	config := configFor(api, server.URL)
	config.MaxConcurrent = 2000
	return newSet(b, config)
}

func complete(b *testing.B, set *models.Set, r models.Request) {
	if replied := set.Complete(b.Context(), "", r); replied.Error != "" {
		b.Error(replied.Detail)
	}
}

// BenchmarkTurn is a whole call over loopback: encoding, HTTP and the reply.
func BenchmarkTurn(b *testing.B) {
	for _, api := range apis {
		for _, c := range []struct{ turns, tools int }{{0, 0}, {200, 1}, {0, 1000}, {200, 1000}} {
			b.Run(fmt.Sprintf("%s/%dk_tokens/%d_tools", api, c.turns, c.tools), func(b *testing.B) {
				set := sink(b, api, func() {})
				r := models.Request{Messages: conversation(c.turns, 4000), Actions: surface(c.tools)}
				complete(b, set, r)
				b.ReportAllocs()
				for b.Loop() {
					complete(b, set, r)
				}
			})
		}
	}
}

func BenchmarkScriptAt20000Messages(b *testing.B) {
	set := newSet(b, writeScript(b, `{"replies": [{"text": "Hi", "repeat": 20000}]}`))
	r := models.Request{Messages: conversation(10_000, 4000), Actions: surface(1000)}
	b.ReportAllocs()
	for b.Loop() {
		complete(b, set, r)
	}
}

// BenchmarkInFlight reports the live heap and stacks, the server's included,
// while 2,000 calls with 50k tokens and 100 tools each wait for their replies.
func BenchmarkInFlight(b *testing.B) {
	const calls = 2000
	inUse := func() float64 {
		runtime.GC()
		runtime.GC() // the second empties the pools
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc+stats.StackInuse) / 1e6
	}
	for _, api := range apis {
		b.Run(string(api), func(b *testing.B) {
			var arrived, finished sync.WaitGroup
			release := make(chan struct{})
			set := sink(b, api, func() { arrived.Done(); <-release })
			r := models.Request{Messages: conversation(50, 4000), Actions: surface(100)}
			before, peak := inUse(), 0.0
			for b.Loop() {
				arrived.Add(calls)
				for range calls {
					finished.Go(func() { complete(b, set, r) })
				}
				arrived.Wait()
				peak = max(peak, inUse())
				for range calls {
					release <- struct{}{}
				}
				finished.Wait()
			}
			b.ReportMetric(peak-before, "MB")
		})
	}
}
