package host

// Role says who a message is from.
type Role string

// The roles.
const (
	RoleSystem    Role = "system"
	RoleUser      Role = "user"
	RoleAssistant Role = "assistant"
	RoleTool      Role = "tool"
)

// Message is one entry of a conversation.
type Message struct {
	// Seq is the event that the message came from, or 0 for a message that the
	// orchestrator made. One that is passed on unchanged is logged as this
	// number alone.
	Seq  int    `json:"seq,omitzero"`
	Role Role   `json:"role,omitzero"`
	Text string `json:"text,omitzero"`
	// Calls are the actions that an assistant message asks for.
	Calls []Call `json:"calls,omitempty"`
	// CallID is the call that a tool message answers.
	CallID string `json:"call_id,omitzero"`
	// IsError marks a tool message as a failure.
	IsError bool `json:"is_error,omitzero"`
	// Untrusted has the kernel mark a user message as data, not instructions,
	// as it does every tool message.
	Untrusted bool `json:"untrusted,omitzero"`
	// Opaque is what the provider needs back unchanged, such as signed reasoning.
	Opaque string `json:"opaque,omitzero"`
}

// System returns a message of instructions.
func System(text string) Message { return Message{Role: RoleSystem, Text: text} }

// User returns a message in the user's voice.
func User(text string) Message { return Message{Role: RoleUser, Text: text} }

// Request is one question to the model.
type Request struct {
	Messages []Message
	// Actions are offered to the model. The zero Surface offers none.
	Actions Surface
	// Aside marks a question outside the conversation, such as for a summary.
	// Its reply does not enter the history and it is not an iteration, but it
	// costs tokens, and a thread gets ten asides for each iteration that it may use.
	Aside bool
}

// Reply is the model's answer, or why there is none.
type Reply struct {
	// Message is the assistant's message. Its calls have ids that are unique in the thread.
	Message Message
	Finish  Finish
	// InputTokens is the size of the request, cached tokens included.
	InputTokens  int
	OutputTokens int
	// Error is "" if the model answered. Detail explains it in a sentence.
	Error  ModelError
	Detail string
	// ContextTokens is, with ModelContextTooLong, the real context window if the server has shown it, and otherwise 0.
	ContextTokens int
}

// Finish is why the model stopped writing.
type Finish string

// The ways that a reply ends. Whether it has calls is independent of these.
const (
	FinishDone    Finish = "done"
	FinishLength  Finish = "length"
	FinishRefusal Finish = "refusal"
)

// ModelError is the class of a failed model call.
type ModelError string

// The classes.
const (
	// ModelUnavailable is an outage that outlasted the model's retry_for, or a spent quota.
	ModelUnavailable ModelError = "unavailable"
	// ModelAuth means that the provider rejects the credentials.
	ModelAuth ModelError = "auth"
	// ModelContextTooLong means that the request must be shortened.
	ModelContextTooLong ModelError = "context_too_long"
	// ModelInvalid means that the provider rejects the request itself.
	ModelInvalid ModelError = "invalid"
	// ModelStaleSurface means that the actions changed after GetActions, so the model was not asked.
	ModelStaleSurface ModelError = "stale_surface"
	// ModelStopped means that a stop cancelled the call.
	ModelStopped ModelError = "stopped"
)
