package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/skein/skein/client"
	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/events"
	"github.com/skein/skein/orchestrator"
)

// variant is the default loop as source that no worker has compiled yet.
func variant(n int) map[string]string {
	files := rig.Must(orchestrator.Builtin().Source())
	files["loop.go"] += fmt.Sprintln("\n// Variant", n)
	return files
}

// BenchmarkGate checks a candidate against 200 recorded runs of agent-10.
func BenchmarkGate(b *testing.B) {
	workload := Agent10()
	r := start(b, workload.Config(b.TempDir()), workload.Tool())
	rig.Check(b, inParallel(200, 16, func(int) error { return r.runAgent10(b.Context()) }))
	admin := r.admin(b)
	for n := 0; b.Loop(); n++ {
		if report := rig.Must(admin.Check(b.Context(), client.Deploy{Files: variant(n)})); report.Same != 200 {
			b.Fatalf("%+v", report)
		}
	}
}

// BenchmarkDeploy times a deploy without the gate's runs, and then the first whole run on that version.
func BenchmarkDeploy(b *testing.B) {
	workload := &Workload{ReplyBytes: 400}
	r := start(b, workload.Config(b.TempDir()))
	admin := r.admin(b)
	var deploys, runs []time.Duration
	for n := 1; b.Loop(); n++ {
		deploys = append(deploys, timed(func() { rig.Must(admin.Deploy(b.Context(), client.Deploy{Files: variant(n), Force: true})) }))
		runs = append(runs, timed(func() {
			if thread := rig.Must(r.Client.Run(b.Context(), client.Goal{Text: "question"})); thread.Version != n {
				b.Fatal("the run was on version", thread.Version)
			}
		}))
	}
	reportMedian(b, deploys, "deploy-ms")
	reportMedian(b, runs, "first-run-ms")
}

// BenchmarkRollback gives the time from a version's third failure to its rollback, by their events.
func BenchmarkRollback(b *testing.B) {
	const source = `package orchestrator
import "github.com/skein/skein/host"
func Run(h *host.Host, in host.Input) host.Outcome { return host.Failed("no") }`
	r := start(b, Agent10().Config(b.TempDir()))
	admin := r.admin(b)
	var times []time.Duration
	for b.Loop() {
		rig.Must(admin.Deploy(b.Context(), client.Deploy{Files: map[string]string{"loop.go": source}, Force: true}))
		for range 3 {
			rig.Must(r.Client.Run(b.Context(), client.Goal{Text: "question"}))
		}
		time.Sleep(time.Second) // asking for the versions would have the runs flushed sooner
		versions := rig.Must(admin.Versions(b.Context()))
		var last client.Event
		rig.Check(b, last.UnmarshalJSON(versions.Log[len(versions.Log)-1]))
		rollback, ok := last.Body.(*events.SelfImprovementRollback)
		rig.Check(b, rig.Unless(ok, "the last event is %s", last.Body.Type()))
		times = append(times, last.Time.Sub(rollback.Failures[2].Time))
	}
	reportMedian(b, times, "p50-ms")
}
