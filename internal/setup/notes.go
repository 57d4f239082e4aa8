package setup

import (
	"fmt"
	"maps"
	"slices"

	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/notes"
)

// UnusedParts warns of the parts of a candidate version that no agent would use. The usual cause is a misspelt name.
func (l *Live) UnusedParts(name string, source events.Blob) (warnings []string, err error) {
	noted, err := notes.Of(source)
	agents := l.AgentsOf(name)
	if len(agents) == 0 {
		return []string{fmt.Sprintf("no agent runs on %s; give one the key orchestrator = %[1]q", name)}, err
	}
	for _, agent := range slices.Sorted(maps.Keys(noted.Agents)) {
		if !slices.Contains(agents, agent) {
			warnings = append(warnings, fmt.Sprintf("notes/%s.md is for none of the agents that run on %s, which are %q", agent, name, agents))
		}
	}
	offered := l.Catalog().View(events.Grant{}).Offer().Surface
	for _, action := range slices.Sorted(maps.Keys(noted.Tools)) {
		if !offered.Has(action) {
			warnings = append(warnings, fmt.Sprintf("notes/tools/%s.md is for no action that this node has now", action))
		}
	}
	return warnings, err
}
