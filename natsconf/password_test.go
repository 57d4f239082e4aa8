package natsconf_test

import (
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/skein/skein/natsconf"
	"github.com/skein/skein/protocol"
)

func TestAPasswordFileIsReadAgainToReconnect(t *testing.T) {
	file, store, port := filepath.Join(t.TempDir(), "password"), t.TempDir(), server.RANDOM_PORT
	serve := func(password string) *server.Server {
		if err := os.WriteFile(file, []byte(password+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		s, err := server.NewServer(&server.Options{
			Host: "127.0.0.1", Port: port, Username: "node", Password: password, NoSigs: true,
			JetStream: true, StoreDir: store, MaxPayload: protocol.MaxMessageBytes,
		})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(s.Shutdown)
		if s.Start(); !s.ReadyForConnections(time.Minute) {
			t.Fatal("the server did not start")
		}
		port = s.Addr().(*net.TCPAddr).Port
		return s
	}
	first, reconnected := serve("first"), make(chan struct{}, 1)
	conn, err := natsconf.Connect(t.Context(), natsconf.External{URL: first.ClientURL(), User: "node", PasswordFile: file},
		nats.ReconnectHandler(func(*nats.Conn) { reconnected <- struct{}{} }))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	first.Shutdown()
	serve("second")
	select {
	case <-reconnected:
	case <-time.After(time.Minute):
		t.Errorf("it did not reconnect: %v", conn.LastError())
	}
}
