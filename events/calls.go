package events

import (
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/kernel/hostcall"
	"github.com/skein/skein/protocol"
)

// SignalsChecked records CheckSignals.
type SignalsChecked struct {
	// Messages is how many of the messages that waited were delivered, oldest first.
	Messages int  `json:"messages,omitzero"`
	Stop     bool `json:"stop,omitzero"`
}

// BudgetChecked records CheckBudget: what had been spent.
type BudgetChecked struct {
	Iterations int         `json:"iterations,omitzero"`
	Tokens     int         `json:"tokens,omitzero"`
	USD        float64     `json:"usd,omitzero"`
	Seconds    float64     `json:"seconds,omitzero"`
	Exhausted  host.Reason `json:"exhausted,omitzero"`
}

// ActionsListed records GetActions.
type ActionsListed struct {
	// Surface is the hash of the blob that lists the actions.
	Surface string `json:"surface"`
}

// ModelRequested records LLMComplete, or Ask in a code step, before the model is called.
type ModelRequested struct {
	hostcall.Request
}

// ModelReplied records the reply to the last ModelRequested, or why there is none.
type ModelReplied struct {
	// Model is the provider's name for the model that answered.
	Model  string         `json:"model,omitzero"`
	Text   string         `json:"text,omitzero"`
	Calls  []host.Call    `json:"calls,omitempty"`
	Opaque string         `json:"opaque,omitzero"`
	Finish host.Finish    `json:"finish,omitzero"`
	Usage  protocol.Usage `json:"usage,omitzero"`
	// PromptTokens is the size of the request, where failed tries have made Usage.InputTokens more than that.
	PromptTokens int             `json:"prompt_tokens,omitzero"`
	Error        host.ModelError `json:"error,omitzero"`
	Detail       string          `json:"detail,omitzero"`
}

// DocsRequested records RetrieveDocs.
type DocsRequested struct {
	Query string `json:"query"`
	Limit int    `json:"limit"`
}

// DocsRetrieved records what the last DocsRequested found.
type DocsRetrieved struct {
	Docs []host.Doc `json:"docs,omitempty"`
	// Error says why memory could not be searched. The run carries on with no documents.
	Error string `json:"error,omitzero"`
}

// CheckpointSaved records SaveCheckpoint.
type CheckpointSaved struct {
	State string `json:"state"`
}

// NoteEmitted records EmitEvent.
type NoteEmitted struct {
	Name string `json:"name"`
	Text string `json:"text,omitzero"`
}

// TransitionRequested records TransitionTo.
type TransitionRequested struct {
	Status host.Status `json:"status"`
}

// CodeStarted records ExecuteCodeStep. The calls from here to CodeFinished are the code's.
type CodeStarted struct {
	Code string `json:"code"`
}

// CodeFinished records how the code step ended.
type CodeFinished struct {
	hostcall.CodeOutcome
}
