package skein_test

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/skein/skein"
	"github.com/skein/skein/client"
	"github.com/skein/skein/host"
)

// A long thread goes on from its snapshot, in the middle of a run and after it, and leaves none behind.
func TestALongThreadWakesFromItsSnapshot(t *testing.T) {
	t.Parallel()
	const turns, secret = 150, "q7zk3wv9xj5hb2mf8ydp4gtn6lrc"
	type step struct {
		N int `json:"n"`
	}
	count := func(_ context.Context, _ skein.Invocation, s step) (int, error) { return s.N, nil }
	// The answer counts the results in the request, and the messages that ask again.
	model := func(_ context.Context, request skein.ModelRequest) (skein.ModelReply, error) {
		results, again := 0, 0
		for _, message := range request.Messages {
			if message.Role == host.RoleTool {
				results++
			} else if message.Text == "again" {
				again++
			}
		}
		if results > turns {
			return skein.ModelReply{Text: fmt.Sprint(results, again)}, nil
		}
		call := host.Call{Name: "look", Arguments: fmt.Sprintf(`{"n":%d}`, results)}
		if results == turns {
			call.Name = "pay"
		}
		return skein.ModelReply{Calls: []host.Call{call}}, nil
	}
	ctx, data := t.Context(), t.TempDir()
	config := skein.Config{Data: data, Listen: "127.0.0.1:0", Console: new(""), Model: skein.ModelConfig{Func: model}}
	config.Budget.Iterations = new(2 * turns)
	var warnings bytes.Buffer
	node := must(skein.Start(ctx, config, skein.WithLogger(slog.New(slog.NewTextHandler(&warnings, nil))),
		skein.WithActions(skein.NewAction("look", "Look.", host.EffectRead, count), skein.NewAction("pay", "Pay.", host.EffectWrite, count))))
	c := must(node.Client(ctx))
	defer func() {
		c.Close()
		if must(0, node.Stop(context.Background())); strings.Contains(warnings.String(), "snapshot") {
			t.Errorf("the node logged:\n%s", &warnings)
		}
	}()
	snapshots := func() []string {
		return slices.DeleteFunc(must(filepath.Glob(data+"/thread-snapshots/*/*")), func(path string) bool { return strings.HasSuffix(path, ".tmp") })
	}
	answers := func(id, want string) {
		t.Helper()
		if thread := must(c.Wait(ctx, id)); thread.Answer != want {
			t.Fatalf("%s is %s with the answer %q, not %q: %s", id, thread.Status, thread.Answer, want, thread.Detail)
		}
	}

	waiting := must(c.Run(ctx, client.Goal{ID: "long", Text: secret}))
	for deadline := time.Now().Add(time.Minute); len(snapshots()) == 0; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("no snapshot is saved")
		}
	}
	must(c.Approve(ctx, waiting.Approvals[0].ID, "test"))
	answers("long", "151 0")
	must(c.Send(ctx, "long", "again"))
	answers("long", "151 1")
	must(c.Fork(ctx, client.Fork{ID: "long", NewID: "fork", At: must(c.Thread(ctx, "long")).Seq, Message: "again"}))
	answers("fork", "151 2")
	must(c.Send(ctx, "long", "once more"))
	answers("long", "151 1")

	must(c.Delete(ctx, client.Delete{IDs: []string{"long", "fork"}}))
	_ = filepath.WalkDir(data, func(path string, _ fs.DirEntry, _ error) error { // the server removes files meanwhile
		if text, _ := os.ReadFile(path); bytes.Contains(text, []byte(secret[6:22])) {
			t.Errorf("%s has the deleted goal", path)
		}
		return nil
	})
}
