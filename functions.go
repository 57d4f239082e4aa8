package skein

import (
	"context"

	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/actions"
	"github.com/skein/skein/internal/models"
	"github.com/skein/skein/protocol"
)

type (
	// Invocation is one call of an action. Its Key is the same when an idempotent call is repeated.
	Invocation = actions.Invocation
	// Output is what an action returns.
	Output = actions.Output
	// Attachment is an image or a PDF in an Output.
	Attachment = protocol.Attachment
	// Hook sees calls before and after they run, and may refuse them.
	Hook = actions.Hook

	// ModelFunc is a model written in Go. Set it as a ModelConfig's Func.
	ModelFunc = models.Func
	// ModelRequest is one question to a ModelFunc.
	ModelRequest = models.Request
	// ModelReply is a ModelFunc's answer.
	ModelReply = models.Reply
	// ModelError lets a ModelFunc say what kind of failure it had, and whether to try again.
	ModelError = models.Error
)

// Action is a Go function that a model may call.
type Action struct {
	definition actions.Definition
	err        error // Start reports it
}

// NewAction makes an action of a function. The schema of its arguments comes
// from the struct In: json tags name the fields, jsonschema tags describe them,
// and those without omitempty or omitzero are required. A result that is a
// string or an Output goes to the model as it is, and any other as JSON.
//
// By default a read is allowed, and any other effect asks a person first.
func NewAction[In, Out any](name, description string, effect host.Effect, run func(context.Context, Invocation, In) (Out, error)) Action {
	definition, err := actions.FromFunc(name, description, effect, run)
	return Action{definition, err}
}
