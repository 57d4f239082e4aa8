package actions

import (
	"cmp"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/actions/condition"
	"github.com/skein/skein/internal/kernel/policy"
)

// conditionalRule is a rule whose permission depends on the call. If it has both conditions, both must hold.
type conditionalRule struct {
	expression *condition.Expression
	commands   condition.Commands
	otherwise  events.Permission
	// misspelt is set if the expression reads an argument that the action does not have. It then allows nothing,
	// since a test such as (typo ?? 0) < 10 would hold for every call.
	misspelt bool
}

// conditional returns nil for a rule that has no condition.
func (r Rule) conditional() (*conditionalRule, error) {
	if r.AllowIf == "" && len(r.AllowCommands) == 0 {
		return nil, nil
	}
	commands, err := condition.ParseCommands(r.AllowCommands)
	if err != nil {
		return nil, fmt.Errorf("allow_commands: %w", err)
	}
	rule := &conditionalRule{commands: commands, otherwise: r.Permission}
	if r.AllowIf != "" {
		if rule.expression, err = condition.Compile(r.AllowIf); err != nil {
			return nil, fmt.Errorf("allow_if: %w", err)
		}
	}
	return rule, nil
}

// permission is "" if the action's default applies.
func (r *conditionalRule) permission(arguments string, labels map[string]string) events.Permission {
	if r.commands != nil && !r.commands.Allow(arguments) {
		return r.otherwise
	}
	if r.expression != nil {
		switch holds, err := r.expression.Holds(arguments, labels); {
		case err != nil:
			return events.Ask
		case !holds:
			return r.otherwise
		case r.misspelt:
			return events.Ask
		}
	}
	return events.Allow
}

// addRule applies a rule that matches the entry, and that has passed Validate.
func (e *entry) addRule(pattern string, rule Rule) {
	if conditional, _ := rule.conditional(); conditional != nil && e.Private == "" {
		if warning := e.checkArguments(pattern, conditional.expression); warning != "" {
			e.warnings, conditional.misspelt = append(e.warnings, warning), true
		}
		e.conditions, rule.Permission = append(e.conditions, conditional), ""
	}
	e.rules = e.rules.And(policy.Terms{
		Permission: rule.Permission, Effect: rule.Effect, Timeout: time.Duration(rule.Timeout), ApprovalTimeout: time.Duration(rule.ApprovalTimeout),
		ResultTimeout: time.Duration(rule.ResultTimeout),
	})
}

func (e *entry) defaultPermission(effect host.Effect) events.Permission {
	if effect == host.EffectRead {
		return cmp.Or(e.Permission, events.Allow)
	}
	return cmp.Or(e.Permission, events.Ask)
}

// permissionFor returns the strictest permission that the rules and the grant give to one call.
func (e *entry) permissionFor(grant events.Grant, terms policy.Terms, arguments string, labels map[string]string) events.Permission {
	if len(e.conditions) == 0 {
		return terms.Permission
	}
	strictest := e.rules.Under(grant, e.Name, e.ownName)
	for _, rule := range e.conditions {
		strictest = strictest.And(policy.Terms{Permission: cmp.Or(rule.permission(arguments, labels), e.defaultPermission(terms.Effect))})
	}
	return strictest.Permission
}

// scopeOf says what an approval of a call is about.
func (e *entry) scopeOf(arguments string) policy.Scope {
	switch {
	case e.Admin:
		return policy.Scope{}
	case e.scope != nil:
		return e.scope(as[members](jsontext.Value(arguments)))
	}
	return policy.Scope{Like: "with any arguments"}
}

// fileScope looks only at the path as it is written. The workspace refuses any other name for a sensitive file.
func (c *Catalog) fileScope(arguments members) policy.Scope {
	path := pathIn(arguments)
	if c.sensitive.Has(path) {
		return policy.Scope{File: filepath.Clean(path), Sensitive: true}
	}
	return policy.Scope{File: filepath.Clean(path), Like: "on any file in the workspace, except those that may hold secrets"}
}

// shellScope covers only the very same command, since one more argument can change all that a program does.
func shellScope(arguments members) policy.Scope {
	return policy.Scope{Like: "with exactly this command", Key: events.Hash([]byte(as[string](arguments["command"])))}
}

func fetchScope(arguments members) policy.Scope {
	address, err := parseWebURL(as[string](arguments["url"]))
	if err != nil {
		return policy.Scope{}
	}
	origin := (&url.URL{Scheme: address.Scheme, Host: strings.ToLower(address.Host)}).String()
	return policy.Scope{Like: "for any URL at " + origin, Key: origin}
}
