package host

import (
	"slices"
	"strings"
)

// Action describes something that a model may call.
type Action struct {
	Name        string `json:"name"`
	Description string `json:"description,omitzero"`
	// Parameters is a JSON Schema of an object.
	Parameters string `json:"parameters"`
	Effect     Effect `json:"effect"`
}

// Effect says what an action may do to the world, and so whether it may be repeated.
type Effect string

// The effects.
const (
	// EffectRead runs in parallel with other reads and is repeated after a crash.
	EffectRead Effect = "read"
	// EffectIdempotent runs alone and is repeated after a crash with the same key.
	EffectIdempotent Effect = "idempotent"
	// EffectWrite runs alone and is never repeated.
	EffectWrite Effect = "write"
)

// MaxOffered is the most actions that every provider takes in one request. A thread
// that has more also has the action SearchTools, whose argument is a query and whose
// output is a line "NAME: description" for each action that it finds.
const (
	MaxOffered  = 127
	SearchTools = "search_tools"
)

// Surface is an action list: the tool schemas offered to a model. It cannot be changed.
// It is logged once and then passed by name, so its size costs a turn nothing.
type Surface struct {
	id      string
	actions []Action // sorted by name; shared between runs, so never handed out
	narrow  bool
}

// NewSurface wraps actions, which are sorted by name. Orchestrators cannot name it.
func NewSurface(id string, actions []Action) Surface { return Surface{id: id, actions: actions} }

// ID names the surface that GetActions returned. It changes when the actions do.
func (s Surface) ID() string { return s.id }

// Len returns the number of actions.
func (s Surface) Len() int { return len(s.actions) }

// Has reports whether an action has exactly this name.
func (s Surface) Has(name string) bool {
	_, found := slices.BinarySearchFunc(s.actions, name, func(a Action, name string) int {
		return strings.Compare(a.Name, name)
	})
	return found
}

// List returns a copy of the actions, sorted by name.
func (s Surface) List() []Action { return slices.Clone(s.actions) }

// Names returns the actions' names, sorted.
func (s Surface) Names() []string {
	names := make([]string, len(s.actions))
	for i, action := range s.actions {
		names[i] = action.Name
	}
	return names
}

// Only returns the part of the surface that has one of these names.
func (s Surface) Only(names []string) Surface {
	wanted := slices.Sorted(slices.Values(names))
	kept := slices.DeleteFunc(s.List(), func(a Action) bool {
		_, found := slices.BinarySearch(wanted, a.Name)
		return !found
	})
	return Surface{id: s.id, actions: kept, narrow: s.narrow || len(kept) < len(s.actions)}
}

// Narrowed reports whether Only has left actions out.
func (s Surface) Narrowed() bool { return s.narrow }
