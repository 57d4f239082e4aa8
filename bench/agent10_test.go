package bench

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/skein/skein"
)

func start(tb testing.TB, config skein.Config, actions ...skein.Action) Rig {
	tb.Helper()
	rig, err := Start(tb.Context(), config, actions...)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		if err := rig.Stop(context.Background()); err != nil {
			tb.Error(err)
		}
	})
	return rig
}

// drive does n jobs with some clients at once, and reports their rate and median time.
func drive(b *testing.B, clients, n int, job func(i int) error) {
	b.Helper()
	times := make([]time.Duration, n)
	var next atomic.Int64
	var running sync.WaitGroup
	began := time.Now()
	for range clients {
		running.Go(func() {
			for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
				started := time.Now()
				if err := job(i); err != nil {
					b.Error(err)
					return
				}
				times[i] = time.Since(started)
			}
		})
	}
	running.Wait()
	b.ReportMetric(float64(n)/time.Since(began).Seconds(), "runs/s")
	reportMedian(b, times, "p50-ms")
}

func (r Rig) runAgent10(ctx context.Context) error {
	answer, err := r.Run(ctx, "")
	if err == nil && answer != "done:6400" {
		err = fmt.Errorf("the answer is %q", answer)
	}
	return err
}

func TestAgent10(t *testing.T) {
	workload := Agent10()
	if err := start(t, workload.Config(t.TempDir()), workload.Tool()).runAgent10(t.Context()); err != nil {
		t.Fatal(err)
	}
	if steps := workload.Steps.Load(); steps != 21 {
		t.Errorf("the run took %d steps, not 21", steps)
	}
}

func BenchmarkAgent10(b *testing.B) {
	for _, clients := range []int{1, 8, 64, 1024} {
		b.Run(fmt.Sprint("clients=", clients), func(b *testing.B) {
			workload := Agent10()
			rig := start(b, workload.Config(b.TempDir()), workload.Tool())
			if err := rig.runAgent10(b.Context()); err != nil {
				b.Fatal(err)
			}
			b.ResetTimer()
			drive(b, clients, b.N, func(int) error { return rig.runAgent10(b.Context()) })
			b.StopTimer()
		})
	}
}
