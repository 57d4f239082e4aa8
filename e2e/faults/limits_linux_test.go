package faults

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/skein/skein/client"
	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/internal/testsupport/standin"
	"github.com/skein/skein/protocol"
)

// The limits here are those of docs/limits.md, stated apart from the code.
const (
	kib = 1 << 10
	mib = 1 << 20
)

func text(n int) string { return strings.Repeat("x", n) }

// padded fills the one "…" of a form so that the whole has n bytes.
func padded(form string, n int) string {
	return strings.Replace(form, "…", text(n-len(form)+len("…")), 1)
}

// list joins n copies of an item, each with its number for "#".
func list(item string, n int) string {
	items := make([]string, n)
	for i := range items {
		items[i] = strings.ReplaceAll(item, "#", fmt.Sprint(i))
	}
	return strings.Join(items, ",")
}

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

// refusal sends a body as it is, without the Go client's own checks, and returns the error's code and message.
func (s *site) refusal(nc *nats.Conn, subject, body string) string {
	var reply protocol.ErrorReply
	if rig.Check(s.t, protocol.Unmarshal(rig.Must(nc.RequestWithContext(s.ctx(), subject, []byte(body))).Data, &reply)); reply.Error == nil {
		return ""
	}
	return string(reply.Error.Code) + ": " + reply.Error.Message
}

func TestARequestPassesAtItsLimitAndNotBeyond(t *testing.T) {
	s := newSite(t, "", "context_tokens = 10000000").upCapped()
	s.hold("held")
	s.submit("held")
	s.awaitAsked("held")
	const (
		submit = protocol.SubjectSubmit
		loop   = `package orchestrator;import "github.com/skein/skein/host";func Run(*host.Host,host.Input)host.Outcome{return host.Completed("")}//…`
	)
	with := func(form string, fill func(int) string) func(int) string {
		return func(n int) string { return fmt.Sprintf(form, fill(n)) }
	}
	each := func(item string) func(int) string { return func(n int) string { return list(item, n) } }
	sized := func(form string) func(int) string { return func(n int) string { return padded(form, n) } }
	nc := s.Conn()
	for _, test := range []struct {
		what, subject, code string
		limit               int
		body                func(n int) string
	}{
		{"goal", submit, "too_large", 2 * mib, sized(`held-…`)},
		{"goal", submit, "too_large", 2 * mib, sized(`{"goal":"held-…"}`)},
		{"nested", submit, "too_large", 100, with(`{"goal":"held","output_schema":{"const":%s}}`, func(n int) string { return nested(n - 2) })},
		{"labels", submit, "too_large", 64, with(`{"goal":"held","labels":{%s}}`, each(`"k#":"v"`))},
		{"key", submit, "too_large", kib, with(`{"goal":"held","labels":{"%s":"v"}}`, text)},
		{"value", submit, "too_large", kib, with(`{"goal":"held","labels":{"k":"%s"}}`, text)},
		{"actions", submit, "too_large", 1024, with(`{"goal":"held","actions":[%s]}`, each(`"tool__*"`))},
		{"leases", submit, "too_large", 1024, with(`{"goal":"held","leases":[%s]}`, each(`{"actions":"tool__*","uses":#}`))},
		{"output_schema", submit, "too_large", 256 * kib, with(`{"goal":"held","output_schema":%s}`, sized(`{"title":"…"}`))},
		{"text", protocol.SubjectSignal, "too_large", 2 * mib, with(`{"id":"held","signal":"inject","text":"%s"}`, text)},
		{"document", protocol.SubjectMemoryAdd, "too_large", 256 * kib, with(`{"type":"note","title":"t","scope":"s","text":"%s"}`, text)},
		{"source", protocol.SubjectCheck, "invalid", mib, with(`{"files":{"loop.go":%s}}`, func(n int) string { return string(protocol.Marshal(padded(loop, n))) })},
		{"files", protocol.SubjectCheck, "invalid", 64, with(`{"files":{"loop.go":`+string(protocol.Marshal(loop))+`,%s}}`, func(n int) string { return list(`"f#.go":"package orchestrator"`, n-1) })},
	} {
		if got := s.refusal(nc, test.subject, test.body(test.limit)); got != "" {
			t.Errorf("%s at %d: %s", test.what, test.limit, got)
		}
		contains(t, s.refusal(nc, test.subject, test.body(test.limit+1)), test.code+": ", test.what, fmt.Sprint(test.limit))
	}
	contains(t, s.refusal(nc, submit, text(30*mib)), "too_large")
	contains(t, s.refusal(nc, protocol.SubjectThreads, nested(10*mib)), "too_large")

	for range 99 { // the table has sent one
		s.must(s.c.Send(s.ctx(), "held", "more"))
	}
	contains(t, s.refusal(nc, protocol.SubjectSignal, `{"id":"held","signal":"inject","text":"more"}`), "busy: ", "100")

	if threads := rig.Must(s.c.ThreadPage(s.ctx(), client.Filter{})).Threads; len(threads) != 10 {
		t.Errorf("10 goals were within the limits, and there are %d threads", len(threads))
	}
}

func TestAReplyPassesAtItsLimitAndNotBeyond(t *testing.T) {
	s := newSite(t, "", "context_tokens = 10000000").upCapped()
	s.Write("a", "A.")
	batch := func(n int) (reply standin.Reply) {
		for i := range n {
			reply.Calls = append(reply.Calls, standin.Call{Name: "read_file", Arguments: fmt.Sprintf(`{"path":"%sa"}`, strings.Repeat("./", i))})
		}
		return reply
	}
	for id, test := range map[string]struct {
		reply standin.Reply
		want  []string
	}{
		"answer":     {standin.Reply{Text: text(mib)}, []string{"completed"}},
		"longAnswer": {standin.Reply{Text: text(mib + 1)}, []string{"failed invalid_output", "1048576"}},
		"calls":      {batch(1000), []string{"completed", "A."}},
		"moreCalls":  {batch(1001), []string{"failed model_error", "limit is 1000"}},
		"deep":       {call("tool__read", `{"tag":`+nested(99)+`}`), []string{"completed", "string"}},
		"deeper":     {call("tool__read", `{"tag":`+nested(100)+`}`), []string{"completed", "100 deep"}},
	} {
		s.plan(id, test.reply)
		contains(t, outcome(s.run(id)), test.want...)
	}
}

func TestATwentyMegabyteResultCanBeReadToItsEnd(t *testing.T) {
	const size = 20_000_000
	s := newSite(t, "", "").upCapped()
	s.plans.Store("big", standin.Handler(func(r standin.Request) standin.Reply {
		switch r.Turn() {
		case 0:
			return order{Tag: "big", Bytes: size}.to("write")
		case 1:
			_, id, _ := strings.Cut(r.Last().Text, `read_output with {"id": `)
			id, _, _ = strings.Cut(id, ",")
			return call("read_output", fmt.Sprintf(`{"id":%s,"offset":%d}`, id, size))
		}
		return standin.Reply{Text: r.Last().Text}
	}))
	contains(t, outcome(s.run("big")), "completed", "dot the end")
	s.audit()
}

func TestAFullNodeIsBusyAndItsQueueLosesNothing(t *testing.T) {
	const most = 4
	s := newSite(t, fmt.Sprint("max_threads = ", most), "").upCapped()
	release := s.hold("held")
	nc := s.Conn()
	c := client.New(nc)

	answers := make(chan error)
	for i := range 200 {
		go func() {
			_, err := c.Submit(t.Context(), goal(fmt.Sprint("held-", i)))
			answers <- err
		}()
	}
	taken := 0
	for range 200 {
		if err := <-answers; err == nil {
			taken++
		} else if !errors.Is(err, client.ErrBusy) || !strings.Contains(err.Error(), "max_threads") {
			t.Error(err)
		}
	}
	if stored := len(rig.Must(s.c.ThreadPage(s.ctx(), client.Filter{})).Threads); taken != most || stored != most {
		t.Errorf("a node with room for %d took %d goals and has %d threads", most, taken, stored)
	}

	// More than a node takes from the queue at once, so that some are in its hands at the crash and some are not.
	const queued = 400
	for i := range queued {
		rig.Check(t, enqueue(nc, fmt.Sprint("held-queued-", i), rig.Patience))
	}
	s.Kill()
	s.up()
	release()
	s.until("every goal has completed", func() bool {
		return slices.ContainsFunc(rig.Must(s.c.Stats(s.ctx(), client.StatsRequest{})), func(g client.Group) bool {
			return g.Threads == taken+queued && g.Statuses[client.StatusCompleted] == g.Threads
		})
	})
}

// In memory, and parsed, they would take the node past its cap.
func TestLargeGoalsWaitOnDisk(t *testing.T) {
	s := newSite(t, "max_threads = 500", "context_tokens = 10000000\nmax_concurrent = 1").upCapped()
	s.hold("held")
	nc, body := s.Conn(), []byte(padded(`{"priority":"interactive","goal":"held-…"}`, 2*mib))
	for i := range 150 {
		ack, err := nc.RequestWithContext(s.ctx(), protocol.SubjectGoals, body)
		rig.Check(t, err)
		contains(t, string(ack.Data), fmt.Sprintf(`"seq":%d`, i+1))
	}
	inFlight := func() int { return len(rig.Must(s.c.ThreadPage(s.ctx(), client.Filter{})).Threads) }
	s.until("32 MiB of goals are in flight", func() bool { return inFlight() >= 16 })
	contains(t, s.refusal(nc, protocol.SubjectSubmit, "held"), "busy: ", "MiB", "max_threads")
	// A goal's text is a little smaller than its event, so one more may have got in before they were stored.
	if n := inFlight(); n > 17 {
		t.Errorf("%d goals are in flight", n)
	}
}

func TestLongHistoriesFillANode(t *testing.T) {
	s := newSite(t, "max_threads = 500", "context_tokens = 10000000").upCapped()
	held := make(chan struct{})
	s.plans.Store("long", standin.Handler(func(r standin.Request) standin.Reply {
		if r.Turn() > 0 {
			return standin.Reply{Text: "Done.", Hold: held}
		}
		reply := order{Tag: idOf(r)}.to("read")
		reply.Text = strings.Repeat("long", mib/2+1)
		return reply
	}))
	var ids []string
	for i := range 16 {
		ids = append(ids, fmt.Sprint("long-", i))
		s.submit(ids[i])
	}
	isFullAfter := func(requestsEach int) {
		s.until("each thread waits for its second reply", func() bool { return len(s.model.Requests()) == requestsEach*len(ids) })
		contains(t, s.refusal(s.Conn(), protocol.SubjectSubmit, "more"), "busy: ", "32 MiB of events")
	}
	isFullAfter(2)
	// Histories that are loaded count like those that grew.
	s.Kill()
	s.up()
	isFullAfter(3)
	close(held)
	for _, id := range ids {
		contains(t, outcome(s.must(s.c.Wait(s.ctx(), id))), "completed")
	}
	contains(t, outcome(s.run("more")), "completed")
}

func TestRequestsThatWaitForOneThread(t *testing.T) {
	s := newSite(t, "", "").upCapped()
	release := s.hold("held")
	s.submit("held")
	nc, inbox := s.Conn(), nats.NewInbox()
	replies := rig.Must(nc.SubscribeSync(inbox))
	wait := func(header nats.Header) {
		rig.Check(t, nc.PublishMsg(&nats.Msg{Subject: protocol.SubjectWait, Reply: inbox, Header: header, Data: []byte(`{"id":"held"}`)}))
	}
	next := func() string { return string(rig.Must(replies.NextMsgWithContext(s.ctx())).Data) }

	wait(nats.Header{protocol.HeaderTimeout: {"soon"}})
	contains(t, next(), `"invalid"`, protocol.HeaderTimeout, "soon")

	// A client that asks again and again leaves nothing behind.
	hasty := nats.Header{protocol.HeaderTimeout: {"1ns"}}
	wait(hasty)
	for range 200 {
		wait(hasty)
		contains(t, next(), `"unavailable"`, protocol.HeaderTimeout)
	}
	wait(nil)
	contains(t, next(), `"unavailable"`)

	for range 128 {
		wait(nil)
	}
	contains(t, next(), `"busy"`, "128")
	release()
	for range 128 {
		contains(t, next(), `"completed"`)
	}
}
