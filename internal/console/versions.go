package console

import (
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/mission"
	"github.com/skein/skein/internal/service"
	"github.com/skein/skein/internal/text/display"
	"github.com/skein/skein/projections"
	"github.com/skein/skein/protocol"
)

const (
	// shownChanges is how much of the end of the versions' log a page holds.
	shownChanges = 50
	// shownFailing is how many versions' failures the page explains. Each version's own page has its own.
	shownFailing  = 2
	shownMissions = 5
)

type versionsPage struct {
	frame
	// Name is the orchestrator that the page is about, and Names are those to choose from.
	Name  string
	Names []string
	// Versions and Changes are newest first.
	Versions  []protocol.Version
	Changes   []change
	Plot      plot
	Proposals []approval
	Failed    []failures
	Missions  []protocol.Thread
	// Rollback is the version that a rollback would take out of service, or 0 if the visitor can make none.
	Rollback int
}

// change is an event of the versions' log.
type change struct {
	Seq        int
	Time       time.Time
	Tone, Text string
	Failures   []events.RunRecord
	Scores     []protocol.Comparison
}

func (v *visit) versions() error {
	all, err := call(v.ctx, v.backend, service.Versions, protocol.VersionsRequest{Name: v.word("name")})
	if err != nil {
		return err
	}
	page := versionsPage{
		frame: v.frame("Versions", "Versions"), Name: all.Versions[0].Orchestrator, Names: all.Names, Plot: plotVersions(all.Versions), Versions: slices.Clone(all.Versions),
	}
	page.Slow = true
	slices.Reverse(page.Versions)
	if service.Rollback.Allows(v.caller.Role) {
		page.Rollback = rollbackTarget(all)
	}
	log, err := parseLog(all.Log[max(len(all.Log)-shownChanges, 0):])
	if err != nil {
		return err
	}
	for _, e := range slices.Backward(log) {
		page.Changes = append(page.Changes, changeOf(e))
	}
	for _, version := range page.Versions {
		if len(version.LastFailures) > 0 && len(page.Failed) < shownFailing {
			failed, err := v.failuresOf(version)
			if err != nil {
				return err
			}
			page.Failed = append(page.Failed, failed)
		}
	}
	if page.Missions, page.Proposals, err = v.missions(); err != nil {
		return err
	}
	return render(v, http.StatusOK, "versions", page)
}

// missions returns the latest missions, and the proposals that wait.
func (v *visit) missions() ([]protocol.Thread, []approval, error) {
	latest, err := call(v.ctx, v.backend, service.Threads, protocol.Filter{Agent: mission.Agent, Limit: shownMissions})
	if err != nil || len(latest.Threads) == 0 {
		return nil, nil, err
	}
	waiting, err := call(v.ctx, v.backend, service.Approvals, protocol.ApprovalFilter{Filter: protocol.Filter{Agent: mission.Agent, Limit: approvalsPerPage}, OldestFirst: true})
	if err != nil {
		return nil, nil, err
	}
	proposals, err := v.offer(waiting.Approvals)
	return latest.Threads, proposals, err
}

func parseLog(list []jsontext.Value) ([]events.Event, error) {
	log := make([]events.Event, len(list))
	for i, data := range list {
		if err := protocol.Unmarshal(data, &log[i]); err != nil {
			return nil, err
		}
	}
	return log, nil
}

// versionState returns where every orchestrator stands.
func (v *visit) versionState() (*projections.Versions, error) {
	all, err := call(v.ctx, v.backend, service.Versions, protocol.VersionsRequest{All: true})
	if err != nil {
		return nil, err
	}
	log, err := parseLog(all.Log)
	if err != nil {
		return nil, err
	}
	return projections.FoldVersions(log)
}

// rollbackTarget returns the canary if there is one, and otherwise the active version.
func rollbackTarget(all protocol.Versions) int {
	for _, version := range slices.Backward(all.Versions) {
		if version.Canary > 0 || version.Active {
			return version.Version
		}
	}
	return 0
}

func changeOf(e events.Event) change {
	c := change{Seq: e.Seq, Time: e.Time, Text: e.Body.Type()}
	switch body := e.Body.(type) {
	case *events.VersionDeployed:
		c.Text = fmt.Sprintf("Version %d was deployed", body.Version)
		if body.Canary > 0 {
			c.Text += fmt.Sprintf(" to %d%% of new runs", body.Canary)
		}
	case *events.VersionPromoted:
		c.Tone, c.Text = "good", fmt.Sprintf("Version %d was promoted", body.Version)
		c.Scores = body.Scores
	case *events.SelfImprovementRollback:
		c.Tone, c.Text, c.Failures = "bad", fmt.Sprintf("The supervisor rolled version %d back to %d", body.From, body.To), body.Failures
		c.Scores = body.Scores
	case *events.VersionRolledBack:
		c.Tone, c.Text = "wait", fmt.Sprintf("An admin rolled version %d back to %d", body.From, body.To)
	case *events.VersionsReset:
		c.Tone, c.Text = "wait", fmt.Sprintf("An admin reset from version %d to 0", body.From)
	}
	return c
}

// rollBack refuses a page that is out of date, or a second click, which would roll back another version too.
func (v *visit) rollBack() error {
	meant, err := number("version", v.word("version"))
	if err != nil {
		return err
	}
	name := v.word("name")
	if _, err := service.Rollback.Call(v.ctx, v.service, v.caller, protocol.Rollback{Name: name, Version: &meant}); err != nil {
		return err
	}
	if name != "" && name != protocol.MainOrchestrator {
		return v.redirect("/versions?name=" + name) // the service has checked it
	}
	return v.redirect("/versions")
}

type versionPage struct {
	frame
	protocol.Version
	// Against is the version that Diffs start from.
	Against int
	All     []protocol.Version
	Diffs   []display.FileDiff
	Files   map[string]string
	Failed  failures
}

func (v *visit) version() error {
	all, err := call(v.ctx, v.backend, service.Versions, protocol.VersionsRequest{Name: v.word("name"), All: true})
	if err != nil {
		return err
	}
	page := versionPage{All: all.Versions}
	if page.Version, page.Files, err = v.source(all, v.r.PathValue("version")); err != nil {
		return err
	}
	against := v.word("against")
	if parent := page.ParentVersion; against == "" && parent != nil {
		against = fmt.Sprint(*parent)
	}
	if against != "" {
		other, before, err := v.source(all, against)
		if err != nil {
			return err
		}
		page.Against, page.Diffs = other.Version, display.SourceDiff(before, page.Files)
	}
	if page.Failed, err = v.failuresOf(page.Version); err != nil {
		return err
	}
	page.frame = v.frame("Versions", fmt.Sprint("Version ", page.Version.Version))
	page.Slow = true
	return render(v, http.StatusOK, "version", page)
}

func (v *visit) source(all protocol.Versions, text string) (protocol.Version, map[string]string, error) {
	n, err := number("a version", text)
	if err != nil {
		return protocol.Version{}, nil, err
	}
	if n < 0 || n >= len(all.Versions) {
		return protocol.Version{}, nil, protocol.ErrNotFound.Errorf("there is no version %d", n)
	}
	blob, err := v.Blob(v.ctx, "", all.Versions[n].Source)
	if err != nil {
		return protocol.Version{}, nil, err
	}
	source, err := blob.Source()
	return all.Versions[n], source, err
}
