package natsconf

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/skein/skein/internal/testsupport/testport"
)

const sharedSecret = "one secret for all the nodes"

// newTLS makes a certificate for loopback that is its own authority.
func newTLS(t *testing.T) *TLS {
	public, private, err := ed25519.GenerateKey(nil)
	check(t, err)
	cert := &x509.Certificate{
		NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: true, BasicConstraintsValid: true,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	write := func(kind string, der []byte) string {
		path := filepath.Join(t.TempDir(), "file.pem")
		check(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
		return path
	}
	certFile := write("CERTIFICATE", must(x509.CreateCertificate(rand.Reader, cert, cert, public, private)))
	return &TLS{CertFile: certFile, CAFile: certFile, KeyFile: write("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(private)))}
}

func TestAccessInAClusterWithTLS(t *testing.T) {
	t.Parallel()
	peers, files := testport.Addresses(3), newTLS(t)
	servers := make([]*Server, 3)
	for _, i := range []int{2, 0, 1} {
		servers[i] = start(t, Config{
			Dir: t.TempDir(), Listen: anyPort, TLS: files,
			Cluster: &Cluster{Name: fmt.Sprint("n", i), Listen: peers[i], Peers: peers, Secret: sharedSecret},
		})
	}
	// The node is on one server, the roles on another, and their credentials come from the third.
	testAccess(t, newSite(t, must(servers[0].NodeConn()), 3, func(role Role) Context {
		context := servers[2].Context(role)
		context.URL = servers[1].URL()
		return context
	}))

	untrusting := servers[0].Context(Client)
	untrusting.CA = ""
	if _, err := untrusting.Connect(); !strings.HasPrefix(untrusting.URL, "tls://") || err == nil {
		t.Errorf("%s without its authority: %v", untrusting.URL, err)
	}
}

type logLines chan string

func (l logLines) Write(line []byte) (int, error) {
	select {
	case l <- string(line):
	default:
	}
	return len(line), nil
}

func TestRoutesRefuseStrangers(t *testing.T) {
	files := newTLS(t)
	selfSigned := newTLS(t)
	selfSigned.CAFile = files.CAFile
	for complaint, stranger := range map[string]struct {
		secret string
		tls    *TLS
	}{
		"same cluster secret": {"another cluster's secret", files},
		"TLS route handshake": {sharedSecret, selfSigned},
	} {
		t.Run(complaint, func(t *testing.T) {
			peers, log := testport.Addresses(2), make(logLines, 100)
			member := start(t, Config{
				Dir: t.TempDir(), Listen: anyPort, TLS: files, Logger: slog.New(slog.NewTextHandler(log, nil)),
				Cluster: &Cluster{Name: "member", Listen: peers[0], Peers: peers, Secret: sharedSecret},
			})
			start(t, Config{
				Dir: t.TempDir(), Listen: anyPort, TLS: stranger.tls,
				Cluster: &Cluster{Name: "stranger", Listen: peers[1], Peers: peers, Secret: stranger.secret},
			})
			eventually(t, func() error {
				for len(log) > 0 {
					line := <-log
					if strings.Contains(line, member.secret.password(route)) {
						t.Errorf("the log shows a password: %s", line)
					}
					if strings.Contains(line, complaint) {
						return nil
					}
				}
				return errors.New("the member has not complained")
			})
			if count := member.nats.Load().NumRemotes(); count != 0 {
				t.Errorf("%d strangers joined", count)
			}
		})
	}
}

func TestCertifiedName(t *testing.T) {
	cert := &x509.Certificate{DNSNames: []string{"*.example.com", "n1.example.com"}, IPAddresses: []net.IP{net.IPv4(192, 0, 2, 1)}}
	for host, want := range map[string]string{"127.0.0.1": "n1.example.com", "192.0.2.1": "192.0.2.1", "n2.example.com": "n2.example.com"} {
		if got := certifiedName(cert, host); got != want {
			t.Errorf("%s: got %s, want %s", host, got, want)
		}
	}
}

func TestOwnHost(t *testing.T) {
	peers := []string{"n1.example.com:6222", "n2.example.com:6222", "n3.example.com:6222"}
	for certified, want := range map[string]string{"n2.example.com": "n2.example.com", "*.example.com": "", "other.example.org": ""} {
		if got := ownHost(&x509.Certificate{DNSNames: []string{certified}}, peers); got != want {
			t.Errorf("%s: got %q, want %q", certified, got, want)
		}
	}
}
