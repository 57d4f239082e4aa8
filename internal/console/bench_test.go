package console_test

import (
	"flag"
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/store"
	"github.com/skein/skein/natsconf"
	"github.com/skein/skein/projections"
	"github.com/skein/skein/protocol"
)

var storedThreads = flag.Int("threads", 200_000, "how many threads BenchmarkPages stores")

// fill stores small threads that have ended, with no node.
func fill(b *testing.B, dir string, threads int) {
	server := must(natsconf.Start(b.Context(), natsconf.Config{Dir: dir, Listen: "127.0.0.1:0"}))
	defer server.Close()
	conn := must(server.NodeConn())
	defer conn.Close()
	data := must(store.Open(b.Context(), conn, store.Options{}))
	defer data.Close()
	partition := must(data.Own(b.Context(), 0))
	for n := range threads {
		entry := events.Entry{Thread: fmt.Sprint("t", n)}
		for i, body := range []events.Body{
			&events.ThreadCreated{Format: events.Format, Settings: events.Settings{Agent: "default"}, Goal: protocol.Goal{
				Text: fmt.Sprint("Where is order ", n, "?"), Labels: map[string]string{"customer": fmt.Sprint("c", n%5000)},
			}},
			&events.RunStarted{Cause: events.CauseGoal},
			&events.RunEnded{Status: host.StatusCompleted, Answer: "It is on its way.", Verdict: events.VerdictAnswer},
		} {
			entry.Events = append(entry.Events, events.Event{Thread: entry.Thread, Seq: i + 1, Time: time.Now().UTC().Truncate(time.Microsecond), Body: body})
		}
		entry.State = new(must(projections.Fold(entry.Events)).Thread())
		entry.Runs = []events.RunRecord{{Thread: entry.Thread, Seq: 3, Verdict: events.VerdictAnswer}}
		if partition.Append(entry, nil); n%2000 == 0 {
			must(0, partition.Flush(b.Context()))
		}
	}
	must(0, partition.Close(b.Context()))
}

// cpuTime is the whole process's: the node's, NATS's and the visitor's.
func cpuTime() time.Duration {
	var usage syscall.Rusage
	must(0, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkPages times each page over HTTP, with many stored threads, 500 of which wait for approval. first-ms is its first visit since the node started.
func BenchmarkPages(b *testing.B) {
	config := newConfig(b)
	fill(b, config.Data, *storedThreads)
	s := start(b, config)
	long := s.run("long", "loop 1430;Done.")
	if long.Seq < 10_000 {
		b.Fatalf("the long thread has %d events: %s", long.Seq, long.Detail)
	}
	for n := range 500 {
		s.run(fmt.Sprint("w", n), writeGoal)
	}
	v := s.stranger()
	v.http.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	v.get(strings.TrimPrefix(s.link(natsconf.Admin), s.address)).is(http.StatusSeeOther)
	for _, p := range []struct{ name, path string }{
		{"threads", "/"}, {"filtered", "/?label=customer%3Dc7"}, {"small-thread", "/threads/t7"},
		{"words", "/?search=order+1234"}, {"ended", "/?status=completed&since=1h"}, {"no-match", "/?status=failed"}, {"overview", "/overview"}, {"agents", "/agents"},
		{"long-thread", "/threads/long"}, {"slider", "/threads/long?at=5000"},
		{"approvals", "/approvals"}, {"versions", "/versions"}, {"version", "/versions/0"}, {"nodes", "/nodes"},
	} {
		b.Run(p.name, func(b *testing.B) {
			began, idle := time.Now(), cpuTime()
			size := len(v.get(p.path).is(http.StatusOK).body)
			first, firstCPU := time.Since(began), cpuTime()-idle
			cpu := cpuTime()
			for b.Loop() {
				v.get(p.path).is(http.StatusOK)
			}
			b.ReportMetric((cpuTime()-cpu).Seconds()*1000/float64(b.N), "cpu-ms")
			b.ReportMetric(firstCPU.Seconds()*1000, "first-cpu-ms")
			b.ReportMetric(first.Seconds()*1000, "first-ms")
			b.ReportMetric(float64(size)/1000, "kB")
		})
	}
}
