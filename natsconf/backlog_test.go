package natsconf

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/skein/skein/protocol"
)

// Each subscriber stays far below the limit of one connection, and together they are far above the budget.
func TestSubscribersThatStopReadingShareOneBudget(t *testing.T) {
	const stalled, messages = 40, 16
	s := start(t, Config{Dir: t.TempDir(), Listen: anyPort})
	subject, credentials := protocol.TextPrefix+"t1", s.Context(Client)
	for range stalled {
		conn := must(net.Dial("tcp", strings.TrimPrefix(s.URL(), "nats://")))
		defer conn.Close()
		must(fmt.Fprintf(conn, "CONNECT {\"user\":%q,\"pass\":%q}\r\nSUB %s 1\r\n", credentials.User, credentials.Password, subject))
	}
	reader := must(credentials.Connect())
	defer reader.Close()
	read := must(reader.SubscribeSync(subject))
	eventually(t, func() error {
		if subscribed := must(s.nats.Load().Connz(&server.ConnzOptions{Account: "SKEIN_CLIENT", FilterSubject: subject})).NumConns; subscribed != stalled+1 {
			return fmt.Errorf("%d clients have subscribed", subscribed)
		}
		return nil
	})
	for range messages {
		check(t, s.guard.Publish(subject, make([]byte, 1<<20)))
		must(read.NextMsg(patience))
	}
	eventually(t, func() error {
		unread := 0
		for _, client := range must(s.nats.Load().Connz(nil)).Conns {
			unread += client.Pending
		}
		if unread > backlogBudget {
			return fmt.Errorf("%d bytes wait to be sent", unread)
		}
		return nil
	})
	if slow := s.nats.Load().NumSlowConsumers(); slow > 0 {
		t.Errorf("%d clients stayed until the server's own deadline", slow)
	}
}
