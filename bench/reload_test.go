package bench

import (
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/skein/skein"
	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/host"
)

// BenchmarkReload changes an agent and a rule, after each 50 runs of one tool call
// that start at 200 a second. It fails if any run does.
func BenchmarkReload(b *testing.B) {
	workload, data := &Workload{Turns: 1, ReplyBytes: 400, ResultBytes: 200}, b.TempDir()
	var loads atomic.Int64
	load := func() (skein.Config, error) {
		config, n := workload.Config(data), loads.Add(1)
		config.Agents = map[string]skein.Agent{"default": {Instructions: fmt.Sprint("Revision ", n)}}
		config.Actions = map[string]skein.ActionRule{fmt.Sprint("unused_", n): {Effect: host.EffectRead}}
		return config, nil
	}
	node := rig.Must(skein.Start(b.Context(), rig.Must(load()),
		skein.WithActions(workload.Tool()), skein.WithReload(load), skein.WithLogger(slog.New(slog.DiscardHandler))))
	r := Rig{Node: node, Client: rig.Must(node.Client(b.Context()))}
	defer func() { rig.Check(b, r.Stop(b.Context())) }()
	rig.Must(r.Run(b.Context(), ""))

	var runs errgroup.Group
	var times []time.Duration
	due := time.Now() // runs that are late start at once, so the rate holds on a busy machine
	for b.Loop() {
		for range 50 {
			due = due.Add(time.Second / 200)
			time.Sleep(time.Until(due))
			runs.Go(func() error { _, err := r.Run(b.Context(), ""); return err })
		}
		times = append(times, timed(func() { rig.Must(r.Client.Reload(b.Context())) }))
	}
	rig.Check(b, runs.Wait())
	b.ReportMetric(float64(50*len(times))/b.Elapsed().Seconds(), "runs/s")
	b.ReportMetric(slices.Max(times).Seconds()*1000, "slowest-reload-ms")
	reportMedian(b, times, "reload-ms")
}
