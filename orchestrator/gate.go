package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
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

// Try is the gate: it refuses source that crashes, fails a goal which the orchestrator's active version
// completes, or spoils an answer that was scored as right. It takes one candidate and one run at a time,
// in workers of its own, so whatever the source does it takes only one core from live runs.
func (v *Versions) Try(ctx context.Context, name string, source events.Blob, records Records) (protocol.GateReport, error) {
	parent, err := v.activeSource(ctx, name)
	if err != nil {
		return protocol.GateReport{}, err
	}
	select {
	case v.gating <- struct{}{}:
		defer func() { <-v.gating }()
		return try(ctx, source, parent, recordsOf{records, v, name})
	case <-ctx.Done():
		return protocol.GateReport{}, context.Cause(ctx)
	}
}

// attempt is the gate's check of one candidate.
type attempt struct {
	source events.Blob
	parent events.Blob // the active version, which it would replace
	pool   *sandbox.Pool
	report protocol.GateReport
	// halted says that the candidate has hit a limit of the sandbox. Each further run might take seconds to show the same.
	halted bool
}

func try(ctx context.Context, source, parent events.Blob, records Records) (protocol.GateReport, error) {
	a := &attempt{source: source, parent: parent, pool: sandbox.NewPool(sandbox.Options{}), report: protocol.GateReport{Passed: true}}
	defer a.pool.Close()
	switch err := a.pool.Warm(ctx, source); {
	case err == nil:
	case ctx.Err() != nil || errors.Is(err, sandbox.ErrUnavailable):
		return protocol.GateReport{}, err
	default:
		a.halted = true
		a.find(protocol.GateFinding{Scenario: "loading", Crash: true, Detail: err.Error()})
	}
	if err := a.playScenarios(ctx); err != nil {
		return protocol.GateReport{}, err
	}
	if err := a.replay(ctx, records); err != nil {
		return protocol.GateReport{}, err
	}
	return a.report, nil
}

// find keeps a finding unless there is one like it, since a changed prompt differs in every run.
func (a *attempt) find(finding protocol.GateFinding) {
	a.report.Passed = a.report.Passed && !finding.Refuses()
	if cut := protocol.Cut(finding.Detail, findingBytes); cut != finding.Detail {
		finding.Detail = cut + "\n[cut; `skein replay THREAD --orchestrator PATH` shows a recorded run's whole difference]"
	}
	findings := a.report.Findings
	if slices.ContainsFunc(findings, func(f protocol.GateFinding) bool { return essence(f) == essence(finding) }) {
		return
	}
	at := len(findings)
	if firstDifference := slices.IndexFunc(findings, func(f protocol.GateFinding) bool { return !f.Refuses() }); finding.Refuses() && firstDifference >= 0 {
		at = firstDifference
	}
	findings = slices.Insert(findings, at, finding)
	a.report.Findings = findings[:min(len(findings), mostFindings)]
}

// essence is what alike findings share: it leaves out the context lines of a diff.
func essence(finding protocol.GateFinding) string {
	if finding.Refuses() {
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

// regression words a failure of the candidate where its parent completes.
func regression(status host.Status, reason host.Reason, detail string) string {
	return fmt.Sprintf("The active version completes this goal, but the candidate does not (%s). %s", cmp.Or(string(reason), string(status)), detail)
}
