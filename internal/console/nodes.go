package console

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/skein/skein/internal/service"
	"github.com/skein/skein/internal/text/display"
	"github.com/skein/skein/internal/text/narration"
	"github.com/skein/skein/protocol"
)

type nodesPage struct {
	frame
	protocol.Status
	// Findings are in order of importance.
	Findings []finding
	// Links are for the roles below the visitor's. They stop working when the visitor signs out.
	Links map[protocol.Role]string
}

type finding struct {
	Tone narration.Tone
	Text string
}

func (v *visit) nodes() error {
	// During an election the status is partial, and that is when it is needed most. So this does not try again.
	status, err := service.Status.Call(v.ctx, v.service, v.caller, service.Nothing{})
	if err != nil && (len(status.Nodes) == 0 || v.ctx.Err() != nil) {
		return err
	}
	page := nodesPage{frame: v.frame("Nodes", "Nodes"), Status: status, Findings: assess(status, err == nil), Links: map[protocol.Role]string{}}
	if err == nil {
		if err := v.checkHealth(); err != nil {
			page.Findings = slices.Insert(page.Findings, 0, finding{narration.Bad, "This node cannot store, or is behind: " + err.Error()})
		}
	}
	for _, role := range Roles()[:slices.Index(Roles(), v.caller.Role)] {
		if v.session.KeyID == "" { // a link would outlive the key's revocation
			page.Links[role] = v.keys[role].link(v.Address, LinkTime, v.sessionID)
		}
	}
	return render(v, http.StatusOK, "nodes", page)
}

// assess says what a status means. Complete is false if the streams could not be described.
func assess(status protocol.Status, complete bool) (findings []finding) {
	add := func(tone narration.Tone, format string, args ...any) {
		findings = append(findings, finding{tone, fmt.Sprintf(format, args...)})
	}
	if len(status.Missing) > 0 {
		add(narration.Bad, "Down or cut off: %s.", strings.Join(status.Missing, ", "))
	}
	// spare is how many current replicas every stream has beyond a majority.
	spare, replicated := len(status.Nodes), false
	var behind []string
	for _, stream := range status.Streams {
		if stream.Replicas > 1 {
			spare, replicated = min(spare, len(stream.Current)-stream.Replicas/2-1), true
			behind = append(behind, stream.Behind...)
		}
	}
	switch {
	case !complete && len(status.Missing) > 0 && len(status.Nodes) > len(status.Missing):
		add(narration.Waiting, "A majority of the nodes is up, and a stream is electing a leader. Work that needs it waits up to 9 seconds.")
	case !complete || spare < 0:
		add(narration.Bad, "A stream has no leader, or no current majority. Work that needs it waits.")
	case !replicated:
		add("", "The data has one copy, so work stops while its server is down.")
	case spare == 0:
		add(narration.Bad, "One more loss stops the cluster.")
	default:
		add(narration.Good, "The cluster can lose %s and carry on.", display.Count(spare, "node"))
	}
	slices.Sort(behind)
	if behind = slices.DeleteFunc(slices.Compact(behind), func(name string) bool { return slices.Contains(status.Missing, name) }); len(behind) > 0 {
		add(narration.Waiting, "Replicas are behind on %s.", strings.Join(behind, ", "))
	}
	if len(status.ConfigDiffers) > 0 {
		add(narration.Waiting, "The nodes' configurations differ in %s. Give them the same file, and run `skein reload`.", strings.Join(status.ConfigDiffers, ", "))
	}
	return findings
}
