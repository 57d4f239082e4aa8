package orchestrator

import (
	"slices"
	"strings"

	"github.com/skein/skein/host"
)

// Providers limit the tools in one request. A thread with more has the action
// host.SearchTools, and the model is offered that, and what it has found or used.

const mostFound = host.MaxOffered / 2

// offerSome returns the actions to offer when they cannot all be.
func offerSome(r *run) host.Surface {
	noteFound(r)
	if r.alwaysFor != r.surface.ID() {
		r.always, r.alwaysFor = alwaysOffered(r.surface), r.surface.ID()
	}
	return r.surface.Only(append(slices.Clone(r.always), r.found...))
}

// alwaysOffered returns skein's and the node's own actions, or only the search if they are too many.
func alwaysOffered(surface host.Surface) []string {
	var own []string
	for _, name := range surface.Names() {
		if strings.Contains(name, "__") { // an MCP server's action
			continue
		}
		if len(own) == host.MaxOffered-mostFound {
			return []string{host.SearchTools}
		}
		own = append(own, name)
	}
	return own
}

// noteFound reads the messages that are new since the last request for the names
// of tools. It starts with the history, so a follow-up keeps what was found.
func noteFound(r *run) {
	searches := map[string]bool{} // by call id
	for _, message := range r.messages[min(r.scanned, len(r.messages)):] {
		for _, call := range message.Calls {
			name := resolveName(r.surface, call.Name)
			searches[call.ID] = name == host.SearchTools
			keepOffering(r, name)
		}
		if message.Role == host.RoleTool && searches[message.CallID] {
			for _, line := range strings.Split(message.Text, "\n") {
				name, _, _ := strings.Cut(line, ":")
				keepOffering(r, name)
			}
		}
	}
	r.scanned = len(r.messages)
}

// keepOffering makes a tool the most recently used, and drops the least if there are too many.
func keepOffering(r *run, name string) {
	if !r.surface.Has(name) {
		return
	}
	if i := slices.Index(r.found, name); i >= 0 {
		r.found = slices.Delete(r.found, i, i+1)
	}
	r.found = append(r.found, name)
	r.found = r.found[max(len(r.found)-mostFound, 0):]
}
