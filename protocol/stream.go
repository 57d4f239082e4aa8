package protocol

import "github.com/skein/skein/host"

// Requests for a thread as a chat shows it.
const (
	SubjectMessages = "skein.api.messages" // MessagesRequest -> MessagePage
	SubjectStream   = "skein.api.stream"   // StreamRequest -> StreamPage, once there is something new
)

// The limits on streams that are open at once on one node. Past them, the answer is ErrBusy.
const (
	MaxStreams         = 50_000
	MaxStreamsPerOwner = 100
)

// MessagesRequest asks for a thread's conversation.
type MessagesRequest struct {
	ID string `json:"id"`
	// After is the LastEventID of the page before.
	After string `json:"after,omitzero"`
	// Calls adds a message for each call of an action, and for each result.
	Calls bool `json:"calls,omitzero"`
}

// MessagePage holds a conversation, oldest message first.
type MessagePage struct {
	Messages []Message `json:"messages"`
	// LastEventID is where the next page begins, and where a stream goes on from these messages.
	LastEventID string `json:"last_event_id"`
	// More says that there is another page.
	More bool `json:"more"`
}

// Message is one entry of a conversation.
type Message struct {
	// Seq is the event of the thread's log that holds the message. A goal shares it with its history.
	Seq int `json:"seq"`
	// Role is "user" or "assistant", or "tool" for a result.
	Role host.Role `json:"role"`
	// Text is empty for a call.
	Text string `json:"text"`
	// Attachments have no data, which the thread's id and their hash fetch.
	Attachments []Attachment `json:"attachments,omitempty"`
	Call        *Call        `json:"call,omitzero"`
	Result      *CallResult  `json:"result,omitzero"`
}

// Call is a call of an action.
type Call struct {
	// ID is unique in the thread.
	ID     string `json:"id"`
	Action string `json:"action"`
	// Arguments are JSON text as the model wrote it, which may be invalid.
	Arguments string `json:"arguments"`
}

// CallResult is what came of a call.
type CallResult struct {
	CallID string `json:"call_id"`
	Action string `json:"action"`
	// Output is what the model gets: the action's text or, if Error is set, what went wrong.
	Output      string           `json:"output"`
	Error       host.ActionError `json:"error,omitzero"`
	Attachments []Attachment     `json:"attachments,omitempty"`
}

// Wait is a wait that has begun.
type Wait struct {
	Waiting
	// CallID is the call that waits. It is empty if the orchestrator itself does.
	CallID    string     `json:"call_id,omitzero"`
	Approvals []Approval `json:"approvals,omitempty"`
}

// Decided is a decision that was made on an approval.
type Decided struct {
	// Approval is the approval's id.
	Approval string `json:"approval"`
	Approved bool   `json:"approved"`
	By       string `json:"by,omitzero"`
	Reason   string `json:"reason,omitzero"`
}

// StreamRequest asks for a thread's stream.
type StreamRequest struct {
	ID string `json:"id"`
	// After is the id of the last event that was received. By default the stream starts with the goal.
	After string `json:"after,omitzero"`
	// Follow keeps the stream open when the thread settles, through waits and follow-ups.
	Follow bool `json:"follow,omitzero"`
}

// StreamPage holds the next events of a stream. It may have none.
type StreamPage struct {
	Events []StreamEvent `json:"events"`
	// Done says that the thread has settled, and the stream is over.
	Done bool `json:"done"`
}

// StreamEventType says which fields a StreamEvent has.
type StreamEventType string

// The types.
const (
	// StreamMessage is a whole message: one from the user, or an answer that was not a model's reply.
	StreamMessage StreamEventType = "message"
	// StreamText is the next piece of a reply.
	StreamText StreamEventType = "text"
	// StreamReasoning is the next piece of what the model thinks before it replies.
	StreamReasoning StreamEventType = "reasoning"
	// StreamReset withdraws the text and the reasoning of a reply, because the model's call failed or starts again.
	StreamReset StreamEventType = "reset"
	// StreamNotice says why a reply is late, or how far a tool has come. Notices are not stored, and not sent again.
	StreamNotice StreamEventType = "notice"
	// StreamCall is a call of an action.
	StreamCall StreamEventType = "call"
	// StreamResult is the result of a call.
	StreamResult StreamEventType = "result"
	// StreamWait says that a call or the orchestrator has begun to wait.
	StreamWait StreamEventType = "wait"
	// StreamDecision is a decision on an approval.
	StreamDecision StreamEventType = "decision"
	// StreamSettled says that the thread has ended, waits or is suspended.
	StreamSettled StreamEventType = "settled"
)

// StreamEvent is one event of a thread's stream.
type StreamEvent struct {
	// ID is where the stream goes on after this event, on any node.
	ID   string          `json:"id"`
	Type StreamEventType `json:"type"`
	// Seq is the latest event of the thread's log that this one takes into account.
	Seq int `json:"seq"`

	// Reply is the same number for all the pieces of one reply.
	Reply    int         `json:"reply,omitzero"    in:"text,reasoning,reset"`
	Text     string      `json:"text,omitzero"     in:"text,reasoning,notice"`
	Message  *Message    `json:"message,omitzero"  in:"message"`
	Call     *Call       `json:"call,omitzero"     in:"call"`
	Result   *CallResult `json:"result,omitzero"   in:"result"`
	Wait     *Wait       `json:"wait,omitzero"     in:"wait"`
	Decision *Decided    `json:"decision,omitzero" in:"decision"`
	Thread   *Thread     `json:"thread,omitzero"   in:"settled"`
}
