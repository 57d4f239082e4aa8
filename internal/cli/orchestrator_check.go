package cli

import (
	"context"
	"fmt"

	"github.com/skein/skein/client"
	"github.com/skein/skein/orchestrator"
)

type checkCmd struct {
	Path string `arg:"" predictor:"file" help:"A Go file, or a folder of them and of notes."`
}

func (c *checkCmd) Run(ctx context.Context, a *app, o *orchestratorCmd) error {
	files, err := readSource(c.Path)
	if err != nil {
		return err
	}
	s, err := a.connect(ctx)
	if err != nil {
		return err
	}
	report, err := s.Check(ctx, client.Deploy{Name: o.Name, Files: files})
	if err != nil {
		return err
	}
	if a.JSON {
		printJSON(a.out, report)
	} else {
		printGate(a.out, report)
	}
	if !report.Passed {
		return statusFailed
	}
	return nil
}

func readSource(path string) (map[string]string, error) {
	return asUsage(orchestrator.ReadSource(path))
}

func printGate(s *screen, report client.GateReport) {
	for _, finding := range report.Findings {
		kind, where := yellow.of(finding.Verb()), dotted(suffix("scenario ", finding.Scenario), suffix("thread ", finding.Thread))
		if finding.Refuses() {
			kind = red.of(finding.Verb())
		}
		if finding.Seq > 0 {
			where += fmt.Sprintf(" at event %d", finding.Seq)
		}
		s.line(kind, plain.of(suffix(": ", where)))
		s.diff("  │ ", finding.Detail)
	}
	for _, warning := range report.Warnings {
		s.line(yellow.of("warning"), plain.of(": "+warning))
	}
	verdict := green.of("passed")
	if !report.Passed {
		verdict = red.of("refused")
	}
	s.line(verdict, plain.of(fmt.Sprintf(": %s; of %s, %d same, %d differ, %d crash", count(report.Scenarios, "scenario"),
		count(report.Same+report.Differ+report.Crash, "recorded run"), report.Same, report.Differ, report.Crash)))
	if report.Untried > 0 {
		s.line(yellow.of(fmt.Sprintf("not tried: %s, left out after a runaway or for lack of time", count(report.Untried, "recorded run"))))
	}
}
