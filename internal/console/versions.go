package console

import (
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/service"
	"github.com/skein/skein/internal/text/display"
	"github.com/skein/skein/protocol"
)

// shownChanges is how much of the end of the versions' log a page holds.
const shownChanges = 50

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
	// Rollback is the version that a rollback would take out of service, or 0 if the visitor can make none.
	Rollback int
}

// change is an event of the versions' log.
type change struct {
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
	waiting, err := v.waiting(proposalsAmong)
	if err != nil {
		return err
	}
	page := versionsPage{
		frame: v.frame("versions", "Versions"), Plot: plotVersions(all.Versions), Versions: slices.Clone(all.Versions),
		Proposals: v.offer(slices.DeleteFunc(waiting, func(a protocol.Approval) bool { return !a.Admin })),
	}
	page.Slow, page.Name, page.Names = true, all.Versions[0].Orchestrator, all.Names
	slices.Reverse(page.Versions)
	if service.Rollback.Allows(v.caller.Role) {
		page.Rollback = rollbackTarget(all)
	}
	for _, data := range slices.Backward(all.Log[max(len(all.Log)-shownChanges, 0):]) {
		var e events.Event
		if err := protocol.Unmarshal(data, &e); err != nil {
			return err
		}
		page.Changes = append(page.Changes, changeOf(e))
	}
	return render(v, http.StatusOK, "versions", page)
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
	c := change{Time: e.Time, Text: e.Body.Type()}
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
	page.frame = v.frame("versions", fmt.Sprint("Version ", page.Version.Version))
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
