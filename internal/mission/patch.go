package mission

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/actions"
	"github.com/skein/skein/protocol"
)

// findingsShown bounds the gate's findings in a report for a model or an approver.
const findingsShown = 10

type patch struct {
	File    string `json:"file"`
	Content string `json:"content"`
}

// candidate is a patch, applied.
type candidate struct {
	files map[string]string
	diff  string
	// parent is the active version, which it would replace.
	parent int
}

func base(call actions.Invocation) int { return Subject(call.Labels).Version }

func (m Missions) files(ctx context.Context, version int) (map[string]string, error) {
	state := m.Versions.State()
	if !state.Has(version) {
		return nil, fmt.Errorf("there is no version %d", version)
	}
	blob, err := m.Versions.Source(ctx, state.All[version].Source)
	if err != nil {
		return nil, err
	}
	return blob.Source()
}

func (m Missions) apply(ctx context.Context, call actions.Invocation, p patch) (candidate, error) {
	state := m.Versions.State()
	if !Patchable(state, call.Labels[labelOrchestrator], base(call)) {
		return candidate{}, fmt.Errorf("the orchestrator has moved on from version %d since this mission began, so a patch of it would undo later work", base(call))
	}
	files, err := m.files(ctx, base(call))
	if err != nil {
		return candidate{}, err
	}
	before := files[p.File]
	if before == p.Content {
		return candidate{}, errors.New("the patch changes nothing")
	}
	files[p.File] = p.Content
	rejected := state.Rejected(events.SourceBlob(files).Hash)
	for _, version := range state.All {
		if version.RolledBack && version.SourceThreadID != "" && strings.HasPrefix(version.Note, notePrefix(p.File)) {
			earlier, err := m.files(ctx, version.Version)
			if err != nil {
				return candidate{}, err
			}
			rejected = rejected || strings.Join(strings.Fields(earlier[p.File]), " ") == strings.Join(strings.Fields(p.Content), " ")
		}
	}
	if rejected {
		return candidate{}, errors.New("this very patch was deployed before, and rolled back; find another, or propose none")
	}
	return candidate{files: files, diff: udiff.Unified("a/"+p.File, "b/"+p.File, before, p.Content), parent: state.Lineage(call.Labels[labelOrchestrator]).Active.Version}, nil
}

func notePrefix(file string) string { return "Patches " + file + " " }

func (m Missions) check(ctx context.Context, call actions.Invocation, p patch) (candidate, protocol.GateReport, error) {
	c, err := m.apply(ctx, call, p)
	if err != nil {
		return c, protocol.GateReport{}, err
	}
	report, err := m.Versions.Check(ctx, protocol.Deploy{Name: call.Labels[labelOrchestrator], Files: c.files}, m.Gate)
	return c, report, err
}

func (m Missions) try(ctx context.Context, call actions.Invocation, p patch) (string, error) {
	_, report, err := m.check(ctx, call, p)
	return describe(report, call), err
}

// preview is what an admin decides on. A patch that the gate refuses goes back to the model instead.
func (m Missions) preview(ctx context.Context, call actions.Invocation, p patch) (string, error) {
	c, report, err := m.check(ctx, call, p)
	if err != nil {
		return "", err
	}
	if !report.Passed {
		return "", errors.New(describe(report, call))
	}
	return fmt.Sprintf("A patch of version %d, for the %s failure of %s.\n%s\n%s",
		base(call), call.Labels[labelReason], strings.Join(Threads(call.Labels), ", "), describe(report, call), c.diff), nil
}

func (m Missions) propose(ctx context.Context, call actions.Invocation, p patch) (string, error) {
	if done := m.Versions.State().ProposedBy(call.Thread); done != nil {
		return fmt.Sprintf("This mission's patch is version %d. A mission proposes only one.", done.Version), nil
	}
	c, err := m.apply(ctx, call, p)
	if err != nil {
		return "", err
	}
	request := protocol.Deploy{
		Name: call.Labels[labelOrchestrator], Files: c.files, Parent: &c.parent,
		Note: fmt.Sprintf("%sof version %d, for %s", notePrefix(p.File), base(call), call.Labels[labelReason]),
	}
	if m.Unattended && call.Labels[labelUnscored] == "" {
		request.Canary = canaryShare
	}
	deployed, err := m.Versions.Deploy(ctx, request, call.Thread, m.Gate)
	switch {
	case err != nil:
		return "", err
	case deployed.Version == nil:
		return "", errors.New(describe(deployed.Report, call))
	case request.Canary > 0:
		return fmt.Sprintf("Deployed as version %d, a canary with %d%% of new runs.", deployed.Version.Version, canaryShare), nil
	}
	return fmt.Sprintf("Deployed as version %d.", deployed.Version.Version), nil
}

// describe quotes only scenarios and the mission's own threads: the gate's findings hold other threads' text too.
func describe(report protocol.GateReport, call actions.Invocation) string {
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
	for _, finding := range report.Findings[:min(len(report.Findings), findingsShown)] {
		what := finding.Verb()
		switch {
		case finding.Thread == "":
			fmt.Fprintf(&text, "- scenario %s %s: %s\n", finding.Scenario, what, protocol.Cut(finding.Detail, eventBytes))
		case slices.Contains(Threads(call.Labels), finding.Thread):
			fmt.Fprintf(&text, "- thread %s %s at event %d: %s\n", finding.Thread, what, finding.Seq, protocol.Cut(finding.Detail, eventBytes))
		default:
			fmt.Fprintf(&text, "- another thread, %s, %s at event %d\n", finding.Thread, what, finding.Seq)
		}
	}
	return text.String()
}
