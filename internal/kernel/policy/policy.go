// Package policy holds what the kernel must know of actions to rule on a call:
// which a thread has, and on what terms. It is pure, and runs no action.
package policy

import (
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
)

// Offer is the actions that one Grant has at one moment. Denied ones are not in it.
type Offer struct {
	Surface host.Surface
	// Blob is events.SurfaceBlob of the actions. Its hash is the surface's ID.
	Blob events.Blob
}

// Ruling is what may come of one call.
type Ruling struct {
	// Refusal is set if the call may not run: ActionNotFound for an action that
	// does not exist or that Grant.Allow leaves out, ActionInvalid, or
	// ActionDenied for one that is withheld or denied. Detail tells the model why.
	Refusal host.ActionError
	Detail  string

	Effect host.Effect
	// Ask says that a person must approve the call first, and Admin that it must be an admin.
	Ask   bool
	Admin bool
	// ApprovalTimeout is zero if an approval waits for ever.
	ApprovalTimeout time.Duration
}

// View is one thread's window on the node's actions. Its methods do not block.
type View interface {
	// Offer is called for every host call, so it costs nothing while the actions stay the same.
	Offer() Offer
	// Rule checks the grant, then the arguments' schema, then the permission.
	Rule(call host.Call) Ruling
}
