package orchestrator

import (
	"strings"

	"github.com/skein/skein/host"
)

// loadActions fetches the thread's actions, and returns those that the model is
// offered. To offer fewer, use Surface.Only.
func loadActions(r *run) host.Surface {
	r.surface = r.host.GetActions()
	if r.correcting {
		return host.Surface{} // with no tools, a local server can hold the reply to the schema
	}
	if r.surface.Len() > host.MaxOffered {
		return offerSome(r)
	}
	return r.surface
}

// resolveNames returns a copy of calls with resolveName applied to each.
func resolveNames(surface host.Surface, calls []host.Call) []host.Call {
	var resolved []host.Call
	for _, call := range calls {
		call.Name = resolveName(surface, call.Name)
		resolved = append(resolved, call)
	}
	return resolved
}

// resolveName corrects a name that differs from just one action's in case or
// punctuation. It guesses no further, since the wrong action is worse than an error.
func resolveName(surface host.Surface, name string) string {
	if surface.Has(name) {
		return name
	}
	var matches []string
	wanted := looseName(name)
	for _, action := range surface.Names() {
		if looseName(action) == wanted {
			matches = append(matches, action)
		}
	}
	if len(matches) == 1 {
		return matches[0]
	}
	return name
}

func looseName(name string) string {
	// Some models put the namespace of their own prompt format before the name.
	name = strings.TrimPrefix(strings.ToLower(name), "functions.")
	for _, mark := range []string{"_", "-", ".", " "} {
		name = strings.ReplaceAll(name, mark, "")
	}
	return name
}
