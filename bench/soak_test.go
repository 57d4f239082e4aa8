package bench

import (
	"flag"
	"math/rand/v2"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/skein/skein/client"
	"github.com/skein/skein/e2e/rig"
)

var soakTime = flag.Duration("soak", 10*time.Minute, "how long BenchmarkSoak lasts")

// BenchmarkSoak starts 200 runs of agent-10 a second. It reports the journal's
// greatest size, and the heap's growth after the first fifth. Use -benchtime 1x.
func BenchmarkSoak(b *testing.B) {
	const rate = 200
	workload := Agent10()
	r := start(b, workload.Config(b.TempDir()), workload.Tool())
	total := int(soakTime.Seconds()) * rate
	var running sync.WaitGroup
	var journal, before float64
	began := time.Now()
	for n := range total {
		time.Sleep(time.Until(began.Add(time.Duration(n) * time.Second / rate)))
		running.Go(func() {
			if err := r.runAgent10(b.Context()); err != nil {
				b.Error(err)
			}
		})
		if n == total/5 {
			before = liveHeap()
		}
		if n%rate == 0 {
			for _, stream := range rig.Must(r.Client.Status(b.Context())).Streams {
				if stream.Name == "SKEIN_JOURNAL_0" {
					journal = max(journal, float64(stream.Bytes))
				}
			}
		}
	}
	running.Wait()
	b.ReportMetric(float64(total)/time.Since(began).Seconds(), "runs/s")
	b.ReportMetric(journal/1e6, "journal-MB")
	b.ReportMetric((liveHeap()-before)/float64(total-total/5), "heap-B/thread")
}

// BenchmarkFullStore stores as many runs of agent-10 as -stored says, and times a node on them. Use -benchtime 1x.
func BenchmarkFullStore(b *testing.B) {
	workload, n := Agent10(), *storedThreads
	config := workload.Config(b.TempDir())
	r := rig.Must(Start(b.Context(), config, workload.Tool()))
	fill := func(from, to int) float64 {
		return float64(to-from) / timed(func() {
			rig.Check(b, inParallel(to-from, 64, func(i int) error {
				_, err := r.Client.Run(b.Context(), client.Goal{ID: strconv.Itoa(from + i), Text: "question", Labels: map[string]string{"customer": strconv.Itoa(i % 5000)}})
				return err
			}))
		}).Seconds()
	}
	b.ReportMetric(fill(0, n/20), "empty-runs/s")
	fill(n/20, n)
	rig.Check(b, r.Stop(b.Context()))

	b.ReportMetric(timed(func() { r = start(b, config, workload.Tool()) }).Seconds(), "start-s")
	page := func() {
		rig.Must(r.Client.ThreadPage(b.Context(), client.Filter{Labels: map[string]string{"customer": "7"}}))
	}
	b.ReportMetric(timed(page).Seconds()*1000, "first-page-ms")
	var shows, pages []time.Duration
	for random := rand.New(rand.NewPCG(1, 2)); len(shows) < 21; {
		id := strconv.Itoa(random.IntN(n))
		shows = append(shows, timed(func() {
			rig.Must(r.Client.Thread(b.Context(), id))
			for _, err := range r.Client.Events(b.Context(), id, 0) {
				rig.Check(b, err)
			}
		}))
		pages = append(pages, timed(page))
	}
	reportMedian(b, shows, "show-ms")
	reportMedian(b, pages, "page-ms")
	b.ReportMetric(fill(n, n+n/20), "full-runs/s")
}
