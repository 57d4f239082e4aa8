package cluster

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/natsconf"
	"github.com/skein/skein/protocol"
)

// siteInAccount has one node that has not started, on a server with these settings and an account with these limits.
func siteInAccount(t *testing.T, settings, limits string) *site {
	options := &server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, StoreDir: t.TempDir(), NoSigs: true}
	rig.Check(t, options.ProcessConfigString(fmt.Sprintf("%s\naccounts { A { jetstream {%s}, users: [{user: node, password: pnode}] } }", settings, limits)))
	nats := rig.Must(server.NewServer(options))
	nats.Start()
	t.Cleanup(func() { nats.Shutdown(); nats.WaitForShutdown() })
	rig.Check(t, rig.Unless(nats.ReadyForConnections(rig.Patience), "NATS has not started"))

	w := newWorld(t, "127.0.0.1")
	n := newNode(t, "n1", fmt.Sprintf("[nats]\nurl = %q\nuser = 'node'\npassword_env = 'NODE_PASSWORD'\n", nats.ClientURL())+w.config("n1"))
	n.Write("admin.json", string(protocol.Marshal(natsconf.Context{URL: nats.ClientURL(), User: "node", Password: "pnode"})))
	n.Admin = n.Path("admin.json")
	return &site{world: w, tb: t, nodes: []*rig.Node{n}, goals: map[string]int{}}
}

const roomyServer = "max_payload: 32MiB\njetstream { max_file_store: 100GB }"

func TestAnAccountThatIsTooSmallIsRefusedAtOnce(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ settings, limits, says string }{
		{"jetstream {}", "", "max_payload is 1048576 bytes; set it to 33554432"},
		{roomyServer, "max_streams: 10, max_consumers: 2, max_file: 1MiB", "max_streams from 10 to 20, and max_consumers from 2 to 10, and max_file from 1.0 MiB to 64 MiB"},
		{roomyServer, "max_bytes_required: true, max_file: 100MiB, disk_max_stream_bytes: 1MiB", "max_file from 100 MiB to 1.0 GiB, and disk_max_stream_bytes from 1.0 MiB to 48 MiB"},
		{"max_payload: 32MiB\njetstream { max_file_store: 1GB }", "max_bytes_required: true", "a max_file that the servers can hold"},
	} {
		if output, status := siteInAccount(t, c.settings, c.limits).nodes[0].Try("node"); status != 1 || !strings.Contains(output, c.says) {
			t.Errorf("with %q the node exits %d:\n%s", c.limits, status, output)
		}
	}
}

func TestTheSmallestAccountWorks(t *testing.T) {
	t.Parallel()
	s := siteInAccount(t, "max_payload: 32MiB\njetstream { max_file_store: 100GB, limits { max_ack_pending: 100, max_request_batch: 2 } }",
		"max_bytes_required: true, max_streams: 20, max_consumers: 10, max_ack_pending: 1000, max_file: 1GiB, disk_max_stream_bytes: 48MiB")
	n := s.nodes[0]
	for range 2 {
		n.Start()
		s.begin(n, 10, 2)
		s.audit(n)
		n.Stop()
	}
}
