package store

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/store/backup"
	"github.com/skein/skein/internal/store/index"
	"github.com/skein/skein/internal/tuning"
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

// residentMB is the process's memory, with the pages of the index's file that it has mapped. It is zero except on Linux.
func residentMB() int {
	statm, _ := os.ReadFile("/proc/self/statm")
	var all, resident int
	_, _ = fmt.Sscan(string(statm), &all, &resident)
	return resident * os.Getpagesize() / 1e6
}

// timed prints the median time of some work, its CPU time, which means more on a busy machine, and the peak of memory.
func timed(name string, times int, work func()) {
	debug.FreeOSMemory()
	peak, stop := residentMB(), make(chan struct{})
	var sampling sync.WaitGroup
	sampling.Go(func() {
		for tick := time.Tick(50 * time.Millisecond); ; peak = max(peak, residentMB()) {
			select {
			case <-tick:
			case <-stop:
				return
			}
		}
	})
	took, cpu := make([]time.Duration, times), cpuTime()
	for i := range took {
		start := time.Now()
		work()
		took[i] = time.Since(start)
	}
	cpu = cpuTime() - cpu
	close(stop)
	sampling.Wait()
	median := slices.Sorted(slices.Values(took))[times/2]
	fmt.Printf("%-16s %9.1f ms %9.1f ms of CPU %6d MB\n", name, median.Seconds()*1000, cpu.Seconds()*1000/float64(times), max(peak, residentMB()))
}

func (r *rig) timeQueries(s *Store) {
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
		timed(c.name, 5, func() { must(s.Threads(r.ctx, c.filter)) })
	}
	for _, by := range []string{"agent", "day", "label:customer"} {
		timed("stats-"+by[:min(5, len(by))], 5, func() { must(s.Stats(r.ctx, protocol.StatsRequest{By: by})) })
	}
}

// newHistory starts a server whose store keeps its index in a file. restart stops both, and returns the new store.
func newHistory(b *testing.B) (r *rig, s *Store, restart func(threads int) *Store) {
	tuning.Apply()
	r = newRig(b, 1)
	r.scrubs, r.indexFile = true, filepath.Join(b.TempDir(), "index.db")
	var cancel context.CancelFunc
	r.ctx, cancel = context.WithTimeout(context.Background(), time.Hour)
	b.Cleanup(cancel)
	s = r.inProcess()
	return r, s, func(threads int) *Store {
		r.stop(s)
		stopped := liveHeap()
		timed("start", 1, func() {
			r.start(0)
			s = r.inProcess()
		})
		timed("first-list", 1, func() { must(s.Threads(r.ctx, protocol.Filter{})) })
		fileSize := must(os.Stat(r.indexFile)).Size()
		fmt.Printf("each thread has %.0f B of heap and %d B of the index's file\n", (liveHeap()-stopped)/float64(threads), fileSize/int64(threads))
		return s
	}
}

// BenchmarkHistory stores short threads as a node does, and then reads, backs up, deletes and restores them. Run it with -benchtime 1x.
func BenchmarkHistory(b *testing.B) {
	threads := *storedThreads
	r, s, restart := newHistory(b)
	p := must(s.Own(r.ctx, 0))
	timed("write", 1, func() {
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
	s = restart(threads)
	p = must(s.Own(r.ctx, 0))
	r.timeQueries(s)

	random := rand.New(rand.NewPCG(1, 2))
	timed("cold-load", 50, func() { must(p.Load(r.ctx, benchID(random.IntN(threads)))) })
	var ids []string
	for _, n := range random.Perm(threads)[:1+threads/20] {
		ids = append(ids, benchID(n))
	}
	newestFirst := must(withIndex(r.ctx, s, func(file *index.Index) (location, error) { return locate(file, ids) })).ids
	slices.Reverse(newestFirst)
	timed("load-5%", 1, func() { // as a retry does
		for _, id := range newestFirst {
			must(p.Load(r.ctx, id))
		}
	})
	file := must(os.Create(filepath.Join(b.TempDir(), "backup")))
	defer file.Close()
	timed("back-up", 1, func() { r.backUp(s, p, file) })
	for i, some := range [][]string{ids[:1], ids[1:]} {
		timed([]string{"delete-one", "delete-5%"}[i], 1, func() {
			ok(b, p.Delete(r.ctx, some...))
			ok(b, s.Scrub(r.ctx))
		})
	}
	equal(b, "threads left", len(r.ids(s, protocol.Filter{})), threads-len(ids))

	r.stop(s)
	r, s, _ = newHistory(b)
	timed("restore", 1, func() { r.restore(s, file) })
	equal(b, "threads restored", len(r.ids(s, protocol.Filter{})), threads)
}

func (r *rig) stop(s *Store) {
	s.Close()
	s.nc.Close()
	r.server(0).Close()
}

func (r *rig) backUp(s *Store, p *Partition, file *os.File) {
	cuts, out := []uint64{must(p.Cut(r.ctx))}, backup.NewWriter(file, events.Format)
	exportLog := func(ctx context.Context, at *Position, page *backup.Page) (bool, error) {
		return s.ExportLog(ctx, at, page, cuts, nil)
	}
	var page backup.Page
	for _, export := range []func(context.Context, *Position, *backup.Page) (bool, error){exportLog, s.ExportResults, s.ExportIndex} {
		for at, done := (Position{}), false; !done; {
			done = must(export(r.ctx, &at, &page))
			ok(r, out.Add(page.Take()))
		}
	}
	ok(r, out.Close())
}

func (r *rig) restore(s *Store, file *os.File) {
	plan := must(backup.Check(r.ctx, file, func() {}))
	s.LoadIndex()
	ok(r, s.BeginRestore(r.ctx))
	restorer := must(s.Restorer(r.ctx))
	ok(r, plan.Send(func(page []byte, _ int) error {
		for _, record := range must(backup.Records(page)) {
			ok(r, restorer.Put(r.ctx, record))
		}
		return restorer.Flush(r.ctx)
	}))
	ok(r, restorer.Finish(r.ctx))
}

// BenchmarkIndex stores only packs, so that it can build the index of a long history from them. Run it with -benchtime 1x.
func BenchmarkIndex(b *testing.B) {
	r, s, restart := newHistory(b)
	var packs packWriter
	for n := range *indexedThreads {
		t := historyState(n)
		t.ID, t.Seq = benchID(n), 2
		if packs.add(appendLine(nil, index.Record{ID: t.ID, Thread: &t})); len(packs.packs) == 8 || n == *indexedThreads-1 {
			must(s.shards[0].packs.put(r.ctx, packs.finish()...))
			packs = packWriter{}
		}
	}
	timed("build", 1, func() { must(s.Threads(r.ctx, protocol.Filter{})) })
	s = restart(*indexedThreads)
	r.until("the file is checked", func() bool { return s.index.state().checked })
	r.timeQueries(s)
}
