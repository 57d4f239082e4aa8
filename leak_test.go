package skein_test

import (
	"context"
	"log/slog"
	"net/http"
	"testing"

	"go.uber.org/goleak"

	"github.com/skein/skein"
	"github.com/skein/skein/client"
	"github.com/skein/skein/internal/testsupport/standin"
)

// It is not parallel, so every new goroutine is its own.
func TestAStoppedNodeLeavesNoGoroutine(t *testing.T) {
	replies := map[string]standin.Reply{
		"code":     {Text: "```repl\nCall(\"memory_search\", map[string]any{\"query\": \"tea\"})\n```"},
		"child":    {Calls: []standin.Call{{Name: "spawn_thread", Arguments: `{"goal":"code"}`}}},
		"approval": {Calls: []standin.Call{{Name: "shell", Arguments: `{"command":"echo hi"}`}}},
		"hang":     {Text: "One two three.", Hold: make(chan struct{}), HoldAfter: 2},
	}
	model := standin.Start(t, func(r standin.Request) standin.Reply {
		if reply, planned := replies[r.Last().Text]; planned {
			return reply
		}
		return standin.Reply{Text: "Done."}
	})
	config := skein.Config{
		Dir: t.TempDir(), Data: t.TempDir(), Listen: "127.0.0.1:0", Console: new("127.0.0.1:0"),
		Model: skein.ModelConfig{Provider: "openai", Name: "stand-in", BaseURL: model.BaseURL(standin.OpenAI)},
	}
	ctx, before := t.Context(), goleak.IgnoreCurrent()

	// The second node recovers what the first left unfinished.
	for _, id := range []string{"first", "second"} {
		node := must(skein.Start(ctx, config, skein.WithLogger(slog.New(slog.DiscardHandler))))
		c := must(node.Client(ctx))
		must(c.AddMemory(ctx, client.Document{Type: "note", Title: "Tea", Text: "It is green."}))
		for _, goal := range []string{"code", "child", "approval"} {
			thread := must(c.Run(ctx, client.Goal{Text: goal}))
			if goal == "approval" {
				must(c.Approve(ctx, thread.Approvals[0].ID, "the test"))
				thread = must(c.Wait(ctx, thread.ID))
			}
			if thread.Answer != "Done." {
				t.Errorf("%+v", thread)
			}
		}
		pieces := must(c.Text(ctx, id))
		must(c.Submit(ctx, client.Goal{ID: id, Text: "hang"}))
		<-pieces
		must(c.Run(ctx, client.Goal{Text: "approval"}))
		page, err := http.Get(node.ConsoleURL())
		must(0, err)
		page.Body.Close()
		c.Close()
		must(0, node.Stop(context.Background()))
	}
	goleak.VerifyNone(t, before)
}
