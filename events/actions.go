package events

import (
	"time"

	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

// ActionsRequested records ExecuteActions, or Call in a code step. The events
// that follow name each call by its index in Calls.
type ActionsRequested struct {
	Calls []host.Call `json:"calls"`
}

// ApprovalRequested records that a call needs a person's decision. The
// approval's id is the thread's and this event's seq.
type ApprovalRequested struct {
	Index   int    `json:"index"`
	Action  string `json:"action"`
	Preview string `json:"preview,omitzero"`
	// Basis is a hash of what Preview was made from, such as a file. The call does not run if that has changed.
	Basis     string    `json:"basis,omitzero"`
	Admin     bool      `json:"admin,omitzero"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	// Like describes the calls that a decision with Always would cover.
	Like string `json:"like,omitzero"`
	// Arguments are set if the call's own were edited in a way that needs this second approval.
	Arguments string `json:"arguments,omitzero"`
}

// ApprovalDecided records the decision on the approval that event Request asked for.
type ApprovalDecided struct {
	Request  int    `json:"request"`
	Approved bool   `json:"approved"`
	By       string `json:"by,omitzero"`
	Reason   string `json:"reason,omitzero"`
	// Arguments replace the call's own.
	Arguments string `json:"arguments,omitzero"`
	// Always approves the thread's later calls of the action too, if they have the same Scope.
	Always bool   `json:"always,omitzero"`
	Scope  string `json:"scope,omitzero"`
	// Message tells the model of an edit, or of a denial's reason. It follows the call's result, as a user's message.
	Message string `json:"message,omitzero"`
	// Key is the request's, by which a repeat of it is recognised.
	Key string `json:"key,omitzero"`
}

// ActionStarted is on disk before the action begins. It is logged once, however often the action is repeated.
type ActionStarted struct {
	Index  int         `json:"index"`
	Action string      `json:"action"`
	Effect host.Effect `json:"effect"`
	// Key is the call's idempotency key. Older logs lack it.
	Key string `json:"key,omitzero"`
	// Child is the thread that the call spawns, and Budget its share of this thread's.
	Child  string          `json:"child,omitzero"`
	Budget protocol.Budget `json:"budget,omitzero"`
}

// ChildWaiting records that a spawned thread waits, and so does this one.
type ChildWaiting struct {
	Index     int                 `json:"index"`
	Approvals []protocol.Approval `json:"approvals,omitempty"`
	protocol.Waiting
}

// ActionFinished records a call's result, whether or not it started.
type ActionFinished struct {
	Index  int    `json:"index"`
	Action string `json:"action"`
	// Output is what the model gets. If that is only a part, Whole is the hash of the thread's blob that holds it all.
	Output    string           `json:"output"`
	Whole     string           `json:"whole,omitzero"`
	Error     host.ActionError `json:"error,omitzero"`
	Terminate bool             `json:"terminate,omitzero"`
	// Attachments are the files that Output refers to. Their data is in the thread's blobs.
	Attachments []protocol.Attachment `json:"attachments,omitempty"`
	// Trusted is set if Output is the operator's own text, such as a skill. It is not marked as untrusted data.
	Trusted bool `json:"trusted,omitzero"`
	// Outage is set if the call failed because an MCP server or a service gave no answer, and not by the tool's own error.
	Outage bool `json:"outage,omitzero"`
	// Reuses is set if the call did not run because an earlier run had made it. It is the seq of that call's result.
	Reuses int `json:"reuses,omitzero"`
	// Recorded and Simulated are set in an evaluation, if the call did not run: its result was copied, or made up.
	Recorded  *Reuse `json:"recorded,omitzero"`
	Simulated bool   `json:"simulated,omitzero"`
	// Unread says that the call was cut off after a message or an event had ended its wait. The thread keeps that.
	Unread bool `json:"unread,omitzero"`
	// Completion is set if the result came late. It is the hash of the protocol.Completion, so that a repeat is recognised.
	Completion string `json:"completion,omitzero"`
	// Spent is what a child thread used. It is charged to this one.
	Spent *Spent `json:"spent,omitzero"`
}

// Spent is what a thread, with its children, has used of a budget.
type Spent struct {
	Iterations int `json:"iterations"`
	// Asides counts the model calls that are not iterations.
	Asides int            `json:"asides,omitzero"`
	Usage  protocol.Usage `json:"usage"`
}

// Add returns the sum.
func (s Spent) Add(other Spent) Spent {
	return Spent{Iterations: s.Iterations + other.Iterations, Asides: s.Asides + other.Asides, Usage: s.Usage.Add(other.Usage)}
}

// ModelCalls counts the iterations and the asides.
func (s Spent) ModelCalls() int { return s.Iterations + s.Asides }
