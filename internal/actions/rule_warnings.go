package actions

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/skein/skein/internal/actions/condition"
)

// typoEdits is how far a rule's name may be from an action's, and be taken for a misspelling of it.
const typoEdits = 2

func isGlob(pattern string) bool { return strings.ContainsAny(pattern, `*?[\`) }

// checkArguments returns a warning if a rule's expression reads an argument that the action's schema does not list.
// A glob's expression may be meant for only some of its actions, and a schema that lists nothing says nothing.
func (e *entry) checkArguments(pattern string, expression *condition.Expression) string {
	if expression == nil || isGlob(pattern) {
		return ""
	}
	known := as[members](as[members](jsontext.Value(e.Parameters))["properties"])
	unknown := slices.DeleteFunc(expression.Arguments(), func(name string) bool { return known[name] != nil })
	if len(known) == 0 || len(unknown) == 0 {
		return ""
	}
	return fmt.Sprintf("actions.%s: allow_if allows no call, because the action has no argument %q; use one of %.500q",
		pattern, unknown[0], strings.Join(slices.Sorted(maps.Keys(known)), ", "))
}

func (c *Catalog) logWarnings(e *entry) {
	for _, warning := range e.warnings {
		c.config.Logger.Warn(warning)
	}
}

// RuleWarnings names the rules that seem to misspell an action or one of its arguments. Call Prepare first.
func (c *Catalog) RuleWarnings() (warnings []string) {
	var names []string
	for _, e := range c.current().entries {
		warnings, names = append(warnings, e.warnings...), append(names, e.Name, e.ownName)
	}
	slices.Sort(names)
	for pattern := range c.config.Rules {
		if isGlob(pattern) || slices.Contains(names, pattern) || len(names) == 0 {
			continue
		}
		edits := func(name string) int {
			return levenshtein.ComputeDistance(strings.ToLower(pattern), strings.ToLower(name))
		}
		if near := slices.MinFunc(names, func(a, b string) int { return edits(a) - edits(b) }); edits(near) <= typoEdits {
			warnings = append(warnings, fmt.Sprintf("actions.%s: there is no such action; did you mean %q?", pattern, near))
		}
	}
	slices.Sort(warnings)
	return warnings
}
