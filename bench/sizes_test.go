package bench

import (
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
	pid, finished := strconv.Itoa(node.Process.Process.Pid), make(chan error)
	go func() {
		finished <- inParallel(threads, threads, func(int) error { _, err := r.Run(b.Context(), ""); return err })
	}()
	for peak, ticks := 0.0, time.Tick(100*time.Millisecond); ; {
		select {
		case <-ticks:
			peak = max(peak, residentMB(pid))
		case err := <-finished:
			rig.Check(b, err)
			b.ReportMetric(peak, "peak-MB")
			b.ReportMetric(cpuSeconds(pid), "cpu-s")
			return
		}
	}
}
