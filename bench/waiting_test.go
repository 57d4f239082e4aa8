package bench

import (
	"context"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/skein/skein"
	"github.com/skein/skein/client"
	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/host"
)

// gated starts a node whose threads take some turns and then ask for an approval.
func gated(b *testing.B, turns int, began func()) Rig {
	workload := &Workload{Turns: turns + 1, ReplyBytes: 400, ResultBytes: 200}
	config := workload.Config(b.TempDir())
	config.Budget.Iterations = new(turns + 2)
	config.Model.Func = func(ctx context.Context, request skein.ModelRequest) (skein.ModelReply, error) {
		reply, err := workload.Model(ctx, request)
		if len(reply.Calls) > 0 && reply.Calls[0].ID == "call_"+strconv.Itoa(turns+1) {
			reply.Calls[0].Name = "pay"
		}
		return reply, err
	}
	pay := skein.NewAction("pay", "Pay.", host.EffectWrite, func(context.Context, skein.Invocation, StepArguments) (string, error) {
		began()
		return "paid", nil
	})
	return start(b, config, workload.Tool(), pay)
}

// BenchmarkWaiting finds what threads that wait for approval add to the heap,
// the NATS server's share and the index included. Use -benchtime 1x.
func BenchmarkWaiting(b *testing.B) {
	for _, threads := range []int{10_000, 100_000} {
		b.Run(strconv.Itoa(threads), func(b *testing.B) { benchmarkWaiting(b, threads) })
	}
}

func benchmarkWaiting(b *testing.B, threads int) {
	r := gated(b, 0, nil)
	fill := func(n int) float64 {
		rig.Check(b, inParallel(n, 64, func(int) error {
			thread := rig.Must(r.Client.Run(b.Context(), client.Goal{Text: "question"}))
			return rig.Unless(len(thread.Approvals) == 1, "the thread is %s", thread.Status)
		}))
		return restingHeap()
	}
	before := fill(500)
	b.ReportMetric((fill(threads)-before)/float64(threads), "heap-B/thread")
}

// restingHeap returns the lowest of several readings, because the server's buffers of 4 MB come and go.
func restingHeap() float64 {
	lowest := liveHeap()
	for range cacheLife / time.Second {
		time.Sleep(time.Second)
		lowest = min(lowest, liveHeap())
	}
	return lowest
}

// cacheLife is a little longer than the NATS server keeps the blocks that it has written.
const cacheLife = 20 * time.Second

// BenchmarkApproval times a decision to the start of its action, in a thread of 100 turns.
func BenchmarkApproval(b *testing.B) {
	began := make(chan time.Time, 1)
	r := gated(b, 100, func() { began <- time.Now() })
	approver := r.admin(b)
	var times []time.Duration
	for b.Loop() {
		thread := rig.Must(r.Client.Run(b.Context(), client.Goal{Text: "question"}))
		time.Sleep(300 * time.Millisecond) // a person is slower than filing
		decided := time.Now()
		rig.Must(approver.Approve(b.Context(), thread.Approvals[0].ID, "bench"))
		times = append(times, (<-began).Sub(decided))
		rig.Must(r.Client.Wait(b.Context(), thread.ID))
	}
	reportMedian(b, times, "p50-ms")
}

// BenchmarkRestart times a start until each of 5,000 threads, interrupted at its
// sixth model call, has made that again, and until each has made the seventh. Use -benchtime 1x.
func BenchmarkRestart(b *testing.B) {
	const threads = 5000
	workload := Agent10()
	config := workload.Config(b.TempDir())
	config.Model.MaxConcurrent = threads
	var held atomic.Int64
	allHeld := make(chan struct{})
	holdAt := func(result string) skein.ModelFunc {
		held.Store(0)
		return func(ctx context.Context, request skein.ModelRequest) (skein.ModelReply, error) {
			if request.Messages[len(request.Messages)-1].CallID == result {
				if held.Add(1) == threads {
					allHeld <- struct{}{}
				}
				<-ctx.Done()
			}
			return workload.Model(ctx, request)
		}
	}
	config.Model.Func = holdAt("call_5")
	r := rig.Must(Start(b.Context(), config, workload.Tool()))
	rig.Check(b, inParallel(threads, 64, func(int) error { _, err := r.Client.Submit(b.Context(), client.Goal{Text: "question"}); return err }))
	<-allHeld
	rig.Check(b, r.Stop(b.Context()))

	hold, began := holdAt("call_6"), time.Now()
	var moving atomic.Int64
	config.Model.Func = func(ctx context.Context, request skein.ModelRequest) (skein.ModelReply, error) {
		if request.Messages[len(request.Messages)-1].CallID == "call_5" && moving.Add(1) == threads {
			b.ReportMetric(time.Since(began).Seconds(), "all-moving-s")
		}
		return hold(ctx, request)
	}
	start(b, config, workload.Tool())
	<-allHeld
	b.ReportMetric(time.Since(began).Seconds(), "next-turn-s")
}
