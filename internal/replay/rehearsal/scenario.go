package rehearsal

import (
	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

// Scenario is a goal, and all that the world does in answer. Every field is optional.
type Scenario struct {
	// Goal is "Do the task." by default.
	Goal string `json:"goal"`

	// Replies answer the model's turns, in order. A turn after the last fails as host.ModelInvalid.
	Replies []Reply `json:"replies"`
	// Asides answer the requests that are asides, in order. The last answers all that follow it.
	Asides []Reply `json:"asides"`
	// ScriptFile takes the place of both with a script as a node reads it, and adds its actions.
	ScriptFile string `json:"-"`

	// Actions are all that the thread has, by name.
	Actions map[string]Action `json:"actions"`
	// Waits also gives the thread sleep, wait_for_event and ask_user.
	Waits bool `json:"waits"`
	// Docs are found by every search of memory.
	Docs []host.Doc `json:"docs"`
	// Cues are what people do, in order.
	Cues []Cue `json:"cues"`

	// These are the agent's settings. ContextTokens is 128,000 by default.
	Instructions  string          `json:"instructions"`
	OutputSchema  string          `json:"output_schema"`
	ContextTokens int             `json:"context_tokens"`
	NoCodeSteps   bool            `json:"no_code_steps"`
	Budget        protocol.Budget `json:"budget"`
}

// Reply is one answer of the model.
type Reply struct {
	Text string `json:"text"`
	// Calls get ids if they have none.
	Calls []host.Call `json:"calls"`
	// Finish is host.FinishDone by default.
	Finish host.Finish `json:"finish"`
	// InputTokens is the size of the request. By default it is estimated.
	InputTokens int `json:"input_tokens"`
	// Error fails the request, with Text as the detail.
	Error host.ModelError `json:"error"`
	// Repeat gives the reply so many times; once by default.
	Repeat int `json:"repeat"`
}

// Action is a tool. By default it is a read that takes any object and needs no approval.
type Action struct {
	Description string      `json:"description"`
	Parameters  string      `json:"parameters"`
	Effect      host.Effect `json:"effect"`
	// Ask has each call wait for approval.
	Ask bool `json:"ask"`
	// Results answer its calls, in order. The last answers all that follow it.
	Results []Result `json:"results"`
	// Func takes the place of Results.
	Func func(arguments string) Result `json:"-"`
}

// Result is what an Action returns.
type Result struct {
	Output string `json:"output"`
	// Times makes a long output of so many copies of Output.
	Times     int              `json:"times"`
	Error     host.ActionError `json:"error"`
	Terminate bool             `json:"terminate"`
	// Pending says that the result comes later, from a cue to Complete.
	Pending bool `json:"pending"`
}

// Cue is something that a person does to the thread.
type Cue struct {
	// After is a type of event, and Count which of the thread's events of that
	// type, the first by default. With no After, the cue waits until the thread
	// has ended, waits or is suspended.
	After string `json:"after"`
	Count int    `json:"count"`
	Do    Input  `json:"do"`
	// Text is the message, the actions to revoke the reason for a denial, the event's text or the late result.
	Text string `json:"text"`
	// Name is the event's.
	Name string `json:"name"`
}

// Input is a signal, a decision on the approval that waits, or the result of the call that is pending.
type Input string

// What a person can do.
const (
	Approve  Input = "approve"
	Deny     Input = "deny"
	Complete Input = "complete"
	Event          = Input(protocol.SignalEvent)
	Inject         = Input(protocol.SignalInject)
	Stop           = Input(protocol.SignalStop)
	Suspend        = Input(protocol.SignalSuspend)
	Resume         = Input(protocol.SignalResume)
	Retry          = Input(protocol.SignalRetry)
	Revoke         = Input(protocol.SignalRevoke)
)
