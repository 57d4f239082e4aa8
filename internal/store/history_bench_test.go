package store

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/store/index"
	"github.com/skein/skein/protocol"
)

var (
	storedThreads  = flag.Int("threads", 200_000, "how many threads BenchmarkHistory stores")
	indexedThreads = flag.Int("indexed", 2_000_000, "how many threads BenchmarkIndex stores")
)

// historyState is thread n of a service that starts one a second, for 5,000 customers and 20,000 end users.
func historyState(n int) protocol.Thread {
	t := benchState(n, host.StatusCompleted)
	t.Agent, t.Owner, t.Version = fmt.Sprint("agent", n%4), fmt.Sprint("user", n%20_000), n/50_000
	t.CreatedAt, t.Usage = day.Add(time.Duration(n)*time.Second), protocol.Usage{InputTokens: 1000 + n%999, OutputTokens: 200, USD: 0.01}
	t.EndedAt = t.CreatedAt.Add(time.Second)
	if n%10 == 0 {
		t.Score, t.Scored = new(float64(n%9973)/9973), &protocol.Scored{Version: t.Version}
	}
	if n%997 == 0 {
		t.Status, t.Reason, t.Agent = host.StatusFailed, host.ReasonGaveUp, "rare"
	}
	return t
}

// timed reports the median time of some work, and prints its CPU time, which means more on a busy machine.
func timed(b *testing.B, unit string, times int, work func()) {
	took, cpu := make([]time.Duration, times), cpuTime()
	for i := range took {
		start := time.Now()
		work()
		took[i] = time.Since(start)
	}
	median := slices.Sorted(slices.Values(took))[times/2]
	b.ReportMetric(median.Seconds()*1000, "ms/"+unit)
	fmt.Printf("%-16s %9.1f ms, %9.1f ms of CPU\n", unit, median.Seconds()*1000, (cpuTime()-cpu).Seconds()*1000/float64(times))
}

func (r *rig) timeQueries(b *testing.B, s *Store) {
	for _, c := range []struct {
		name   string
		filter protocol.Filter
	}{
		{"list", protocol.Filter{}},
		{"by-label", protocol.Filter{Labels: map[string]string{"customer": "c7"}}},
		{"by-owner", protocol.Filter{Owner: "user7"}},
		{"by-agent", protocol.Filter{Agent: "rare"}},
		{"by-status", protocol.Filter{Status: host.StatusFailed}},
		{"by-score", protocol.Filter{ScoreBelow: new(0.001)}},
		{"none-waiting", protocol.Filter{WaitingFor: protocol.WaitApproval}},
		{"by-absent-word", protocol.Filter{Search: "refunded"}},
	} {
		timed(b, c.name, 5, func() { must(s.Threads(r.ctx, c.filter)) })
	}
	for _, by := range []string{"agent", "day", "label:customer"} {
		timed(b, "stats-"+by[:min(5, len(by))], 5, func() { must(s.Stats(r.ctx, protocol.StatsRequest{By: by})) })
	}
}

// newHistory starts a server whose store keeps its index in a file. restart stops both, and returns the new store.
func newHistory(b *testing.B) (r *rig, s *Store, restart func() *Store) {
	r = newRig(b, 1)
	r.scrubs, r.indexFile = true, filepath.Join(b.TempDir(), "index.db")
	var cancel context.CancelFunc
	r.ctx, cancel = context.WithTimeout(context.Background(), time.Hour)
	b.Cleanup(cancel)
	s = r.inProcess()
	return r, s, func() *Store {
		s.Close()
		s.nc.Close()
		r.server(0).Close()
		timed(b, "start", 1, func() {
			r.start(0)
			s = r.inProcess()
		})
		timed(b, "first-list", 1, func() { must(s.Threads(r.ctx, protocol.Filter{})) })
		return s
	}
}

// BenchmarkHistory stores short threads as a node does, and then reads and deletes them. Run it with -benchtime 1x.
func BenchmarkHistory(b *testing.B) {
	threads := *storedThreads
	r, s, restart := newHistory(b)
	empty := liveHeap()
	p := must(s.Own(r.ctx, 0))
	timed(b, "write", 1, func() {
		for n := range threads {
			id := benchID(n)
			must(p.Load(r.ctx, id))
			p.Append(with(notes(id, 1, "goal"), protocol.Thread{Status: host.StatusRunning, CreatedAt: historyState(n).CreatedAt}), nil)
			p.Append(with(notes(id, 2, randomText(uint64(n), 1000)), historyState(n)), nil)
			if n%200 == 0 {
				ok(b, p.Flush(r.ctx))
			}
		}
		ok(b, p.Close(r.ctx))
		must(s.Directory(r.ctx))
	})
	s = restart()
	p = must(s.Own(r.ctx, 0))
	b.ReportMetric((liveHeap()-empty)/float64(threads), "heap-B/thread")
	b.ReportMetric(float64(must(os.Stat(r.indexFile)).Size())/float64(threads), "file-B/thread")
	r.timeQueries(b, s)

	random := rand.New(rand.NewPCG(1, 2))
	timed(b, "cold-load", 50, func() { must(p.Load(r.ctx, benchID(random.IntN(threads)))) })
	var ids []string
	for _, n := range random.Perm(threads)[:1+threads/20] {
		ids = append(ids, benchID(n))
	}
	for i, some := range [][]string{ids[:1], ids[1:]} {
		timed(b, []string{"delete-one", "delete-5%"}[i], 1, func() {
			ok(b, p.Delete(r.ctx, some...))
			ok(b, s.Scrub(r.ctx))
		})
	}
	equal(b, "threads left", len(r.ids(s, protocol.Filter{})), threads-len(ids))
}

// BenchmarkIndex stores only packs, so that it can build the index of a long history from them. Run it with -benchtime 1x.
func BenchmarkIndex(b *testing.B) {
	r, s, restart := newHistory(b)
	var packs packWriter
	for n := range *indexedThreads {
		t := historyState(n)
		t.ID, t.Seq = benchID(n), 2
		if packs.add(appendLine(nil, index.Record{ID: t.ID, Thread: &t})); len(packs.packs) == 8 || n == *indexedThreads-1 {
			must(s.packs.put(r.ctx, packs.finish()...))
			packs = packWriter{}
		}
	}
	timed(b, "build", 1, func() { must(s.Threads(r.ctx, protocol.Filter{})) })
	s = restart()
	r.until("the file is checked", func() bool { return s.index.state().checked })
	r.timeQueries(b, s)
}
