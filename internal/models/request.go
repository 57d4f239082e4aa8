// Package models asks language models. It owns all that is particular to a
// provider: wire formats, the classes of errors, retries, queues and prices.
// It knows nothing of a thread's log, and trusts the kernel to have repaired a
// request: each call has one result directly after it, and no message is empty.
package models

import (
	"context"
	"time"

	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

// Request is one question to a model.
type Request struct {
	Thread string
	// Messages is shared: do not change or keep it.
	Messages []host.Message
	Actions  host.Surface
	// Attachments are the files that Messages refer to, in order. A Func gets them with their
	// data, which comes from ReadAttachment.
	Attachments    []Attachment
	ReadAttachment func(ctx context.Context, hash string) ([]byte, error)
	// PreviousTokens is the input tokens that the server reported for the
	// thread's last request, if this one only adds to that, and otherwise 0.
	// It reveals a server that silently drops the start of a prompt.
	PreviousTokens int
	// OutputSchema is the JSON Schema that the thread's answer must satisfy, or "".
	OutputSchema string
	// CodeSteps says that the model may write code steps in its text.
	CodeSteps bool
	// MaxOutputTokens is how many tokens the thread's budget can still pay for, or 0 for no limit.
	MaxOutputTokens int
	// NeedsPrice says that the thread has a budget in USD, which a model with no known price would never reach.
	NeedsPrice bool
	// Fresh says that the call begins new work. In a queue, work that is under way goes first.
	Fresh bool
	// Priority orders the calls that wait for the model.
	Priority protocol.Priority

	// Text gets the reply's text as it is written, and Reasoning the model's
	// reasoning. Reset says to drop the pieces so far, as when their try failed.
	// Retrying says why a call waits, and for how long. Queued says that it has been
	// behind other calls for seconds. Each may be nil. They are
	// called one at a time, never after Complete returns, and must not block. A
	// Func gets a Text and a Reasoning that are not nil, and none of the others.
	Text      func(piece string)
	Reasoning func(piece string)
	Reset     func()
	Retrying  func(wait time.Duration, why string)
	Queued    func()

	format outputFormat
}

// Turn returns how many of the model's replies the request holds.
func (r Request) Turn() (replies int) {
	for i := range r.Messages {
		if r.Messages[i].Role == host.RoleAssistant {
			replies++
		}
	}
	return replies
}

// Reply is a model's answer.
type Reply struct {
	Text  string
	Calls []host.Call
	// Reasoning is what the model thought before it replied. It is logged and shown, but is no part of the reply.
	Reasoning string
	// Opaque comes back unchanged with this message in later requests. After
	// a fallback or a fork, a Func may be shown another provider's.
	Opaque string
	// Finish defaults to host.FinishDone.
	Finish host.Finish
	// Usage is estimated if it has no tokens, and priced if it has no USD.
	// Beside an error, it is what the failed try cost.
	Usage protocol.Usage
}

// Func is a model written in Go. It is called from many goroutines at once
// and gets the same retries, queue and accounting as any provider. An error
// that is not an *Error, or a panic, fails the call as host.ModelUnavailable
// without a retry.
type Func func(ctx context.Context, r Request) (Reply, error)

// Error is a failed try, with its class.
type Error struct {
	Class host.ModelError
	// Detail is a sentence for people.
	Detail string
	// Passing says that another try may succeed.
	Passing bool
	// RetryAfter is the least wait that the server asks for.
	RetryAfter time.Duration

	// status is the HTTP status, if there was one.
	status int
	// window is the context window that the server has named, or 0.
	window int
	// mostTries, if not 0, limits the retries of a fault that waiting does not cure.
	mostTries int
}

func (e *Error) Error() string { return e.Detail }
