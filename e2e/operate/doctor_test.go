package operate

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/internal/testsupport/standin"
	"github.com/skein/skein/internal/testsupport/testport"
	"github.com/skein/skein/protocol"
)

func TestDoctor(t *testing.T) {
	w := newWorld(t)
	node := w.node(t, "")
	exits(node, 0, "ok      model: stand-in (openai) answered", "doctor")
	equal(t, "requests", len(w.Requests()), 1)
	if _, err := os.Stat(node.Path("data")); err == nil {
		t.Error("it made the data folder")
	}
	exits(node, 0, `{"check":"shell","health":`, "doctor", "--json")
	node.Start()
	exits(node, 0, "1 node running", "doctor")
	node.Stop()

	locked := standin.Start(t, standin.InOrder(standin.Error(http.StatusUnauthorized, "invalid_api_key", "no")))
	down := standin.Start(t, standin.InOrder(standin.Error(http.StatusServiceUnavailable, "overloaded", "down")))
	taken := rig.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer taken.Close()
	model := func(server *standin.Server) string {
		return fmt.Sprintf("{name = 'm', base_url = %q}\n", server.BaseURL(standin.OpenAI))
	}
	for _, test := range []struct {
		config string
		status int
		says   string
	}{
		{"modl = 1", 2, `did you mean "model"`},
		{"", 1, "no model"},
		{"model = " + model(locked), 1, "Put a valid key"},
		{"models.local = " + model(down) + w.config(), 1, "problem model local"},
		{"mcp = [{name = 'lab', command = ['./missing']}]\n" + w.config(), 1, "problem mcp lab"},
		{fmt.Sprintf("listen = %q\n%s", taken.Addr(), w.config()), 0, "choose another address with listen"},
		{fmt.Sprintf("console = %q\n%s", taken.Addr(), w.config()), 0, "choose another address with console"},
	} {
		node.Configure(test.config)
		exits(node, test.status, test.says, "doctor")
	}

	member := func(listen string, peers ...string) string {
		return fmt.Sprintf("cluster = {name = 'n1', listen = %q, peers = %s}\n%s", listen, protocol.Marshal(append(peers, listen)), w.config())
	}
	others := testport.Addresses(2)
	fresh := w.node(t, "")
	fresh.Configure(member(testport.Address(), others...))
	exits(fresh, 2, "must hold the same secret", "doctor")
	fresh.Env = append(fresh.Env, "SKEIN_CLUSTER_SECRET=one secret for all the nodes")
	exits(fresh, 0, "commands need `skein node` running", "doctor")
	fresh.Configure(member(testport.Address(), others[0]))
	exits(fresh, 2, "at least 3 nodes", "doctor")
	fresh.Configure(member(taken.Addr().String(), others...))
	exits(fresh, 1, "choose another address with cluster.listen", "doctor")

	exits(node, 1, "cannot be written", "doctor", "--data", "skein.toml/data")
}

func TestDoctorChecksTheCertificate(t *testing.T) {
	w := newWorld(t)
	node := w.node(t, "")
	certify := func(name string, from, until time.Duration) {
		key := rig.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
		template := &x509.Certificate{NotBefore: time.Now().Add(from), NotAfter: time.Now().Add(until), DNSNames: []string{"localhost"}}
		certificate := rig.Must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))
		node.Write(name+".pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})))
		node.Write(name+".key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: rig.Must(x509.MarshalPKCS8PrivateKey(key))})))
	}
	const day = 24 * time.Hour
	certify("good", -day, 90*day)
	certify("ending", -day, day)
	certify("ended", -2*day, -day)
	certify("early", day, 90*day)
	for _, test := range []struct {
		certificate, key string
		status           int
		says             string
	}{
		{"good", "good", 0, "ok      certificate"},
		{"ending", "ending", 0, "expires soon"},
		{"ended", "ended", 1, "has expired"},
		{"early", "early", 1, "not valid yet"},
		{"good", "ended", 2, "must be a pair"},
	} {
		node.Configure(fmt.Sprintf("tls = {cert_file = '%s.pem', key_file = '%s.key'}\n%s", test.certificate, test.key, w.config()))
		exits(node, test.status, test.says, "doctor")
	}
	exits(node, 2, "must be a pair", "node")
	exits(node, 0, "No threads", "threads") // a command's node needs no certificate
}
