package bench

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/skein/skein"
	"github.com/skein/skein/client"
	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/host"
)

var together = flag.Int("together", 10_000, "the timers that run out together in BenchmarkTimersTogether")

// waiter configures a model that makes the call which a goal holds, as `NAME ARGUMENTS`. It calls woke when it gets the result.
func waiter(data string, woke func()) skein.Config {
	config := (&Workload{}).Config(data)
	config.Model.Func = func(_ context.Context, request skein.ModelRequest) (skein.ModelReply, error) {
		last, call := request.Messages[len(request.Messages)-1], host.Call{ID: "call_1"}
		if last.Role == host.RoleTool {
			woke()
		} else if _, err := fmt.Sscan(last.Text, &call.Name, &call.Arguments); err == nil {
			return skein.ModelReply{Calls: []host.Call{call}}, nil
		}
		return skein.ModelReply{Text: "done"}, nil
	}
	return config
}

func (r Rig) runMany(b *testing.B, n int, goal string, want host.Status) {
	rig.Check(b, inParallel(n, 64, func(int) error {
		thread := rig.Must(r.Client.Run(b.Context(), client.Goal{Text: goal}))
		return rig.Unless(thread.Status == want, "the thread is %s: %s", thread.Status, thread.Detail)
	}))
}

// BenchmarkTimer times a waiting thread's deadline to its next model call, on an idle node.
func BenchmarkTimer(b *testing.B) {
	woke := make(chan time.Time, 1)
	r := start(b, waiter(b.TempDir(), func() { woke <- time.Now() }))
	var late []time.Duration
	for b.Loop() {
		thread := rig.Must(r.Client.Run(b.Context(), client.Goal{Text: `wait_for_event {"name":"never","timeout":"500ms"}`}))
		late = append(late, (<-woke).Sub(thread.Until))
	}
	reportMedian(b, late, "p50-ms")
	b.ReportMetric(slices.Max(late).Seconds()*1000, "max-ms")
}

// BenchmarkTimersTogether times one deadline of many sleeping threads until all have asked the model again. Use -benchtime 1x.
func BenchmarkTimersTogether(b *testing.B) {
	var moving atomic.Int64
	all := make(chan time.Time, 1)
	r := start(b, waiter(b.TempDir(), func() {
		if moving.Add(1) == int64(*together) {
			all <- time.Now()
		}
	}))
	// The last to begin must still sleep for a minute, or it would stay in memory.
	due := time.Now().Add(90*time.Second + time.Duration(*together)*3*time.Millisecond).Truncate(time.Second)
	r.runMany(b, *together, fmt.Sprintf(`sleep {"until":%q}`, due.Format(time.RFC3339)), host.StatusWaiting)
	b.ReportMetric((<-all).Sub(due).Seconds(), "all-moving-s")
}

// BenchmarkEvent times the sending of an event to its waiting thread's next model call.
func BenchmarkEvent(b *testing.B) {
	woke := make(chan time.Time, 1)
	r := start(b, waiter(b.TempDir(), func() { woke <- time.Now() }))
	var times []time.Duration
	for b.Loop() {
		thread := rig.Must(r.Client.Run(b.Context(), client.Goal{Text: `wait_for_event {"name":"reply"}`}))
		time.Sleep(300 * time.Millisecond) // by now the thread is only on disk
		sent := time.Now()
		rig.Must(r.Client.SendEvent(b.Context(), thread.ID, "reply", "Yes."))
		times = append(times, (<-woke).Sub(sent))
	}
	reportMedian(b, times, "p50-ms")
}
