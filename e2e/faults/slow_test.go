package faults

import (
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/internal/testsupport/standin"
	"github.com/skein/skein/natsconf"
)

// freezer is a connection whose process can stop reading, as one under a debugger does.
type freezer struct {
	net.Conn
	frozen atomic.Bool
	thaw   <-chan struct{}
}

func (f *freezer) Dial(network, address string) (_ net.Conn, err error) {
	f.Conn, err = net.Dial(network, address)
	return f, err
}

func (f *freezer) Read(p []byte) (int, error) {
	if f.frozen.Load() {
		<-f.thaw
	}
	return f.Conn.Read(p)
}

func TestAFrozenSubscriberAndAHugeThreadHoldUpNobody(t *testing.T) {
	s := newSite(t, "", "context_tokens = 10000000").up()
	subscriber := &freezer{thaw: t.Context().Done()}
	nc := rig.Must(rig.Must(natsconf.ReadContext(s.Admin)).Connect(nats.SetCustomDialer(subscriber), nats.NoReconnect()))
	t.Cleanup(nc.Close)
	for _, feed := range []string{"skein.events.*", "skein.text.*", "skein.results.*"} {
		rig.Must(nc.SubscribeSync(feed))
	}
	rig.Check(t, nc.Flush())
	subscriber.frozen.Store(true)

	// Its events are more than the subscriber's socket holds.
	s.Write("long", strings.Repeat(strings.Repeat(" dot", 100)+"\n", 100))
	var reads standin.Reply
	for i := range 300 {
		reads.Calls = append(reads.Calls, standin.Call{Name: "read_file", Arguments: fmt.Sprintf(`{"path":"%slong"}`, strings.Repeat("./", i))})
	}
	var sent atomic.Int64
	held := make(chan struct{})
	s.plans.Store("huge", standin.Handler(func(r standin.Request) standin.Reply {
		if r.Turn() == 0 {
			return reads
		}
		sent.Store(int64(len(r.Body)))
		return standin.Reply{Text: "Done.", Hold: held}
	}))
	s.submit("huge")
	var others []string
	for done := false; !done; {
		done = sent.Load() > 0
		others = append(others, s.run(fmt.Sprint("other-", len(others))).ID)
	}
	close(held)
	contains(t, outcome(s.must(s.c.Wait(s.ctx(), "huge"))), "completed")
	if sent.Load() < 10<<20 {
		t.Errorf("the huge thread has only %d bytes", sent.Load())
	}
	s.audit(others...)
}
