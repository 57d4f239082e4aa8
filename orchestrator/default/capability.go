package orchestrator

import (
	"strings"

	"github.com/skein/skein/host"
)

// loadSurface is the capability strategy: which actions the model is offered.
// To offer fewer, use Surface.Only.
func loadSurface(r *run) { r.surface = r.host.GetActions() }

// resolveNames returns a copy of calls in which a name that differs from just
// one action's in case or punctuation is that action's. It guesses no further,
// since the wrong action is worse than an error.
func resolveNames(surface host.Surface, calls []host.Call) []host.Call {
	actions := map[string][]string{}
	for _, name := range surface.Names() {
		key := looseName(name)
		actions[key] = append(actions[key], name)
	}
	var resolved []host.Call
	for _, call := range calls {
		if matches := actions[looseName(call.Name)]; len(matches) == 1 {
			call.Name = matches[0]
		}
		resolved = append(resolved, call)
	}
	return resolved
}

func looseName(name string) string {
	// Some models put the namespace of their own prompt format before the name.
	name = strings.TrimPrefix(strings.ToLower(name), "functions.")
	for _, mark := range []string{"_", "-", ".", " "} {
		name = strings.ReplaceAll(name, mark, "")
	}
	return name
}
