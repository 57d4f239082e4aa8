package bench

import (
	"context"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/skein/skein"
	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/host"
	"github.com/skein/skein/natsconf"
	"github.com/skein/skein/protocol"
)

// BenchmarkLongThread compares a thread's early turns with its last, with a
// context so large that nothing is compacted. Use -benchtime 1x.
func BenchmarkLongThread(b *testing.B) {
	for _, size := range [][2]int{{100, 200}, {1000, 200}, {10_000, 200}, {100, 20_000}, {1000, 20_000}, {100, 2_000_000}} {
		turns, resultBytes := size[0], size[1]
		b.Run(fmt.Sprintf("turns=%d/result=%d", turns, resultBytes), func(b *testing.B) {
			workload := &Workload{Turns: turns, ReplyBytes: 400, ResultBytes: resultBytes}
			config := workload.Config(b.TempDir())
			config.Model.ContextTokens, config.Budget.Iterations = 1<<30, new(turns+1)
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
			window := min(turns/5, 50)
			reportMedian(b, times[10:10+window], "early-turn-ms")
			reportMedian(b, times[len(times)-window:], "last-turn-ms")
			b.ReportMetric(folderBytes(config.Data)/float64(turns*(400+resultBytes)), "stored/payload")
		})
	}
}

// BenchmarkWake times a message to a completed thread of 10,000 turns, until the model is called. Use -benchtime 5x.
func BenchmarkWake(b *testing.B) {
	workload := &Workload{Turns: 10_000, ReplyBytes: 400, ResultBytes: 200}
	config := workload.Config(b.TempDir())
	config.Model.ContextTokens, config.Budget.Iterations = 1<<30, new(2*workload.Turns)
	called := make(chan time.Time, 1)
	config.Model.Func = func(ctx context.Context, request skein.ModelRequest) (skein.ModelReply, error) {
		if request.Messages[len(request.Messages)-1].Text == "Wake up." {
			called <- time.Now()
			return skein.ModelReply{Text: "Awake."}, nil
		}
		return workload.Model(ctx, request)
	}
	r := start(b, config, workload.Tool())
	rig.Must(r.Run(b.Context(), "long"))
	var times []time.Duration
	cpu := cpuSeconds("self")
	for b.Loop() {
		time.Sleep(300 * time.Millisecond) // by then the thread is unloaded, and its events are in the log
		sent := time.Now()
		rig.Must(r.Client.Send(b.Context(), "long", "Wake up."))
		times = append(times, (<-called).Sub(sent))
		rig.Must(r.Client.Wait(b.Context(), "long"))
	}
	reportMedian(b, times, "p50-ms")
	b.ReportMetric((cpuSeconds("self")-cpu)*1000/float64(b.N), "cpu-ms")
}

// BenchmarkManyTools is agent-10 with more tools on offer.
func BenchmarkManyTools(b *testing.B) {
	for _, n := range []int{1, 1000} {
		b.Run(fmt.Sprint("tools=", n), func(b *testing.B) {
			workload := Agent10()
			tools := []skein.Action{workload.Tool()}
			for i := 1; i < n; i++ {
				tools = append(tools, (&Workload{ToolName: fmt.Sprint("tool_", i)}).Tool())
			}
			r := start(b, workload.Config(b.TempDir()), tools...)
			rig.Check(b, r.runAgent10(b.Context()))
			b.ResetTimer()
			drive(b, 1, b.N, func(int) error { return r.runAgent10(b.Context()) })
		})
	}
}

// BenchmarkLargeContext times the turns of a thread whose goal has 200,000
// tokens: all that the engine adds to a turn, short of encoding the request.
func BenchmarkLargeContext(b *testing.B) {
	workload := &Workload{Turns: 50, ReplyBytes: 400, ResultBytes: 200}
	config := workload.Config(b.TempDir())
	config.Model.ContextTokens = 1_000_000
	r := start(b, config, workload.Tool())
	goal := protocol.Goal{Text: text(800_000)}
	for b.Loop() {
		if thread := rig.Must(r.Client.Run(b.Context(), goal)); thread.Status != host.StatusCompleted {
			b.Fatal(thread.Detail)
		}
	}
	b.ReportMetric(b.Elapsed().Seconds()*1000/float64(b.N*(workload.Turns+1)), "ms/turn")
}

// BenchmarkSlowModel keeps 2,000 threads in flight on a model that takes 2 s, over HTTP.
// The node is a process of its own, so the memory is its and its workers'. Use -benchtime 1x.
func BenchmarkSlowModel(b *testing.B) {
	const threads = 2000
	b.Setenv(rig.BinaryVariable, buildSkein(b))
	model := httpModel(b, &Workload{Turns: 4, ReplyBytes: 400}, 2*time.Second)
	node := rig.NewNode(b, "the node", fmt.Sprintf(`
service = [{name = "step", subject = "tools.step"}]
actions = {step = {effect = "read"}}
model = {name = %q, base_url = %q, max_concurrent = %d}`, model.Name, model.BaseURL, threads))
	node.Start()
	serveStep(b, node.ConnAs(natsconf.Tool), 200)
	r := Rig{Client: node.Client()}
	finished := make(chan error)
	go func() {
		finished <- inParallel(threads, threads, func(int) error { _, err := r.Run(b.Context(), ""); return err })
	}()
	for peak, ticks := 0.0, time.Tick(100*time.Millisecond); ; {
		select {
		case <-ticks:
			peak = max(peak, residentMB(strconv.Itoa(node.Process.Process.Pid)))
		case err := <-finished:
			rig.Check(b, err)
			b.ReportMetric(peak, "peak-MB")
			return
		}
	}
}
