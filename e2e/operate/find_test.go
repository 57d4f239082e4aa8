package operate

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/skein/skein/client"
	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/events"
	"github.com/skein/skein/natsconf"
	"github.com/skein/skein/protocol"
)

func TestFiltersAndStats(t *testing.T) {
	s := start(t, newWorld(t).node(t, ""))
	s.run("a", "say a", client.StatusCompleted, "customer=c1", "tier=gold")
	s.run("b", "fail b", client.StatusFailed, "customer=c1")
	middle := s.run("c", "ask c", client.StatusWaiting, "customer=c2").CreatedAt.Format(time.RFC3339Nano)
	s.Skein("run", "--id", "d", "--agent", "billing", "say d")

	for filter, want := range map[string]string{
		"": "a b c d", "--status completed": "a d", "--reason model_auth": "b", "--agent billing": "d",
		"--label customer=c1": "a b", "--label customer=c1 --label tier=gold": "a", "--label customer=c1 --status waiting": "",
		"--since " + middle: "c d", "--until " + middle: "a b", "--since 1h": "a b c d", "--until 1h": "",
	} {
		equal(t, filter, ids(s.Node, strings.Fields(filter)...), words(want))
	}
	first := rig.Must(s.c.ThreadPage(s.ctx, client.Filter{Limit: 3}))
	s.run("e", "say e", client.StatusCompleted)
	rest := rig.Must(s.c.ThreadPage(s.ctx, client.Filter{Cursor: first.Cursor})).Threads
	equal(t, "pages", []any{first.Threads[0].ID, len(first.Threads), rest[0].ID, len(rest)}, []any{"d", 3, "a", 1})

	var c1 client.Group
	rig.Check(t, protocol.Unmarshal([]byte(strings.Split(s.Skein("stats", "--json", "--by", "label:customer"), "\n")[1]), &c1))
	equal(t, "the group", fmt.Sprintln(c1.Key, c1.Statuses, c1.Reasons, c1.Usage.Tokens(), c1.Usage.USD), "c1 map[completed:1 failed:1] map[model_auth:1] 1010 0.001\n")
	for by, groups := range map[string]int{"agent": 2, "version": 1} {
		equal(t, "groups by "+by, strings.Count(s.Skein("stats", "--json", "--by", by), "\n"), groups)
	}

	exits(s.Node, 2, "unknown status", "threads", "--status", "done")
	exits(s.Node, 2, "not an age", "threads", "--since", "lately")
	if _, err := s.c.ThreadPage(s.ctx, client.Filter{Cursor: "?"}); !errors.Is(err, client.ErrInvalid) {
		t.Errorf("a made-up cursor: %v", err)
	}
}

func TestRetryAfterAnOutage(t *testing.T) {
	w := newWorld(t)
	s := start(t, w.node(t, ""))
	w.down.Store(true)
	var failed []string
	for i := range 12 {
		failed = append(failed, fmt.Sprintf("t%02d", i))
		s.run(failed[i], "append "+failed[i], client.StatusFailed)
	}
	s.run("other", "fail", client.StatusFailed)
	exits(s.Node, 1, "nothing was retried", "retry", "t00", "nobody")

	// Requests are held until max_concurrent of them are in, and a little longer, in which more would arrive.
	var inFlight, over atomic.Int64
	full := make(chan struct{})
	fill := sync.OnceFunc(func() { time.AfterFunc(200*time.Millisecond, func() { close(full) }) })
	w.during.Store(new(func() {
		defer inFlight.Add(-1)
		if n := inFlight.Add(1); n > 3 {
			over.Add(1)
		} else if n == 3 {
			fill()
		}
		select {
		case <-full:
		case <-s.ctx.Done():
		}
	}))
	w.down.Store(false)
	output, err := s.Command(s.ctx, "sh", "-c", `"$0" threads --reason model_unavailable --since 24h --ids | "$0" retry -`, s.Binary).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	for _, id := range failed {
		rig.Must(s.c.Wait(s.ctx, id))
	}
	equal(t, "completed", ids(s.Node, "--status", "completed"), failed)
	equal(t, "still failed", ids(s.Node, "--status", "failed"), words("other"))
	equal(t, "effects", words(s.Read("effects")), failed)
	equal(t, "requests past max_concurrent", over.Load(), 0)
}

func TestADurableConsumerMissesNoResultAcrossKills(t *testing.T) {
	s := start(t, newWorld(t).node(t, ""))
	const goals = 60
	consumer := rig.Must(client.Connect(natsconf.ContextPath(s.Path("data"), natsconf.Client)))
	defer consumer.Close()
	// A result that was on its way at a kill comes again after this time.
	rig.Must(rig.Must(jetstream.New(s.Conn())).CreateConsumer(s.ctx, protocol.ResultsStream,
		jetstream.ConsumerConfig{Durable: "billing", AckPolicy: jetstream.AckExplicitPolicy, AckWait: time.Second}))
	for i := range goals {
		// The reply comes once the end is in the journal, which is before its result is flushed.
		if s.run(fmt.Sprint("t", i), "say it", client.StatusCompleted); i%20 == 10 {
			s.Kill()
			s.Start()
		}
	}
	seen, enough := map[string]bool{}, errors.New("enough")
	killOnce := sync.OnceFunc(func() { s.Kill(); s.Start() })
	err := consumer.Results(s.ctx, "billing", func(thread client.Thread) error {
		switch seen[thread.ID] = true; len(seen) {
		case goals / 2:
			killOnce()
		case goals:
			return enough
		}
		return nil
	})
	if !errors.Is(err, enough) {
		t.Fatalf("%d of %d results, then %v", len(seen), goals, err)
	}
}

func TestAnApproverDecidesAndNoMore(t *testing.T) {
	s := start(t, newWorld(t).node(t, ""))
	as := func(role natsconf.Role, args ...string) []string {
		return append(args, "--context", natsconf.ContextPath("data", role))
	}
	for id, verb := range map[string]string{"yes": "approve", "no": "deny"} {
		approval := s.run(id, "ask "+id, client.StatusWaiting).Approvals[0].ID
		exits(s.Node, 0, approval, as(natsconf.Approver, "approvals")...)
		exits(s.Node, 1, "permission denied", as(natsconf.Client, verb, approval)...)
		s.Skein(as(natsconf.Approver, verb, approval, "--by", "on-call", "--reason", "ticket 7")...)
		rig.Must(s.c.Wait(s.ctx, id))

		var decided events.ApprovalDecided
		rig.Check(t, protocol.Unmarshal([]byte(s.Skein("events", id, "--json", "--type", "approval_decided")), &decided))
		equal(t, "the decision", []any{decided.Approved, decided.By, decided.Reason}, []any{id == "yes", "on-call", "ticket 7"})
		_, err := os.Stat(s.Path(id))
		equal(t, "the file exists", err == nil, id == "yes")
	}
	exits(s.Node, 1, "permission denied", as(natsconf.Approver, "delete", "yes")...)
	exits(s.Node, 1, "permission denied", as(natsconf.Approver, "backup", "file")...)
}
