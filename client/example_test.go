package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/skein/skein"
	"github.com/skein/skein/client"
	"github.com/skein/skein/events"
)

// exampleNode stands for a running "skein node". A script plays its model.
func exampleNode() (contextFile string, stop func()) {
	dir := must(os.MkdirTemp("", "skein"))
	node := must(skein.Start(context.Background(), skein.Config{
		Dir: "testdata", Data: dir, Listen: "127.0.0.1:0", Console: new(""),
		Model: skein.ModelConfig{Provider: "script", Script: "script.json"},
	}, skein.WithLogger(slog.New(slog.DiscardHandler))))
	return filepath.Join(dir, "client.json"), func() {
		if err := errors.Join(node.Stop(context.Background()), os.RemoveAll(dir)); err != nil {
			log.Print(err)
		}
	}
}

func Example() {
	contextFile, stop := exampleNode()
	defer stop()
	ctx := context.Background()

	c, err := client.Connect(contextFile)
	if err != nil {
		panic(err)
	}
	defer c.Close()

	thread, err := c.Run(ctx, client.Goal{ID: "order-17", Text: "Where is order 17?"})
	if err != nil {
		panic(err)
	}
	fmt.Println(thread.Status, thread.Answer)

	_, err = c.Run(ctx, client.Goal{ID: "order-17", Text: "Something else"})
	fmt.Println(errors.Is(err, client.ErrConflict))
	// Output:
	// completed It ships today.
	// true
}

func ExampleClient_Follow() {
	contextFile, stop := exampleNode()
	defer stop()
	ctx := context.Background()
	c := must(client.Connect(contextFile))
	defer c.Close()

	thread := must(c.Submit(ctx, client.Goal{Text: "Where is order 17?"}))
	for event, err := range c.Follow(ctx, thread.ID, 0) {
		if err != nil {
			panic(err)
		}
		switch body := event.Body.(type) {
		case *events.ActionFinished:
			fmt.Println(body.Action, "gave", body.Output)
		case *events.RunEnded:
			fmt.Println(body.Answer)
			return
		}
	}
	// Output:
	// find_order gave packed
	// It ships today.
}

func ExampleClient_Results() {
	contextFile, stop := exampleNode()
	defer stop()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	c := must(client.Connect(contextFile))
	defer c.Close()

	must(c.Submit(ctx, client.Goal{ID: "order-17", Text: "Where is order 17?"}))
	err := c.Results(ctx, "mailer", func(thread client.Thread) error {
		fmt.Println(thread.ID, thread.Status)
		cancel() // a service would go on
		return nil
	})
	fmt.Println(err)
	// Output:
	// order-17 completed
	// context canceled
}
