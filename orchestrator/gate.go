package orchestrator

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/replay"
	"github.com/skein/skein/internal/sandbox"
	"github.com/skein/skein/protocol"
)

const (
	mostFindings = 20
	findingBytes = 4000
)

// Records is what the gate reads of a node.
type Records interface {
	replay.Archive
	// RecentRuns returns up to n of the runs that have ended, the newest last.
	RecentRuns(ctx context.Context, n int) ([]events.RunRecord, error)
}

// Try is the gate. It takes one candidate at a time and one run at a time, in
// workers of its own, so whatever the source does it takes one core from live runs.
func (v *Versions) Try(ctx context.Context, source events.Blob, records Records) (protocol.GateReport, error) {
	select {
	case v.gating <- struct{}{}:
		defer func() { <-v.gating }()
		return try(ctx, source, records)
	case <-ctx.Done():
		return protocol.GateReport{}, context.Cause(ctx)
	}
}

// attempt is one candidate's way through the gate.
type attempt struct {
	source events.Blob
	pool   *sandbox.Pool
	report protocol.GateReport
	// halted says that the candidate has run away. Each further run might take seconds to say the same.
	halted bool
}

func try(ctx context.Context, source events.Blob, records Records) (protocol.GateReport, error) {
	a := &attempt{source: source, pool: sandbox.NewPool(sandbox.Options{}), report: protocol.GateReport{Passed: true}}
	defer a.pool.Close()
	switch err := a.pool.Warm(ctx, source); {
	case err == nil:
	case ctx.Err() != nil || errors.Is(err, sandbox.ErrUnavailable):
		return protocol.GateReport{}, err
	default:
		a.halted = true
		a.find(protocol.GateFinding{Scenario: "loading", Crash: true, Detail: err.Error()})
	}
	if err := a.rehearse(ctx); err != nil {
		return protocol.GateReport{}, err
	}
	if err := a.replay(ctx, records); err != nil {
		return protocol.GateReport{}, err
	}
	return a.report, nil
}

// find keeps a finding unless there is one like it: a changed prompt differs in every run.
func (a *attempt) find(finding protocol.GateFinding) {
	a.report.Passed = a.report.Passed && !finding.Crash
	if cut := protocol.Cut(finding.Detail, findingBytes); cut != finding.Detail {
		finding.Detail = cut + "\n[cut; `skein replay THREAD --orchestrator PATH` shows a recorded run's whole difference]"
	}
	findings := a.report.Findings
	if slices.ContainsFunc(findings, func(f protocol.GateFinding) bool { return gist(f) == gist(finding) }) {
		return
	}
	at := len(findings)
	if firstDifference := slices.IndexFunc(findings, func(f protocol.GateFinding) bool { return !f.Crash }); finding.Crash && firstDifference >= 0 {
		at = firstDifference
	}
	findings = slices.Insert(findings, at, finding)
	a.report.Findings = findings[:min(len(findings), mostFindings)]
}

// gist leaves out the lines of a diff that only show where it is.
func gist(finding protocol.GateFinding) string {
	if finding.Crash {
		return finding.Detail
	}
	var changed strings.Builder
	for line := range strings.Lines(finding.Detail) {
		if line[0] == '+' || line[0] == '-' {
			changed.WriteString(line)
		}
	}
	return changed.String()
}
