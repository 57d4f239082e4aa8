package orchestratortest

import (
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/replay/rehearsal"
)

// The parts of a scenario. docs/orchestrators.md lists their fields.
type (
	// Scenario is a goal, the agent's settings, and all that the model, the actions and people do.
	Scenario = rehearsal.Scenario
	// Reply is one answer of the model.
	Reply = rehearsal.Reply
	// Action is a tool.
	Action = rehearsal.Action
	// Result is what an Action returns.
	Result = rehearsal.Result
	// Cue is something that a person does at a chosen event.
	Cue = rehearsal.Cue
	// Deed is what a person does: a signal, or a decision on the call that waits.
	Deed = rehearsal.Input
	// Request is a question to the model, as the model gets it.
	Request = rehearsal.Request
)

// What a person can do. Inject, Deny and Revoke take text: a message, a reason, and an action's name or a glob.
const (
	Approve = rehearsal.Approve
	Deny    = rehearsal.Deny
	Inject  = rehearsal.Inject
	Stop    = rehearsal.Stop
	Suspend = rehearsal.Suspend
	Resume  = rehearsal.Resume
	Retry   = rehearsal.Retry
	Revoke  = rehearsal.Revoke
	// Event sends the event that the Cue names, and Complete gives the pending call its result.
	Event    = rehearsal.Event
	Complete = rehearsal.Complete
)

// Calling returns a reply that makes one call. Arguments is a JSON object.
func Calling(action, arguments string) Reply {
	return Reply{Calls: []host.Call{{Name: action, Arguments: arguments}}}
}

// Returning returns an action whose calls get these outputs in order, and then the last again.
func Returning(outputs ...string) Action {
	var action Action
	for _, output := range outputs {
		action.Results = append(action.Results, Result{Output: output})
	}
	return action
}
