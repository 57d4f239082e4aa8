package store

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

const barriers = 22

// agentRun has the shape of a run of eleven turns: 88 events in 22 entries, with 6.4 kB of random text.
func agentRun() []events.Entry {
	var run []events.Entry
	for i := range uint64(barriers) {
		bodies := []events.Body{
			&events.ActionFinished{Action: "lookup", Output: randomText(i, 290)},
			&events.SignalsChecked{},
			&events.BudgetChecked{Iterations: int(i), Tokens: 317 * int(i), Seconds: 0.001371 * float64(i)},
			&events.ActionStarted{Action: "lookup", Effect: "read"},
		}
		var e events.Entry
		for _, body := range bodies {
			seq := 4*int(i) + len(e.Events) + 1
			e.Events = append(e.Events, events.Event{Seq: seq, Time: day.Add(time.Duration(seq*1371) * time.Microsecond), Body: body})
		}
		run = append(run, e)
	}
	return run
}

func benchID(n int) string { return fmt.Sprintf("%020x", uint64(n+1)*0x9e3779b97f4a7c15) }

func benchState(n int, status host.Status) protocol.Thread {
	return protocol.Thread{
		Status: status, Agent: "default", Goal: randomText(uint64(n), 100), Answer: randomText(uint64(n)<<32, 100),
		Labels: map[string]string{"customer": fmt.Sprint("c", n%5000)}, CreatedAt: day.Add(time.Duration(n) * time.Millisecond),
	}
}

// named makes the template's entry i one of run n.
func named(run []events.Entry, i, n int, id string) events.Entry {
	e := run[i]
	e.Thread = id
	for j := range e.Events {
		e.Events[j].Thread = id
	}
	switch i {
	case 0:
		return with(e, benchState(n, host.StatusRunning))
	case barriers - 1:
		return with(e, benchState(n, host.StatusCompleted))
	}
	return e
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func liveHeap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

func diskBytes(dir string) (size int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			if info, err := entry.Info(); err == nil {
				size += info.Size()
			}
		}
		return nil
	})
	return size
}

func (r *rig) inProcess() *Store {
	nc := must(r.server(0).NodeConn())
	r.Cleanup(nc.Close)
	return r.openOn(nc, 1)
}

// An operation is a run. CPU time covers encoding, flush and the servers.
func BenchmarkRuns(b *testing.B) {
	for _, c := range []struct{ replicas, threads int }{{1, 1}, {1, 64}, {3, 1}, {3, 64}} {
		b.Run(fmt.Sprintf("replicas=%d/threads=%d", c.replicas, c.threads), func(b *testing.B) {
			dir := b.TempDir()
			r := newRigIn(b, dir, c.replicas, nil)
			p := must(r.inProcess().Own(r.ctx, 0))
			var next atomic.Int64
			var threads sync.WaitGroup
			var took collected[time.Duration]
			b.ReportAllocs()
			b.ResetTimer()
			cpu := cpuTime()
			for range c.threads {
				threads.Go(func() {
					run, acks := agentRun(), make(chan error, 1)
					done := func(err error) { acks <- err }
					for n := int(next.Add(1)); n <= b.N; n = int(next.Add(1)) {
						id, start := benchID(n), time.Now()
						must(p.Load(r.ctx, id))
						for i := range run {
							p.Append(named(run, i, n, id), done)
							must(0, <-acks)
						}
						took.add(time.Since(start))
					}
				})
			}
			threads.Wait()
			ok(b, p.Close(r.ctx))
			b.StopTimer()
			b.ReportMetric(float64(b.N*barriers)/b.Elapsed().Seconds(), "barriers/s")
			b.ReportMetric(float64((cpuTime()-cpu).Microseconds())/float64(b.N*barriers), "cpu-µs/barrier")
			b.ReportMetric(slices.Sorted(slices.Values(took.all()))[b.N/2].Seconds()*1000, "p50-ms/run")
			b.ReportMetric(float64(diskBytes(dir))/float64(b.N*c.replicas), "disk-B/run")
		})
	}
}

func BenchmarkEncode(b *testing.B) {
	run := agentRun()
	var text []byte
	for i := range run {
		run[i] = named(run, i, 0, benchID(0))
		text = append(text, encodeFrame(nil, run[i], recoverRun).section(sectionEvents)...)
	}
	b.Run("json", func(b *testing.B) {
		b.ReportAllocs()
		for f := frame(nil); b.Loop(); {
			for _, e := range run {
				f = encodeFrame(f, e, recoverRun)
			}
		}
		b.ReportMetric(float64(len(text)), "B/run")
	})
	packed := new(spanWriter).encode(span{lines: text})
	b.Run("compress", func(b *testing.B) {
		for w := new(spanWriter); b.Loop(); {
			w.encode(span{lines: text})
		}
		b.ReportMetric(float64(len(packed)), "B/run")
	})
	b.Run("expand", func(b *testing.B) {
		for b.Loop() {
			must(s2.Decode(nil, packed[spanHead:]))
		}
	})
}

func BenchmarkFirstOpen(b *testing.B) {
	for range b.N {
		b.StopTimer()
		r := newRig(b, 1)
		b.StartTimer()
		s := r.inProcess()
		p := must(s.Own(r.ctx, 0))
		ok(b, appendNow(p, with(notes("a", 1, ""), completed)))
		ok(b, p.Close(r.ctx))
	}
}

// BenchmarkResultsStream finds the ceiling that a cluster's one stream of results sets. Twelve partitions store batches of 100.
func BenchmarkResultsStream(b *testing.B) {
	r := newRig(b, 3)
	s, result := r.open(0), make([]byte, 1000)
	var flushes errgroup.Group
	flushes.SetLimit(12)
	for flush := 0; b.Loop(); flush++ {
		batch := make([]*nats.Msg, 100)
		for i := range batch {
			batch[i] = message(fmt.Sprint(resultsPrefix, flush, "-", i), result)
		}
		flushes.Go(func() error {
			_, err := s.results.put(r.ctx, batch...)
			return err
		})
	}
	b.StartTimer()
	ok(b, flushes.Wait())
	b.ReportMetric(float64(100*b.N)/b.Elapsed().Seconds(), "results/s")
}
