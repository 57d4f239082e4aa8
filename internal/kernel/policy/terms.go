package policy

import (
	"slices"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

// Terms are what a rule says of an action. A zero field says nothing.
type Terms struct {
	Permission      events.Permission
	Effect          host.Effect
	Timeout         time.Duration
	ApprovalTimeout time.Duration
	ResultTimeout   time.Duration
}

// And weighs two rules that both match: the stricter permission, the more
// careful effect and the shorter times win, so their order does not matter.
func (t Terms) And(other Terms) Terms {
	return Terms{
		Permission:      later(t.Permission, other.Permission, events.Allow, events.Ask, events.Deny),
		Effect:          later(t.Effect, other.Effect, host.EffectRead, host.EffectIdempotent, host.EffectWrite),
		Timeout:         shorter(t.Timeout, other.Timeout),
		ApprovalTimeout: shorter(t.ApprovalTimeout, other.ApprovalTimeout),
		ResultTimeout:   shorter(t.ResultTimeout, other.ResultTimeout),
	}
}

// Under weighs the terms of an action that has these names with a grant's own permissions.
func (t Terms) Under(grant events.Grant, names ...string) Terms {
	for pattern, permission := range grant.Permissions {
		if slices.ContainsFunc(names, func(name string) bool { return protocol.Matches(name, pattern) }) {
			t = t.And(Terms{Permission: permission})
		}
	}
	return t
}

// Allows reports whether the name matches every list of Grant.Allow.
func Allows(grant events.Grant, name string) bool {
	for _, patterns := range grant.Allow {
		if !protocol.Matches(name, patterns...) {
			return false
		}
	}
	return true
}

func later[T comparable](a, b T, order ...T) T {
	if slices.Index(order, b) > slices.Index(order, a) {
		return b
	}
	return a
}

func shorter(a, b time.Duration) time.Duration {
	if a == 0 || b != 0 && b < a {
		return b
	}
	return a
}
