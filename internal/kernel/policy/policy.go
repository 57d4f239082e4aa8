// Package policy holds what the kernel must know of actions to decide on a call:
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
	// Blob is events.SurfaceBlob of the actions. Its hash is the action list's ID.
	Blob events.Blob
	// Incomplete says that the node is starting, and some servers have yet to list their tools.
	Incomplete bool
}

// Ruling says whether one call may run, and on what terms.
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
	// Arguments replace the call's own, if values had to be converted to fit the schema.
	Arguments string
	// Remote says that the action belongs to an MCP server or a service, which may be down. If Refusal is
	// set too, the server is down and has never listed its tools, so the action may yet appear.
	Remote bool
	// Waits says that the action only waits, so the calls after it in its batch must too.
	Waits bool
	Scope Scope
}

// Scope says what an approval of a call is about.
type Scope struct {
	// Like completes "calls of this action …" to say which calls an approval with "always" covers: those with
	// the same Key. It is empty for a call that such an approval never covers.
	Like, Key string
	// File is the one that the call names, if any. Sensitive says that it may hold secrets, so the call always asks.
	File      string
	Sensitive bool
}

// Preview is what a person is shown of a call, besides its arguments.
type Preview struct {
	Text string
	// Basis is a hash of the state that Text describes, such as a file's
	// content. An approved call does not run if that has changed. It may be empty.
	Basis string
	// Overwrites says that the call changes a file that exists.
	Overwrites bool
}

// View is the node's actions as one thread may use them. Its methods do not block.
type View interface {
	// Offer is called for every host call, so it costs nothing while the actions stay the same.
	Offer() Offer
	// Rule checks the grant, then the arguments' schema, then the permission. Labels are the thread's.
	Rule(call host.Call, labels map[string]string) Ruling
}
