package bench

import (
	"testing"

	"github.com/skein/skein/client"
	"github.com/skein/skein/e2e/rig"
)

// BenchmarkEvaluation runs both sides of 1,000 stored runs of agent-10, and scores them. The candidate's
// note changes every request, so none of its replies can be reused. Use -benchtime 1x.
func BenchmarkEvaluation(b *testing.B) {
	const cases = 1000
	workload := Agent10()
	r := start(b, workload.Config(b.TempDir()), workload.Tool())
	rig.Check(b, inParallel(cases, 32, func(int) error {
		thread, err := r.Client.Run(b.Context(), client.Goal{Text: "question"})
		if err == nil {
			_, err = r.Client.Score(b.Context(), client.Score{ID: thread.ID, Value: new(1.0), Expect: "done:6400"})
		}
		return err
	}))
	admin, before := r.admin(b), cpuSeconds("self")
	for b.Loop() {
		request := client.Evaluate{Files: map[string]string{"notes/default.md": "Be brief."}}
		if report := rig.Must(admin.Evaluate(b.Context(), request, nil)); report.Same != cases || report.Candidate.Score != 1 {
			b.Fatalf("%+v", report.Results[0])
		}
	}
	b.ReportMetric(cpuSeconds("self")-before, "cpu-s")
}
