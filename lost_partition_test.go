package skein

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/skein/skein/client"
)

func startEchoNode(t *testing.T) *Node {
	t.Helper()
	answer := func(context.Context, ModelRequest) (ModelReply, error) { return ModelReply{Text: "done"}, nil }
	config := Config{Data: t.TempDir(), Listen: "127.0.0.1:0", Console: new(""), Model: ModelConfig{Func: answer}}
	node, err := Start(t.Context(), config, WithLogger(slog.New(slog.DiscardHandler)))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = node.Stop(context.Background()) })
	return node
}

// writeJournal fences the partition's owner: its next append finds a message that is not its own.
func writeJournal(t *testing.T, node *Node, data []byte) {
	t.Helper()
	if _, err := node.conn.Request("store.journal.0", data, time.Minute); err != nil {
		t.Fatal(err)
	}
}

func TestSingleNodeTakesALostPartitionAgain(t *testing.T) {
	t.Parallel()
	node := startEchoNode(t)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	c, err := node.Client(ctx)
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	for range 3 {
		writeJournal(t, node, nil)
		if thread, err := c.Run(ctx, client.Goal{Text: "Hello"}); err != nil || thread.Answer != "done" {
			t.Fatalf("after the fence: %+v, %v", thread, err)
		}
	}
}

func TestSingleNodeStopsIfAPartitionCannotBeRecovered(t *testing.T) {
	t.Parallel()
	node := startEchoNode(t)
	c, err := node.Client(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	writeJournal(t, node, []byte("this is no journal entry"))
	go func() { _, _ = c.Run(t.Context(), client.Goal{Text: "Hello"}) }()
	select {
	case <-node.Done():
	case <-time.After(time.Minute):
		t.Fatal("the node is still up")
	}
	if err := node.Err(); err == nil || !strings.Contains(err.Error(), "cannot keep partition 0") {
		t.Fatalf("the node stopped with %v", err)
	}
}
