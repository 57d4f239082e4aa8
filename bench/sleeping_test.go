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

var (
	sleepers = flag.Int("sleepers", 1_000_000, "the threads that BenchmarkSleepers stores")
	together = flag.Int("together", 10_000, "the timers that run out together in BenchmarkTimersTogether")
)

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

// BenchmarkSleepers compares a store of sleeping threads with one of ended threads: the heap for each, and a
// start up to the first answer. Use -benchtime 1x.
func BenchmarkSleepers(b *testing.B) {
	const sleep = `sleep {"duration":"30d"}`
	measure := func(goal string, status host.Status) (heap float64, start time.Duration) {
		config := waiter(b.TempDir(), func() {})
		r := rig.Must(Start(b.Context(), config))
		r.runMany(b, 500, goal, status)
		before := restingHeap()
		r.runMany(b, *sleepers, goal, status)
		heap = (restingHeap() - before) / float64(*sleepers)
		rig.Check(b, r.Stop(b.Context()))
		start = timed(func() {
			r = rig.Must(Start(b.Context(), config))
			rig.Must(r.Run(b.Context(), ""))
		})
		rig.Check(b, r.Stop(b.Context()))
		return heap, start
	}
	endedHeap, endedStart := measure("a_goal_that_is_answered_", host.StatusCompleted)
	heap, start := measure(sleep, host.StatusWaiting)
	b.ReportMetric(heap-endedHeap, "more-heap-B/thread")
	b.ReportMetric(endedStart.Seconds(), "start-ended-s")
	b.ReportMetric(start.Seconds(), "start-sleeping-s")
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
