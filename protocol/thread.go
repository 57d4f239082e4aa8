package protocol

import (
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/skein/skein/host"
)

// Thread is one goal and what has come of it.
type Thread struct {
	ID     string      `json:"id"`
	Goal   string      `json:"goal"`
	Status host.Status `json:"status"`
	// Attachments are the goal's, without their data.
	Attachments []Attachment `json:"attachments,omitempty"`
	// Answer is set only if the thread is completed. Output is the same as JSON, if it has an output schema.
	Answer string         `json:"answer,omitzero"`
	Output jsontext.Value `json:"output,omitzero"`
	// Reason is set only if the thread has failed. Detail is a sentence for people.
	Reason host.Reason `json:"reason,omitzero"`
	Detail string      `json:"detail,omitzero"`
	// Waiting is set only if the thread waits.
	Waiting
	// Approvals are what a waiting thread, or a child of it, waits for.
	Approvals []Approval `json:"approvals,omitempty"`
	// Reply is the model's reply to the latest message that was sent while they waited.
	Reply  string            `json:"reply,omitzero"`
	Agent  string            `json:"agent"`
	Labels map[string]string `json:"labels,omitempty"`
	// Owner is the end user whom the thread belongs to, if any.
	Owner string `json:"owner,omitzero"`
	// Parent is the thread that spawned this one.
	Parent string `json:"parent,omitzero"`
	// Evaluation is set if the thread is a run of an evaluation.
	Evaluation *EvaluationRun `json:"evaluation,omitzero"`
	// ForkOf is the thread whose history this one copied.
	ForkOf    string    `json:"fork_of,omitzero"`
	CreatedAt time.Time `json:"created_at"`
	UpdatedAt time.Time `json:"updated_at"`
	// EndedAt is set only if the thread has ended. A later score changes UpdatedAt, but not this.
	EndedAt time.Time `json:"ended_at,omitzero"`
	// Version is the orchestrator's in the latest run.
	Version int `json:"version"`
	// Usage covers the thread's own model calls, in every run, and ChildUsage those of its finished descendants.
	Usage      Usage `json:"usage"`
	ChildUsage Usage `json:"child_usage,omitzero"`
	// ScorerUsage is the part of Usage that the agent's scorer spent.
	ScorerUsage Usage `json:"scorer_usage,omitzero"`
	// Score is that of the latest answer, from 0 to 1, or nil. Scored says more about it.
	Score  *float64 `json:"score,omitzero"`
	Scored *Scored  `json:"scored,omitzero"`
	// Seq is the last event that this view includes. A result that is delivered twice has the same Seq both times.
	Seq int `json:"seq"`
}

// Settled reports whether the thread will do nothing more by itself: it has ended, waits or is suspended.
func (t Thread) Settled() bool {
	return t.Status != host.StatusCreated && t.Status != host.StatusRunning
}

// Approval is a call that waits for a person. A decision binds exactly these arguments, unless it gives others.
type Approval struct {
	ID        string         `json:"id"`
	Thread    string         `json:"thread"`
	Action    string         `json:"action"`
	Arguments jsontext.Value `json:"arguments"`
	// Preview shows a person what the call would do, such as a diff. It may be empty.
	Preview string `json:"preview,omitzero"`
	// Like completes "calls of this action …" to say what a decision with Always would cover. It is empty if none can.
	Like string `json:"like,omitzero"`
	// Admin says that only an admin may decide.
	Admin bool `json:"admin,omitzero"`
	// RequestedAt is when the call began to wait.
	RequestedAt time.Time `json:"requested_at,omitzero"`
	// Goal, cut to PreviewBytes, Agent and Owner are the thread's. They are set only in an ApprovalPage.
	Goal  string `json:"goal,omitzero"`
	Agent string `json:"agent,omitzero"`
	Owner string `json:"owner,omitzero"`
	// ExpiresAt is when the call is denied. By default it never is.
	ExpiresAt time.Time `json:"expires_at,omitzero"`
}

// ApprovalID names the approval that a thread's event asks for. A thread's id has no ".", so the name is unambiguous.
func ApprovalID(thread string, seq int) string { return thread + "." + strconv.Itoa(seq) }

// ApprovalThread returns the thread that an approval belongs to.
func ApprovalThread(approval string) (string, error) {
	thread, _, found := strings.Cut(approval, ".")
	if !found || CheckID(thread) != nil {
		return "", ErrNotFound.Errorf("there is no approval %.140q; `skein approvals` lists those that wait", approval)
	}
	return thread, nil
}

// TextPiece is part of a reply that the model is still writing. Pieces are not logged.
type TextPiece struct {
	// Seq is the model_requested event that the reply answers.
	Seq  int    `json:"seq"`
	Text string `json:"text,omitzero"`
	// Reasoning is a piece of what the model thinks before it replies. It is not part of the text.
	Reasoning string `json:"reasoning,omitzero"`
	// Offset counts the bytes of text before this piece or, for a piece of reasoning, the bytes of reasoning.
	Offset int `json:"offset,omitzero"`
	// Reset says that the call starts again: drop the pieces of this Seq so far.
	Reset bool `json:"reset,omitzero"`
	// Notice says, in a sentence, why the reply is late. It is not part of the text.
	Notice string `json:"notice,omitzero"`
	// Progress says how far a call of Action has come. Seq is then that of its actions_requested event.
	Action   string `json:"action,omitzero"`
	Progress string `json:"progress,omitzero"`
}
