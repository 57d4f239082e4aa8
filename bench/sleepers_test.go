package bench

import (
	"flag"
	"log/slog"
	"path/filepath"
	"slices"
	"testing"

	"github.com/skein/skein"
	"github.com/skein/skein/client"
	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/store"
	"github.com/skein/skein/natsconf"
	"github.com/skein/skein/projections"
	"github.com/skein/skein/protocol"
)

var sleepers = flag.Int("sleepers", 1_000_000, "the threads that BenchmarkSleepers stores")

// BenchmarkSleepers starts a node on many threads that sleep, and on as many that have ended. It reports the time to the
// first answer, and the heap for each thread. Waiting for the server's caches to expire takes 40 s of each. Use -benchtime 1x.
func BenchmarkSleepers(b *testing.B) {
	b.Run("sleeping", func(b *testing.B) { benchmarkStored(b, `sleep {"duration":"30d"}`, host.StatusWaiting) })
	b.Run("ended", func(b *testing.B) { benchmarkStored(b, "a_goal_that_is_answered_", host.StatusCompleted) })
}

func benchmarkStored(b *testing.B, goal string, status host.Status) {
	config := waiter(b.TempDir(), func() {})
	r := rig.Must(Start(b.Context(), config))
	first := rig.Must(r.Client.Run(b.Context(), client.Goal{Text: goal}))
	rig.Must(r.Client.ThreadPage(b.Context(), client.Filter{}))
	before := restingHeap()
	rig.Check(b, r.Stop(b.Context()))

	var last string
	b.ReportMetric(timed(func() { last = copyThread(b, config, first.ID, *sleepers) }).Seconds(), "fill-s")
	b.ReportMetric(timed(func() {
		r = start(b, config)
		rig.Must(r.Run(b.Context(), ""))
	}).Seconds(), "start-s")
	rig.Must(r.Client.ThreadPage(b.Context(), client.Filter{})) // so that the index is open
	b.ReportMetric((restingHeap()-before)/float64(*sleepers), "heap-B/thread")
	if thread := rig.Must(r.Client.Thread(b.Context(), last)); thread.Status != status || !thread.Until.Equal(first.Until) {
		b.Fatalf("a copy is %s until %s", thread.Status, thread.Until)
	}
}

// copyThread stores n copies of a thread in a stopped node's data, and returns the last one's id. Running each would take many times as long.
func copyThread(b *testing.B, config skein.Config, id string, n int) (last string) {
	server := rig.Must(natsconf.Start(b.Context(), rig.Must(config.EmbeddedNATS(slog.New(slog.DiscardHandler)))))
	defer server.Close()
	conn := rig.Must(server.NodeConn())
	defer conn.Close()
	data := rig.Must(store.Open(b.Context(), conn, store.Options{IndexFile: filepath.Join(config.Data, "thread-index.db")}))
	defer data.Close()
	data.LoadIndex()
	partition := rig.Must(data.Own(b.Context(), 0))
	log := rig.Must(partition.Load(b.Context(), id)).Events
	state := rig.Must(projections.Fold(log))
	for i := range n {
		thread, copied := state.Thread(), slices.Clone(log)
		last = protocol.NewID()
		thread.ID = last
		for i := range copied {
			copied[i].Thread = last
		}
		partition.Append(events.Entry{Thread: last, Events: copied, State: &thread, WakeAt: state.WakeAt(), Results: []protocol.Thread{thread}}, nil)
		if i%2000 == 0 {
			rig.Check(b, partition.Flush(b.Context()))
		}
	}
	rig.Check(b, partition.Close(b.Context()))
	rig.Must(data.Directory(b.Context())) // the index has caught up, as that of a node would have
	return last
}
