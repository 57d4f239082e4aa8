package skein

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/actions"
	"github.com/skein/skein/internal/models"
)

type (
	// Invocation is one call of an action. Its Key is the same when an idempotent call is repeated.
	Invocation = actions.Invocation
	// Output is what an action returns.
	Output = actions.Output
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
	parameters, err := schemaOf[In]()
	if err != nil {
		return Action{err: fmt.Errorf("action %s: %w", name, err)}
	}
	return Action{definition: actions.Definition{
		Action: host.Action{Name: name, Description: description, Parameters: parameters, Effect: effect},
		Run: func(ctx context.Context, call Invocation) (Output, error) {
			var in In
			if err := json.Unmarshal([]byte(call.Arguments), &in); err != nil {
				return Output{}, actions.Errorf(host.ActionInvalid, "the arguments do not fit: %v", err)
			}
			out, err := run(ctx, call, in)
			if err != nil {
				return Output{}, err
			}
			return outputOf(out)
		},
	}}
}

func schemaOf[In any]() (string, error) {
	schema, err := jsonschema.For[In](nil)
	if err != nil {
		return "", err
	}
	if schema.Type != "object" {
		return "", fmt.Errorf("its arguments must be a struct or a map, not %T", *new(In))
	}
	text, err := json.Marshal(schema)
	return string(text), err
}

func outputOf(result any) (Output, error) {
	switch result := result.(type) {
	case Output:
		return result, nil
	case string:
		return Output{Text: result}, nil
	}
	text, err := json.Marshal(result)
	if err != nil {
		return Output{}, fmt.Errorf("the action ran, but its result is not JSON: %w", err)
	}
	return Output{Text: string(text)}, nil
}
