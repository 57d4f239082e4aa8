package bench

import (
	"context"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/skein/skein"
	"github.com/skein/skein/client"
	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/host"
)

// withAndWithoutCompaction runs a benchmark with the default context, and with one so large that nothing is compacted.
func withAndWithoutCompaction(b *testing.B, run func(b *testing.B, contextTokens int)) {
	b.Run("compaction=on", func(b *testing.B) { run(b, 128_000) })
	b.Run("compaction=off", func(b *testing.B) { run(b, 1<<30) })
}

// BenchmarkLongThread compares a thread's early turns with its last. Use -benchtime 1x.
func BenchmarkLongThread(b *testing.B) {
	withAndWithoutCompaction(b, func(b *testing.B, contextTokens int) {
		for _, size := range [][2]int{{100, 200}, {1000, 200}, {10_000, 200}, {100, 20_000}, {1000, 20_000}, {100, 2_000_000}} {
			b.Run(fmt.Sprintf("turns=%d/result=%d", size[0], size[1]), func(b *testing.B) { benchmarkLongThread(b, contextTokens, size[0], size[1]) })
		}
	})
}

func benchmarkLongThread(b *testing.B, contextTokens, turns, resultBytes int) {
	workload := &Workload{Turns: turns, ReplyBytes: 400, ResultBytes: resultBytes}
	config := workload.Config(b.TempDir())
	config.Model.ContextTokens, config.Budget.Iterations = contextTokens, new(turns+1)
	var times []time.Duration
	var last time.Time
	config.Model.Func = func(ctx context.Context, request skein.ModelRequest) (skein.ModelReply, error) {
		times = append(times, time.Since(last))
		last = time.Now()
		return workload.Model(ctx, request)
	}
	r := rig.Must(Start(b.Context(), config, workload.Tool()))
	rig.Must(r.Run(b.Context(), ""))
	rig.Check(b, r.Stop(b.Context()))
	window := min(turns/5, 200)
	reportMedian(b, times[10:10+window], "early-turn-ms")
	reportMedian(b, times[len(times)-window:], "last-turn-ms")
	b.ReportMetric(folderBytes(config.Data)/float64(turns*(400+resultBytes)), "stored/payload")
}

// BenchmarkWake wakes a thread of 10,000 turns that has left memory. While its run is open, it times an approval until
// its action starts, and until the model is called, which needs a replay. Once the run has completed, it times a
// message until the model is called. Use -benchtime 1x.
func BenchmarkWake(b *testing.B) { withAndWithoutCompaction(b, benchmarkWake) }

func benchmarkWake(b *testing.B, contextTokens int) {
	const turns, wakes = 10_000, 7
	workload := &Workload{Turns: turns + wakes, ReplyBytes: 400, ResultBytes: 200}
	config := workload.Config(b.TempDir())
	config.Model.ContextTokens, config.Budget.Iterations = contextTokens, new(2*turns)
	paid, called := make(chan time.Time, 1), make(chan time.Time, 1)
	config.Model.Func = func(ctx context.Context, request skein.ModelRequest) (skein.ModelReply, error) {
		last := request.Messages[len(request.Messages)-1]
		if last.Text == "Wake up." {
			called <- time.Now()
			return skein.ModelReply{Text: "Awake."}, nil
		}
		var turn int
		if _, err := fmt.Sscanf(last.CallID, "call_%d", &turn); err == nil && turn > turns {
			called <- time.Now()
		}
		reply, err := workload.Model(ctx, request)
		if turn >= turns && len(reply.Calls) > 0 {
			reply.Calls[0].Name = "pay"
		}
		return reply, err
	}
	pay := skein.NewAction("pay", "Pay.", host.EffectWrite, func(_ context.Context, _ skein.Invocation, step StepArguments) (string, error) {
		paid <- time.Now()
		return "paid " + strconv.Itoa(step.N), nil
	})
	r := start(b, config, workload.Tool(), pay)
	approver, thread := r.admin(b), rig.Must(r.Client.Run(b.Context(), client.Goal{Text: "question"}))

	times := map[string][]time.Duration{}
	wake := func(name string, send func()) (sent time.Time) {
		time.Sleep(time.Second) // by then the thread is unloaded, and its events are in the log
		cpu := cpuSeconds("self")
		sent = time.Now()
		send()
		times[name+"-to-model-ms"] = append(times[name+"-to-model-ms"], (<-called).Sub(sent))
		thread = rig.Must(r.Client.Wait(b.Context(), thread.ID))
		times[name+"-cpu-ms"] = append(times[name+"-cpu-ms"], time.Duration((cpuSeconds("self")-cpu)*float64(time.Second)))
		return sent
	}
	for range wakes {
		sent := wake("approval", func() { rig.Must(approver.Approve(b.Context(), thread.Approvals[0].ID, "bench")) })
		times["approval-to-action-ms"] = append(times["approval-to-action-ms"], (<-paid).Sub(sent))
	}
	for range wakes {
		wake("message", func() { rig.Must(r.Client.Send(b.Context(), thread.ID, "Wake up.")) })
	}
	for unit, list := range times {
		reportMedian(b, list, unit)
	}
}
