package skein_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/skein/skein"
	"github.com/skein/skein/client"
	"github.com/skein/skein/host"
)

type sum struct {
	Terms []int64 `json:"terms" jsonschema:"What to add"`
	Unit  string  `json:"unit,omitempty"`
}

func TestTypedActionsAndHooks(t *testing.T) {
	t.Parallel()
	var calls atomic.Int64
	add := skein.NewAction("add", "Add up.", host.EffectRead, func(_ context.Context, _ skein.Invocation, in sum) (total int64, err error) {
		calls.Add(1)
		switch in.Unit {
		case "error":
			return 0, errors.New("no such unit")
		case "panic":
			panic("broken adder")
		}
		for _, term := range in.Terms {
			total += term
		}
		return total, nil
	})
	guard := skein.Hook{Before: func(_ context.Context, call skein.Invocation) error {
		if strings.Contains(call.Arguments, "euro") {
			return errors.New("no money here")
		}
		return nil
	}}
	var offered atomic.Value
	// The goal is the call's arguments, and the answer is its result.
	model := func(_ context.Context, request skein.ModelRequest) (skein.ModelReply, error) {
		offered.Store(request.Actions.Only([]string{"add"}).List()[0].Parameters)
		for _, message := range request.Messages {
			if message.Role == host.RoleTool {
				return skein.ModelReply{Text: message.Text}, nil
			}
		}
		return skein.ModelReply{Calls: []host.Call{{Name: "add", Arguments: request.Messages[len(request.Messages)-1].Text}}}, nil
	}
	c, stop := embed(model, skein.WithActions(add), skein.WithHooks(guard))
	defer stop()

	for _, test := range []struct {
		arguments, result string
		calls             int64
	}{
		{`{"terms":[9007199254740993,2]}`, "9007199254740995", 1},
		{`{}`, "terms", 0},
		{`{"terms":["41",1]}`, "42", 1},
		{`{"terms":["one"]}`, "integer", 0},
		{`{"terms":[],"colour":"red"}`, "colour", 0},
		{`{"terms":[],"unit":"error"}`, "no such unit", 1},
		{`{"terms":[],"unit":"panic"}`, "broken adder", 1},
		{`{"terms":[],"unit":"euro"}`, "no money here", 0},
	} {
		thread := must(c.Run(t.Context(), client.Goal{Text: test.arguments}))
		if made := calls.Swap(0); !strings.Contains(thread.Answer, test.result) || made != test.calls {
			t.Errorf("%s: %d calls gave %q %s, want %d and %q", test.arguments, made, thread.Answer, thread.Detail, test.calls, test.result)
		}
	}
	for _, want := range []string{`"What to add"`, `"required":["terms"]`} {
		if schema, _ := offered.Load().(string); !strings.Contains(schema, want) {
			t.Errorf("the schema %s lacks %s", schema, want)
		}
	}
}

func TestCustomModelsFailures(t *testing.T) {
	t.Parallel()
	var tries atomic.Int64
	c, stop := embed(func(_ context.Context, request skein.ModelRequest) (skein.ModelReply, error) {
		switch {
		case request.Thread == "key":
			return skein.ModelReply{}, &skein.ModelError{Class: host.ModelAuth, Detail: "wrong key"}
		case request.Thread == "panic":
			panic("broken model")
		case tries.Add(1) == 1:
			return skein.ModelReply{}, &skein.ModelError{Class: host.ModelUnavailable, Detail: "warming up", Passing: true}
		}
		return skein.ModelReply{Text: "Done.", Usage: client.Usage{InputTokens: 7, OutputTokens: 3}}, nil
	})
	defer stop()
	run := func(id string) client.Thread { return must(c.Run(t.Context(), client.Goal{ID: id, Text: "go"})) }

	if thread := run("flaky"); thread.Answer != "Done." || thread.Usage.Tokens() != 10 || tries.Load() != 2 {
		t.Errorf("after %d tries: %+v", tries.Load(), thread)
	}
	if thread := run("key"); thread.Reason != host.ReasonModelAuth || !strings.Contains(thread.Detail, "wrong key") {
		t.Errorf("%+v", thread)
	}
	if thread := run("panic"); thread.Reason != host.ReasonModelUnavailable || !strings.Contains(thread.Detail, "broken model") {
		t.Errorf("%+v", thread)
	}
}

func TestStartRefusesABadActionAndFreesTheData(t *testing.T) {
	t.Parallel()
	config := skein.Config{Data: t.TempDir(), Listen: "127.0.0.1:0", Console: new("")}
	named := func(name string) skein.Action {
		return skein.NewAction(name, "", host.EffectRead, func(context.Context, skein.Invocation, sum) (string, error) { return "", nil })
	}
	scalar := skein.NewAction("scalar", "", host.EffectRead, func(context.Context, skein.Invocation, int) (string, error) { return "", nil })
	for want, action := range map[string]skein.Action{"must be a struct": scalar, "two words": named("two words"), "shell": named("shell")} {
		node, err := skein.Start(t.Context(), config, skein.WithActions(action))
		if err == nil {
			err = node.Stop(t.Context())
		}
		if !errors.Is(err, skein.ErrConfig) || !strings.Contains(err.Error(), want) {
			t.Errorf("want an error about %q, got %v", want, err)
		}
	}
}
