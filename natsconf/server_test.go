package natsconf

import (
	"bytes"
	"errors"
	"net"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/skein/skein/internal/service"
	"github.com/skein/skein/protocol"
)

const anyPort = "127.0.0.1:0"

func start(t testing.TB, config Config) *Server {
	t.Helper()
	config.Access = service.Access()
	s, err := Start(t.Context(), config)
	check(t, err)
	t.Cleanup(s.Close)
	return s
}

func TestAccessOnOneNode(t *testing.T) {
	s := start(t, Config{Dir: t.TempDir(), Listen: anyPort})
	testAccess(t, newSite(t, must(s.NodeConn()), 1, s.Context))
}

func TestRestartKeepsCredentialsAndData(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "données d'été")
	check(t, os.Mkdir(dir, 0o755))
	first := start(t, Config{Dir: dir, Listen: anyPort})
	nc := must(first.NodeConn())
	must(must(jetstream.New(nc)).CreateStream(t.Context(), jetstream.StreamConfig{Name: "KEPT"}))
	nc.Close()
	first.Close()
	check(t, os.Chmod(ContextPath(dir, Admin), 0o644))

	second := start(t, Config{Dir: dir, Listen: strings.TrimPrefix(first.URL(), "nats://")})
	other := start(t, Config{Dir: t.TempDir(), Listen: anyPort})
	if mode := must(os.Stat(dir)).Mode().Perm(); mode != 0o700 {
		t.Errorf("the data folder has mode %o", mode)
	}
	for _, role := range Roles() {
		if mode := must(os.Stat(ContextPath(dir, role))).Mode(); mode != 0o600 {
			t.Errorf("%s.json has mode %o", role, mode)
		}
		stored := must(ReadContext(ContextPath(dir, role)))
		if stored != first.Context(role) || stored.Password == other.Context(role).Password {
			t.Errorf("%s: the credentials changed, or another node has the same", role)
		}
		must(stored.Connect()).Close()
	}
	nc = must(second.NodeConn())
	defer nc.Close()
	must(must(jetstream.New(nc)).Stream(t.Context(), "KEPT"))
}

func TestSettings(t *testing.T) {
	s := start(t, Config{Dir: t.TempDir(), Listen: anyPort})
	if !s.nats.Load().JetStreamConfig().SyncAlways {
		t.Error("JetStream acknowledges writes before they are on disk")
	}
	for account, subjects := range map[string][]string{"SKEIN_NODE": {"skein.api.>", "skein.admin.>"}, "SKEIN_TOOL": {"_GR_.tools.>"}} {
		for _, subject := range subjects {
			if got := must(must(s.nats.Load().LookupAccount(account)).ServiceExportResponseThreshold(subject)); got < 365*24*time.Hour {
				t.Errorf("replies to %s are dropped after %v", subject, got)
			}
		}
	}
	node, client := must(s.NodeConn()), must(s.Context(Client).Connect())
	defer node.Close()
	defer client.Close()
	largest := bytes.Repeat([]byte("x"), protocol.MaxMessageBytes)
	must(node.Subscribe(protocol.SubjectBlob, func(msg *nats.Msg) { _ = msg.Respond(largest) }))
	check(t, node.Flush())
	if reply := must(client.Request(protocol.SubjectBlob, nil, patience)); !bytes.Equal(reply.Data, largest) {
		t.Errorf("the reply has %d bytes", len(reply.Data))
	}
}

func TestStartRefuses(t *testing.T) {
	taken := must(net.Listen("tcp", anyPort))
	defer taken.Close()
	busy := t.TempDir()
	start(t, Config{Dir: busy, Listen: anyPort})
	file := ContextPath(busy, Admin)
	cluster := func(listen, peer, secret string) *Cluster {
		return &Cluster{Name: "n1", Listen: listen, Peers: []string{peer}, Secret: secret}
	}
	own := taken.Addr().String()
	for name, test := range map[string]struct {
		config Config
		is     error
		says   string
	}{
		"port in use":            {Config{Listen: own}, syscall.EADDRINUSE, own},
		"route port in use":      {Config{Listen: anyPort, Cluster: cluster(own, own, sharedSecret)}, syscall.EADDRINUSE, own},
		"folder in use":          {Config{Dir: busy, Listen: anyPort}, ErrInUse, busy},
		"folder cannot be made":  {Config{Dir: filepath.Join(file, "data"), Listen: anyPort}, syscall.ENOTDIR, "--data"},
		"no port":                {Config{Listen: "localhost"}, nil, "a host and a port"},
		"every interface":        {Config{Listen: ":0"}, nil, "trusted_network"},
		"routes beyond loopback": {Config{Listen: anyPort, Cluster: cluster("0.0.0.0:0", own, sharedSecret)}, nil, "trusted_network"},
		"short secret":           {Config{Listen: anyPort, Cluster: cluster(anyPort, own, "hunter2")}, nil, "at least 16"},
		"not a certificate":      {Config{Listen: anyPort, TLS: &TLS{CertFile: file, KeyFile: file}}, nil, "tls: cannot load " + file},
	} {
		t.Run(name, func(t *testing.T) {
			if test.config.Dir == "" {
				test.config.Dir = t.TempDir()
				// A failed start must leave the folder free.
				defer func() { start(t, Config{Dir: test.config.Dir, Listen: anyPort}) }()
			}
			_, err := Start(t.Context(), test.config)
			if err == nil || test.is != nil && !errors.Is(err, test.is) || !strings.Contains(err.Error(), test.says) {
				t.Errorf("got %v; want %v and %q", err, test.is, test.says)
			}
		})
	}
}

func TestCheckAddress(t *testing.T) {
	for address, loopback := range map[string]bool{
		"127.0.0.1:1": true, "[::1]:1": true, "localhost:1": true,
		":1": false, "0.0.0.0:1": false, "[::]:1": false, "192.0.2.1:1": false, "localhost.example.com:1": false,
	} {
		if err := CheckAddress(address, false); (err == nil) != loopback {
			t.Errorf("%s, unprotected: %v", address, err)
		}
		check(t, CheckAddress(address, true))
	}
	for _, address := range []string{"", "4222", "localhost:http", "localhost:65536", "localhost:-1", "nats://localhost:1"} {
		if CheckAddress(address, true) == nil {
			t.Errorf("%q passes", address)
		}
	}
}

func TestReadContext(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "remote.json")
	check(t, os.WriteFile(path, []byte("\ufeff{\r\n\"url\": \"tls://n1:4222\", \"ca\": \"ca.pem\", \"color_scheme\": \"\"}\r\n"), 0o600))
	if got, want := must(ReadContext(path)), (Context{URL: "tls://n1:4222", CA: filepath.Join(dir, "ca.pem")}); got != want {
		t.Errorf("got %+v", got)
	}
	check(t, os.WriteFile(path, []byte(`{"url": "n1", "password": 12345678}`), 0o600))
	if _, err := ReadContext(path); err == nil || !strings.Contains(err.Error(), "not a context file") {
		t.Errorf("got %v", err)
	}
}

func BenchmarkStart(b *testing.B) {
	for b.Loop() {
		s := start(b, Config{Dir: b.TempDir(), Listen: anyPort})
		b.StopTimer()
		s.Close()
		b.StartTimer()
	}
}

// BenchmarkNodeConn compares the two ways in which a node could reach its own server.
func BenchmarkNodeConn(b *testing.B) {
	s := start(b, Config{Dir: b.TempDir(), Listen: anyPort})
	client := must(s.Context(Client).Connect())
	defer client.Close()
	for name, connect := range map[string]func(...nats.Option) (*nats.Conn, error){"in-process": s.NodeConn, "loopback": s.Context(node).Connect} {
		nc, body := must(connect()), make([]byte, 1000)
		must(nc.Subscribe(protocol.SubjectRun, func(msg *nats.Msg) { _ = msg.Respond(msg.Data) }))
		check(b, nc.Flush())
		b.Run(name+"/alone", func(b *testing.B) {
			for b.Loop() {
				must(client.Request(protocol.SubjectRun, body, patience))
			}
		})
		b.Run(name+"/parallel", func(b *testing.B) {
			b.SetParallelism(32)
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					must(client.Request(protocol.SubjectRun, body, patience))
				}
			})
		})
		nc.Close()
	}
}

// nats-server keeps a stream's lock for ever if a write fails during a purge.
func TestAServerThatCannotRestartSaysSo(t *testing.T) {
	t.Parallel()
	s := start(t, Config{Dir: t.TempDir(), Listen: anyPort})
	nc := must(s.NodeConn())
	defer nc.Close()
	must(must(jetstream.New(nc)).CreateStream(t.Context(), jetstream.StreamConfig{Name: "S"}))
	lock := lockOf(reflect.ValueOf(must(openReplica(must(s.nats.Load().LookupAccount(nodeAccount)), "S")).messages), "mu")
	lock.Lock()
	defer lock.Unlock()
	s.failed <- struct{}{}
	select {
	case <-s.Stuck():
	case <-time.After(stuckAfter + patience):
		t.Fatal("the server hangs, and does not say so")
	}
}
