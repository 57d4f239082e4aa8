package mission

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/skein/skein/internal/actions"
	"github.com/skein/skein/orchestrator"
	"github.com/skein/skein/projections"
	"github.com/skein/skein/protocol"
)

const (
	// findingsShown bounds the gate's findings in a report for a model or an approver.
	findingsShown = 10
	// canaryShare is the percentage of new runs that an unattended patch gets.
	canaryShare = 10
	// mostHeldOutRefusals keeps a mission from fitting its patch to the held-out cases by trial and error.
	mostHeldOutRefusals = 3

	heldOutRefusal = "It worsens the held-out threads"
)

// trial is a candidate and what is known of it so far.
type trial struct {
	candidate
	history history
	// parent is the active version, which it would replace.
	parent  int
	gate    protocol.GateReport
	targets []protocol.CaseResult
	// scorable says that a new answer to some target can be scored. Otherwise nothing can be proven.
	scorable bool
	heldOut  comparison
}

// prepare applies a patch, and refuses one that could not be deployed.
func (m Missions) prepare(ctx context.Context, call actions.Invocation, p patch) (t trial, err error) {
	state := m.Versions.State()
	if !Patchable(state, call.Labels[labelOrchestrator], base(call.Labels)) {
		return t, fmt.Errorf("the orchestrator has moved on from version %d since this mission began, so a patch of it would undo later work", base(call.Labels))
	}
	t.parent = state.Lineage(call.Labels[labelOrchestrator]).Active.Version
	if t.history, err = m.history(ctx, call.Thread); err != nil {
		return t, err
	}
	if t.candidate, err = p.apply(t.history.base, t.history.attempts); err != nil {
		return t, err
	}
	rolledBack, err := m.wasRolledBack(ctx, state, t.candidate)
	if rolledBack {
		err = errors.New("this very patch was deployed before, and rolled back; find another, or propose none")
	}
	return t, err
}

// tryTargets puts a patch through the gate and, if it passes, evaluates it on the mission's own threads.
func (m Missions) tryTargets(ctx context.Context, call actions.Invocation, p patch) (trial, error) {
	t, err := m.prepare(ctx, call, p)
	if err != nil {
		return t, err
	}
	name := call.Labels[labelOrchestrator]
	if t.gate, err = m.Versions.Check(ctx, protocol.Deploy{Name: name, Files: t.files}, m.Gate); err != nil || !t.gate.Passed {
		return t, err
	}
	for _, id := range Threads(call.Labels) {
		log, err := m.Log(ctx, id)
		if err != nil {
			return t, err
		}
		thread, err := projections.ThreadOf(log)
		if err != nil {
			return t, err
		}
		t.scorable = t.scorable || canScore(thread, m.Agents(name))
	}
	t.targets, err = m.evaluate(ctx, t, protocol.Evaluate{Threads: Threads(call.Labels), All: true})
	return t, err
}

// verdict is one line, which quotes no thread. Later missions are shown it.
func (t trial) verdict() (text string, acceptable bool) {
	targets := compare(t.targets)
	switch {
	case !t.gate.Passed:
		return fmt.Sprintf("Candidate %s is refused by the gate.", t.id), false
	case !t.scorable:
		return fmt.Sprintf("Candidate %s is not proven: its answers cannot be scored, since the agent has no scorer and no score gave an expected answer.", t.id), true
	case targets.improved():
		return fmt.Sprintf("Candidate %s improves the target threads: %s.", t.id, targets), true
	}
	return fmt.Sprintf("Candidate %s does not improve the target threads: %s.", t.id, targets), false
}

func (t trial) details() string {
	return describeCases(t.targets) + describeGate(t.gate, Threads(t.history.labels))
}

func (m Missions) try(ctx context.Context, call actions.Invocation, p patch) (string, error) {
	t, err := m.tryTargets(ctx, call, p)
	if err != nil {
		return "", err
	}
	verdict, _ := t.verdict()
	return verdict + "\n" + t.details(), nil
}

// prove returns an error, for the model to read, unless a patch may be proposed.
func (m Missions) prove(ctx context.Context, call actions.Invocation, p patch) (trial, error) {
	t, err := m.tryTargets(ctx, call, p)
	if err != nil {
		return t, err
	}
	if verdict, acceptable := t.verdict(); !acceptable {
		return t, errors.New(verdict + "\n" + t.details())
	}
	refusals := 0
	for _, a := range t.history.attempts {
		if strings.Contains(a.result, heldOutRefusal) {
			refusals++
		}
	}
	if refusals >= mostHeldOutRefusals {
		return t, fmt.Errorf("%d proposals have worsened the held-out threads, so this mission may make no more; say what you have found", refusals)
	}
	threads, err := m.heldOut(ctx, t.history, t.candidate)
	if err != nil || len(threads) == 0 {
		return t, err
	}
	cases, err := m.evaluate(ctx, t, protocol.Evaluate{Threads: threads, Unbiased: true})
	switch t.heldOut = compare(cases); {
	case err != nil:
		return t, err
	case t.heldOut.cases == 0:
		return t, errors.New("the held-out threads could not be scored, so nothing can be proposed; the scorer may be down")
	case t.heldOut.worsened():
		return t, fmt.Errorf("candidate %s is refused. %s: %s", t.id, heldOutRefusal, t.heldOut)
	}
	return t, nil
}

func (t trial) evidence() string {
	verdict, _ := t.verdict()
	return fmt.Sprintf("%s On held-out threads, which the mission could not read: %s.", verdict, t.heldOut)
}

// preview is what an admin decides on. A patch that fails a check goes back to the model instead.
func (m Missions) preview(ctx context.Context, call actions.Invocation, p patch) (string, error) {
	t, err := m.prove(ctx, call, p)
	if err != nil {
		return "", err
	}
	rollout := ""
	if p.Canary > 0 {
		rollout = fmt.Sprintf(" It starts as a canary with %d%% of new runs.", p.Canary)
	}
	return fmt.Sprintf("A patch of version %d, for the %s of %s.%s\n%s\n%s\n%s",
		base(call.Labels), call.Labels[labelReason], strings.Join(Threads(call.Labels), ", "), rollout, t.evidence(), t.details(), t.diff), nil
}

func (m Missions) propose(ctx context.Context, call actions.Invocation, p patch) (string, error) {
	if done := m.Versions.State().ProposedBy(call.Thread); done != nil {
		return fmt.Sprintf("This mission's patch is version %d. A mission proposes only one.", done.Version), nil
	}
	// An admin who approved has seen the evidence in the preview.
	unattended, check := call.Approved == nil, m.prepare
	if unattended {
		check, p.Canary = m.prove, canaryShare
	}
	t, err := check(ctx, call, p)
	if err != nil {
		return "", err
	}
	if unattended && !t.scorable {
		return "", errors.New("the agent no longer has a scorer, and without one no patch is deployed unattended")
	}
	name, evidence := call.Labels[labelOrchestrator], ""
	if unattended {
		evidence = " " + t.evidence()
	}
	note := fmt.Sprintf("Patches %s of version %d, for %s.%s", strings.Join(t.changed, ", "), base(call.Labels), call.Labels[labelReason], evidence)
	deployed, err := m.Versions.Deploy(ctx, protocol.Deploy{
		Name: name, Files: t.files, Parent: &t.parent, Canary: p.Canary, Note: protocol.Cut(note, protocol.MaxLabelBytes),
	}, orchestrator.Author{Mission: call.Thread}, m.Gate)
	switch {
	case err != nil:
		return "", err
	case deployed.Version == nil:
		return "", errors.New(describeGate(deployed.Report, Threads(call.Labels)))
	case p.Canary > 0:
		return fmt.Sprintf("Deployed as version %d, a canary with %d%% of new runs.%s", deployed.Version.Version, p.Canary, evidence), nil
	}
	return fmt.Sprintf("Deployed as version %d.", deployed.Version.Version), nil
}

// describeGate quotes only scenarios and the mission's own threads: the gate's findings hold other threads' text too.
func describeGate(report protocol.GateReport, own []string) string {
	verdict := "passes"
	if !report.Passed {
		verdict = "refuses"
	}
	var text strings.Builder
	fmt.Fprintf(&text, "The gate %s it: %d scenarios run; of the recorded runs, %d are the same, %d differ and %d crash.\n",
		verdict, report.Scenarios, report.Same, report.Differ, report.Crash)
	if report.Untried > 0 {
		fmt.Fprintf(&text, "%d more were not tried.\n", report.Untried)
	}
	for _, warning := range report.Warnings {
		fmt.Fprintf(&text, "- %s\n", warning)
	}
	for _, finding := range report.Findings[:min(len(report.Findings), findingsShown)] {
		switch what := finding.Verb(); {
		case !finding.Refuses(): // the evaluation says more about a difference
		case finding.Thread == "":
			fmt.Fprintf(&text, "- scenario %s %s: %s\n", finding.Scenario, what, protocol.Cut(finding.Detail, eventBytes))
		case slices.Contains(own, finding.Thread):
			fmt.Fprintf(&text, "- thread %s %s at event %d: %s\n", finding.Thread, what, finding.Seq, protocol.Cut(finding.Detail, eventBytes))
		default:
			fmt.Fprintf(&text, "- another thread, %s, %s at event %d\n", finding.Thread, what, finding.Seq)
		}
	}
	return text.String()
}
