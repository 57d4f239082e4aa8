package events

import (
	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

// hostCallBodies lists the event types of this file and of waits.go.
func hostCallBodies() []Body {
	return []Body{
		&SignalsChecked{}, &BudgetChecked{}, &ActionsListed{}, &ModelRequested{}, &ModelReplied{}, &DocsRequested{},
		&DocsRetrieved{}, &CheckpointSaved{}, &NoteEmitted{}, &TransitionRequested{}, &CodeStarted{}, &CodeFinished{},
		&WaitRequested{}, &WaitEnded{}, &ActionWaiting{},
	}
}

// SignalsChecked records CheckSignals.
type SignalsChecked struct {
	// Messages is how many of the messages that waited were delivered, oldest first.
	Messages int  `json:"messages,omitzero"`
	Stop     bool `json:"stop,omitzero"`
}

// Type implements Body.
func (*SignalsChecked) Type() string { return "signals_checked" }

// BudgetChecked records CheckBudget: what had been spent.
type BudgetChecked struct {
	Iterations int         `json:"iterations,omitzero"`
	Tokens     int         `json:"tokens,omitzero"`
	USD        float64     `json:"usd,omitzero"`
	Seconds    float64     `json:"seconds,omitzero"`
	Exhausted  host.Reason `json:"exhausted,omitzero"`
}

// Type implements Body.
func (*BudgetChecked) Type() string { return "budget_checked" }

// ActionsListed records GetActions.
type ActionsListed struct {
	// Surface is the hash of the blob that lists the actions.
	Surface string `json:"surface"`
}

// Type implements Body.
func (*ActionsListed) Type() string { return "actions_listed" }

// ModelRequested records LLMComplete, or Ask in a code step, before the model is called.
// It holds the difference from the run's last request that was not an aside.
type ModelRequested struct {
	// Keep is how many of the last request's messages this one starts with.
	Keep int `json:"keep,omitzero"`
	// Add follows them. A message that has a Seq and no Role stands for the one that event gave.
	Add []host.Message `json:"add,omitempty"`
	// Surface is the ID of the surface offered, or "" if no action is.
	Surface string `json:"surface,omitzero"`
	// Only names the actions offered, if they are not the whole surface.
	Only  []string `json:"only,omitempty"`
	Aside bool     `json:"aside,omitzero"`
	// Waiting marks the kernel's own request for a reply to a user who wrote while an approval waited.
	// It holds the conversation so far, then Add, then the unread messages. A decision or a stop leaves it unanswered.
	Waiting bool `json:"waiting,omitzero"`
}

// Type implements Body.
func (*ModelRequested) Type() string { return "model_requested" }

// ModelReplied records the reply to the last ModelRequested, or why there is none.
type ModelReplied struct {
	// Model is the provider's name for the model that answered.
	Model  string         `json:"model,omitzero"`
	Text   string         `json:"text,omitzero"`
	Calls  []host.Call    `json:"calls,omitempty"`
	Opaque string         `json:"opaque,omitzero"`
	Finish host.Finish    `json:"finish,omitzero"`
	Usage  protocol.Usage `json:"usage,omitzero"`
	// Reasoning is what the model thought before it replied. It is for people: no orchestrator sees it.
	Reasoning string `json:"reasoning,omitzero"`
	// ContextTokens is, beside the error context_too_long, the server's real context window if it has shown it.
	ContextTokens int `json:"context_tokens,omitzero"`
	// PromptTokens is the size of the request, where failed tries have made Usage.InputTokens more than that.
	PromptTokens int             `json:"prompt_tokens,omitzero"`
	Error        host.ModelError `json:"error,omitzero"`
	Detail       string          `json:"detail,omitzero"`
	// Fingerprint is a hash of the model's settings. If it is empty, they are those of the reply before.
	Fingerprint string `json:"fingerprint,omitzero"`
	// Recorded is set in an evaluation, if the model was not asked. Usage is then the original's.
	Recorded *Reuse `json:"recorded,omitzero"`
}

// Type implements Body.
func (*ModelReplied) Type() string { return "model_replied" }

// DocsRequested records RetrieveDocs.
type DocsRequested struct {
	Query string `json:"query"`
	Limit int    `json:"limit"`
}

// Type implements Body.
func (*DocsRequested) Type() string { return "docs_requested" }

// DocsRetrieved records what the last DocsRequested found.
type DocsRetrieved struct {
	Docs []host.Doc `json:"docs,omitempty"`
	// Error says why memory could not be searched. The run carries on with no documents.
	Error string `json:"error,omitzero"`
}

// Type implements Body.
func (*DocsRetrieved) Type() string { return "docs_retrieved" }

// CheckpointSaved records SaveCheckpoint.
type CheckpointSaved struct {
	State string `json:"state"`
}

// Type implements Body.
func (*CheckpointSaved) Type() string { return "checkpoint_saved" }

// NoteEmitted records EmitEvent.
type NoteEmitted struct {
	Name string `json:"name"`
	Text string `json:"text,omitzero"`
}

// Type implements Body.
func (*NoteEmitted) Type() string { return "note_emitted" }

// TransitionRequested records TransitionTo.
type TransitionRequested struct {
	Status host.Status `json:"status"`
}

// Type implements Body.
func (*TransitionRequested) Type() string { return "transition_requested" }

// CodeStarted records ExecuteCodeStep. The calls from here to CodeFinished are the code's.
type CodeStarted struct {
	Code string `json:"code"`
}

// Type implements Body.
func (*CodeStarted) Type() string { return "code_started" }

// CodeFinished records how the code step ended. Its calls were logged before
// it: each Call as one action, and each Ask as an aside of one user message.
type CodeFinished struct {
	Stdout string `json:"stdout,omitzero"`
	Return string `json:"return,omitzero"`
	Final  bool   `json:"final,omitzero"`
	Answer string `json:"answer,omitzero"`
	Error  string `json:"error,omitzero"`
	// State holds the JSON of the keys that the step changed, and "" for those that it deleted.
	State map[string]string `json:"state,omitempty"`
}

// Type implements Body.
func (*CodeFinished) Type() string { return "code_finished" }
