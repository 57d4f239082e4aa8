package host

// Call asks for one action.
type Call struct {
	// ID ties the result to a call in the model's reply. An orchestrator may
	// leave it empty for a call of its own.
	ID   string `json:"id,omitzero"`
	Name string `json:"name"`
	// Arguments should be a JSON object. They are as the model wrote them, so they may not be.
	Arguments string `json:"arguments,omitzero"`
	// Opaque is what the provider needs back unchanged with this call.
	Opaque string `json:"opaque,omitzero"`
}

// Result is what came of a call. Secrets in it have been redacted.
type Result struct {
	// Seq is the event that recorded the result.
	Seq    int
	CallID string
	Name   string
	// Output is the action's text or, if Error is set, what went wrong.
	Output string
	// Error is "" if the action succeeded.
	Error ActionError
	// Terminate is the tool's hint that Output is the thread's answer.
	Terminate bool
}

// Message returns the tool message that gives the result to the model.
func (r Result) Message() Message {
	return Message{Seq: r.Seq, Role: RoleTool, Text: r.Output, CallID: r.CallID, IsError: r.Error != ""}
}

// ActionError is the class of a call that did not succeed.
type ActionError string

// The classes. Only after ActionFailed and ActionUnknown may the action have had an effect.
const (
	// ActionFailed means that the action ran and reported an error.
	ActionFailed ActionError = "failed"
	// ActionUnknown means that a crash, stop or time-out cut the action off, so nobody knows whether it took effect.
	ActionUnknown ActionError = "outcome_unknown"
	// ActionNotFound means that the thread has no action of that name.
	ActionNotFound ActionError = "not_found"
	// ActionInvalid means that the arguments do not fit the action's schema.
	ActionInvalid ActionError = "invalid_arguments"
	// ActionDenied means that a call quota, the policy, a hook or a person refused the call.
	ActionDenied ActionError = "denied"
	// ActionSkipped means that the run went on, or ended, without starting the call.
	ActionSkipped ActionError = "skipped"
)

// CodeResult is what came of a code step.
type CodeResult struct {
	// Seq is the event that recorded the result.
	Seq int
	// Stdout is what the code printed.
	Stdout string
	// Return is the JSON of the value that the code returned or ended on, or "".
	Return string
	// Results are those of the actions that the code called, in order.
	Results []Result
	// Final says that the code called FINAL, with Answer.
	Final  bool
	Answer string
	// Error says why the code was refused or failed, with its own line numbers, or is "".
	Error string
}
