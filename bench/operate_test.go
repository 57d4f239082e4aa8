package bench

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime/debug"
	"runtime/metrics"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/skein/skein"
	"github.com/skein/skein/client"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/tuning"
)

var storedThreads = flag.Int("stored", 200_000, "how many threads BenchmarkOperate stores; it retries and deletes one in twenty")

// oneIn spreads the threads that fail, and are later deleted, over all of the stored files: the worst case.
const oneIn = 20

// heldMemory is what the Go runtime holds of the system's memory. Node, NATS server and client share this process.
func heldMemory() float64 {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	return float64(samples[0].Value.Uint64()-samples[1].Value.Uint64()) / 1e6
}

// measureJob reports a job's time, and the memory before it and at its peak.
func measureJob(b *testing.B, name string, job func(context.Context) error) {
	b.Helper()
	debug.FreeOSMemory()
	before := heldMemory()
	peak, began := before, time.Now()
	ctx, done := context.WithCancel(b.Context())
	var sampling sync.WaitGroup
	sampling.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
			peak = max(peak, heldMemory())
		}
	})
	err := job(ctx)
	took := time.Since(began)
	done()
	if sampling.Wait(); err != nil {
		b.Fatalf("%s: %v", name, err)
	}
	b.ReportMetric(took.Seconds(), name+"-s")
	b.ReportMetric(peak, name+"-peak-MB")
	b.Logf("%s took %v; memory rose from %.0f to %.0f MB", name, took.Round(time.Millisecond), before, peak)
}

func inParallel(n, clients int, job func(i int) error) error {
	var group errgroup.Group
	group.SetLimit(clients)
	for i := range n {
		group.Go(func() error { return job(i) })
	}
	return group.Wait()
}

// admin starts a node whose client may delete and back up. The caller stops it.
func admin(ctx context.Context, config skein.Config, actions ...skein.Action) (r Rig, err error) {
	tuning.Apply()
	if r.Node, err = skein.Start(ctx, config, skein.WithActions(actions...), skein.WithLogger(slog.New(slog.DiscardHandler))); err == nil {
		r.Client, err = r.Node.Client(ctx)
	}
	return r, err
}

func expectThreads(ctx context.Context, c *client.Client, filter client.Filter, want int) error {
	groups, err := c.Stats(ctx, client.StatsRequest{Filter: filter})
	if err == nil && (len(groups) != 1 || groups[0].Threads != want) {
		err = fmt.Errorf("%+v should match %d threads: %+v", filter, want, groups)
	}
	return err
}

// BenchmarkOperate does each job once, one after another, on threads of two model calls and an action. Use -benchtime 1x.
func BenchmarkOperate(b *testing.B) {
	n, some := *storedThreads, *storedThreads/oneIn
	workload := &Workload{Turns: 1, ReplyBytes: 400, ResultBytes: 200}
	config := workload.Config(b.TempDir())
	var mended atomic.Bool
	config.Model.Func = func(ctx context.Context, request skein.ModelRequest) (skein.ModelReply, error) {
		if i, _ := strconv.Atoi(request.Thread); i%oneIn == 0 && request.Messages[len(request.Messages)-1].Role == host.RoleTool && !mended.Load() {
			return skein.ModelReply{}, errors.New("an outage")
		}
		return workload.Model(ctx, request)
	}
	var rig Rig
	stop := func() {
		if rig.Client != nil {
			if err := rig.Stop(context.Background()); err != nil {
				b.Error(err)
			}
		}
	}
	defer stop()
	measureJob(b, "fill", func(ctx context.Context) (err error) {
		if rig, err = admin(ctx, config, workload.Tool()); err != nil {
			return err
		}
		return inParallel(n, 256, func(i int) error {
			_, err := rig.Client.Run(ctx, client.Goal{ID: strconv.Itoa(i), Text: "question", Labels: map[string]string{"customer": strconv.Itoa(i % oneIn)}})
			return err
		})
	})
	stop()
	measureJob(b, "start", func(ctx context.Context) (err error) {
		rig, err = admin(ctx, config, workload.Tool())
		return err
	})
	measureJob(b, "first-page", func(ctx context.Context) error {
		_, err := rig.Client.ThreadPage(ctx, client.Filter{})
		return err
	})

	mended.Store(true)
	measureJob(b, "retry", func(ctx context.Context) error { return retryFailed(ctx, rig.Client, workload, some) })

	file, err := os.Create(filepath.Join(b.TempDir(), "backup"))
	if err != nil {
		b.Fatal(err)
	}
	defer file.Close()
	measureJob(b, "backup", func(ctx context.Context) error { return errors.Join(rig.Client.Backup(ctx, file, nil), file.Sync()) })
	if info, err := file.Stat(); err == nil {
		b.ReportMetric(float64(info.Size())/1e6, "file-MB")
	}

	measureJob(b, "delete", func(ctx context.Context) error {
		_, err := rig.Client.Delete(ctx, client.Delete{Labels: map[string]string{"customer": "0"}})
		return errors.Join(err, expectThreads(ctx, rig.Client, client.Filter{}, n-some))
	})
	stop()

	config.Data, rig = b.TempDir(), Rig{}
	measureJob(b, "restore", func(ctx context.Context) error {
		checked, err := client.CheckBackup(ctx, file, nil)
		if err == nil {
			rig, err = admin(ctx, config)
		}
		if err == nil {
			_, err = rig.Client.Restore(ctx, checked, nil)
		}
		return err
	})
	if err := expectThreads(b.Context(), rig.Client, client.Filter{Status: client.StatusCompleted}, n); err != nil {
		b.Error(err)
	}
}

// retryFailed works as `skein retry -` does, and lasts until all have completed.
func retryFailed(ctx context.Context, c *client.Client, workload *Workload, want int) error {
	var failed []string
	for thread, err := range c.Threads(ctx, client.Filter{Reason: host.ReasonModelUnavailable}) {
		if err != nil {
			return err
		}
		failed = append(failed, thread.ID)
	}
	workload.Steps.Store(0)
	err := inParallel(len(failed), 64, func(i int) error {
		_, err := c.Retry(ctx, failed[i])
		if err == nil {
			_, err = c.Wait(ctx, failed[i])
		}
		return err
	})
	if steps := workload.Steps.Load(); err == nil && steps != int64(want) {
		err = fmt.Errorf("%d threads took %d steps, and each should take its last model call alone", want, steps)
	}
	return err
}
