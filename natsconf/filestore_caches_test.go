package natsconf

import (
	"bytes"
	"fmt"
	"reflect"
	"runtime/debug"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
)

func TestOnlyAFewBlocksStayInMemory(t *testing.T) {
	s := start(t, Config{Dir: t.TempDir(), Listen: anyPort})
	nc := must(s.NodeConn())
	defer nc.Close()
	js, ctx := must(jetstream.New(nc)), t.Context()
	stream := must(js.CreateStream(ctx, jetstream.StreamConfig{Name: "S", Subjects: []string{"s.*"}, MaxMsgsPerSubject: 9}))
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // a collection would drop the blocks too
	const messages = 48
	body := func(n int) []byte { return bytes.Repeat([]byte{byte(n)}, 900<<10) }
	for n := range messages {
		must(js.Publish(ctx, fmt.Sprint("s.", n), body(n)))
	}
	store := reflect.ValueOf(must(openReplica(must(s.nats.Load().LookupAccount(nodeAccount)), "S")).messages)
	count := func() (all, cached int) {
		lockOf(store, "mu").RLock()
		defer lockOf(store, "mu").RUnlock()
		blocks := privateField(store, "blks")
		return blocks.Len(), len(cachedOf(blocks))
	}
	if all, _ := count(); all < cachedBlocks+3 {
		t.Fatalf("the stream has only %d blocks", all)
	}

	// The server finds and removes messages by subject in the blocks that it was made to forget.
	for n := range messages {
		subject := fmt.Sprint("s.", n)
		if !bytes.Equal(must(stream.GetLastMsgForSubject(ctx, subject)).Data, body(n)) {
			t.Fatalf("message %d has changed", n)
		}
		if n%2 == 1 {
			check(t, stream.Purge(ctx, jetstream.WithPurgeSubject(subject)))
		}
	}
	if left := must(stream.Info(ctx)).State.Msgs; left != messages/2 {
		t.Errorf("%d messages are left", left)
	}
	trimCaches(store)
	if all, cached := count(); cached > cachedBlocks {
		t.Errorf("%d of %d blocks are in memory", cached, all)
	}
}
