package e2e

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/internal/testsupport/standin"
	"github.com/skein/skein/protocol"
)

// flakyLink carries a node's connections to a NATS server of the test's own.
type flakyLink struct {
	net.Listener
	target string

	mu sync.Mutex
	// trigger, once a node sends it, is lost and takes the link down for two seconds.
	trigger []byte
	back    time.Time
}

func (l *flakyLink) passes(data []byte) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.trigger != nil && bytes.Contains(data, l.trigger) {
		l.trigger, l.back = nil, time.Now().Add(2*time.Second)
	}
	return time.Now().After(l.back)
}

// arm sets the trigger, and returns the one before if that was never sent.
func (l *flakyLink) arm(trigger []byte) (unsent string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	unsent, l.trigger = string(l.trigger), trigger
	return unsent
}

func (l *flakyLink) carry(node net.Conn) {
	defer node.Close()
	nats, err := net.Dial("tcp", l.target)
	if err != nil {
		return
	}
	defer nats.Close()
	go io.Copy(node, nats) //nolint:errcheck // it ends with either connection
	for buffer := make([]byte, 1<<16); ; {
		n, err := node.Read(buffer)
		if err != nil || !l.passes(buffer[:n]) {
			return
		}
		_, _ = nats.Write(buffer[:n]) // the node notices
	}
}

func startFlakyLink(t *testing.T) *flakyLink {
	nats := rig.Must(server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: t.TempDir(), MaxPayload: protocol.MaxMessageBytes, NoSigs: true,
	}))
	nats.Start()
	t.Cleanup(nats.Shutdown)
	equal(t, "NATS is ready", nats.ReadyForConnections(rig.Patience), true)
	l := &flakyLink{Listener: rig.Must(net.Listen("tcp", "127.0.0.1:0")), target: nats.Addr().String()}
	t.Cleanup(func() { l.Close() })
	go func() {
		for node, err := l.Accept(); err == nil; node, err = l.Accept() {
			go l.carry(node)
		}
	}()
	return l
}

func TestNATSIsAwayDuringRecovery(t *testing.T) {
	t.Parallel()
	for moment, trigger := range map[string]string{
		"opening the data":    "SKEIN_META",
		"taking the leases":   "SKEIN_LEASES",
		"fencing the journal": "store.journal.",
		"loading the thread":  "store.log.a",
		"storing the result":  "outcome_unknown",
	} {
		t.Run(moment, func(t *testing.T) {
			t.Parallel()
			link := startFlakyLink(t)
			s := newSite(t, standin.OpenAI, fmt.Sprintf("[nats]\nurl = 'nats://%s'", link.Addr()))
			s.Write("admin.json", fmt.Sprintf(`{"url": "nats://%s"}`, link.target))
			s.Admin = s.Path("admin.json")
			s.up()
			th := s.begin("a")
			th.asked().call(heldTool("write", "once"))
			s.lab.held()
			s.down()
			link.arm([]byte(trigger))
			s.up()
			th.finish()
			equal(t, "the trigger that was never sent", link.arm(nil), "")
			equal(t, "outcomes", th.outcomes(), "outcome_unknown")
			s.lab.saw("once")
		})
	}
}
