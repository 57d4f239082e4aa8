package actions

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/skein/skein/host"
)

// FromFunc makes an action of a Go function, as skein.NewAction describes.
func FromFunc[In, Out any](name, description string, effect host.Effect, run func(context.Context, Invocation, In) (Out, error)) (Definition, error) {
	parameters, err := schemaOf[In]()
	if err != nil {
		return Definition{}, fmt.Errorf("action %s: %w", name, err)
	}
	return Definition{
		Action: host.Action{Name: name, Description: description, Parameters: parameters, Effect: effect},
		Run: func(ctx context.Context, call Invocation) (Output, error) {
			var in In
			if err := json.Unmarshal([]byte(call.Arguments), &in); err != nil {
				return Output{}, Errorf(host.ActionInvalid, "the arguments do not fit: %v", err)
			}
			out, err := run(ctx, call, in)
			if err != nil {
				return Output{}, err
			}
			return funcOutput(out)
		},
	}, nil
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

func funcOutput(result any) (Output, error) {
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
