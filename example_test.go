package skein_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"github.com/skein/skein"
	"github.com/skein/skein/client"
	"github.com/skein/skein/host"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// This model echoes the goal. Leave Func out to use the one that OPENAI_API_KEY or ANTHROPIC_API_KEY is for.
func Example() {
	ctx, data := context.Background(), must(os.MkdirTemp("", "skein"))
	defer os.RemoveAll(data)
	echo := func(_ context.Context, request skein.ModelRequest) (skein.ModelReply, error) {
		return skein.ModelReply{Text: "You said: " + request.Messages[len(request.Messages)-1].Text}, nil
	}

	node := must(skein.Start(ctx, skein.Config{Data: data, Listen: "127.0.0.1:0", Console: new(""), Model: skein.ModelConfig{Func: echo}}))
	defer node.Stop(ctx) //nolint:errcheck // unfinished threads carry on at the next start
	c := must(node.Client(ctx))
	defer c.Close()

	thread := must(c.Run(ctx, client.Goal{Text: "Hello"}))
	fmt.Println(thread.Status, thread.Answer)
	// Output: completed You said: Hello
}

// callOnce stands in for a model. It makes one call, and answers with the result.
func callOnce(action, arguments string) skein.ModelFunc {
	return func(_ context.Context, request skein.ModelRequest) (skein.ModelReply, error) {
		last := request.Messages[len(request.Messages)-1]
		if last.Role != host.RoleTool {
			return skein.ModelReply{Calls: []host.Call{{Name: action, Arguments: arguments}}}, nil
		}
		// The default loop puts a result between two lines that mark it as data.
		lines := strings.Split(last.Text, "\n")
		return skein.ModelReply{Text: strings.Join(lines[min(1, len(lines)-1):max(1, len(lines)-1)], "\n")}, nil
	}
}

// embed starts a node as Example does.
func embed(model skein.ModelFunc, options ...skein.Option) (c *client.Client, stop func()) {
	ctx, data := context.Background(), must(os.MkdirTemp("", "skein"))
	config := skein.Config{Data: data, Listen: "127.0.0.1:0", Console: new(""), Model: skein.ModelConfig{Func: model}}
	node := must(skein.Start(ctx, config, append(options, skein.WithLogger(slog.New(slog.DiscardHandler)))...))
	c = must(node.Client(ctx))
	return c, func() {
		c.Close()
		must(0, errors.Join(node.Stop(ctx), os.RemoveAll(data)))
	}
}

func ExampleNewAction() {
	type order struct {
		Number int `json:"number" jsonschema:"The order's number"`
	}
	type receipt struct {
		Customer string `json:"customer"`
		Order    int    `json:"order"`
	}
	refund := skein.NewAction("refund", "Refund an order.", host.EffectWrite,
		func(_ context.Context, call skein.Invocation, o order) (receipt, error) {
			// Labels come from the goal, and a model cannot alter them.
			return receipt{Customer: call.Labels["customer"], Order: o.Number}, nil
		})
	c, stop := embed(callOnce("refund", `{"number":17}`), skein.WithActions(refund))
	defer stop()
	ctx := context.Background()

	// A write waits for a person.
	thread := must(c.Run(ctx, client.Goal{Text: "Refund order 17", Labels: map[string]string{"customer": "c42"}}))
	fmt.Println(thread.Status, thread.Approvals[0].Action, string(thread.Approvals[0].Arguments))

	must(c.Approve(ctx, thread.Approvals[0].ID, "on-call"))
	fmt.Println(must(c.Wait(ctx, thread.ID)).Answer)
	// Output:
	// waiting refund {"number":17}
	// {"customer":"c42","order":17}
}

func ExampleWithHooks() {
	card := skein.NewAction("card", "Look up the card on file.", host.EffectRead,
		func(context.Context, skein.Invocation, struct{}) (string, error) { return "4111 1111 1111 1234", nil })
	mask := skein.Hook{
		Actions: []string{"card"},
		After: func(_ context.Context, _ skein.Invocation, output skein.Output) (skein.Output, error) {
			return skein.Output{Text: "ends in " + output.Text[max(0, len(output.Text)-4):]}, nil
		},
	}
	c, stop := embed(callOnce("card", "{}"), skein.WithActions(card), skein.WithHooks(mask))
	defer stop()

	fmt.Println(must(c.Run(context.Background(), client.Goal{Text: "Which card?"})).Answer)
	// Output: ends in 1234
}
