package console_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/skein/skein"
	"github.com/skein/skein/internal/console"
	"github.com/skein/skein/natsconf"
	"github.com/skein/skein/protocol"
)

func TestWayIn(t *testing.T) {
	t.Parallel()
	s := start(t, newConfig(t))
	s.run("t1", "A private answer.")
	stranger := s.stranger()
	for _, path := range []string{"/", "/?token=", "/?token=wrong", "/threads/t1", "/threads/t1/events/1", "/approvals", "/versions", "/nodes", "/overview", "/agents", "/schedules", "/keys", "/threads/t1/draft", "/nothing"} {
		stranger.get(path).is(http.StatusUnauthorized, "skein console").lacks("private")
	}
	stranger.post("/threads", "goal=x").is(http.StatusUnauthorized)
	stranger.get("/healthz").is(http.StatusOK, "ok")

	_, token, _ := strings.Cut(s.node.ConsoleURL(), "token=")
	keys := console.KeysOf(s.node.Context(natsconf.Admin).Password)
	stranger.get("/?token=" + keys.Metrics).is(http.StatusUnauthorized)
	stranger.get("/?token=" + keys.Signing).is(http.StatusUnauthorized)
	_, stale, _ := strings.Cut(keys.Link(s.address, -time.Minute), "token=")
	stranger.get("/?token="+stale).is(http.StatusUnauthorized, "out of date")
	stranger.get("/?token=" + stale + "0").is(http.StatusUnauthorized)
	stranger.http.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	swap := stranger.get("/threads/t1?at=2&token=" + token).is(http.StatusSeeOther)
	cookie := must(http.ParseSetCookie(swap.header.Get("Set-Cookie")))
	if to := swap.header.Get("Location"); to != "/threads/t1?at=2" || !cookie.HttpOnly || cookie.SameSite != http.SameSiteLaxMode || strings.Contains(cookie.Value, token) {
		t.Errorf("sent to %s with %v", to, cookie)
	}
	home := stranger.get("/").is(http.StatusOK, "private").lacks(token)
	if policy := home.header.Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
		t.Errorf("the policy is %q", policy)
	}
	s.stranger().get("/", "Cookie", cookie.Name+"="+token).is(http.StatusUnauthorized)
	s.stranger().get("/?token=" + cookie.Value).is(http.StatusUnauthorized)
	s.stranger().get("/", "Cookie", cookie.Name+"=9"+cookie.Value).is(http.StatusUnauthorized)

	admin := s.as(natsconf.Admin)
	admin.post("/threads", "goal=x", "Sec-Fetch-Site", "same-site").is(http.StatusForbidden)
	admin.post("/threads", "goal=x", "Origin", "http://other.invalid").is(http.StatusForbidden)
	for _, path := range []string{"/", "/metrics", "/?token=" + token} {
		admin.get(path, "Host", "other.invalid").is(http.StatusForbidden, "does not answer to this name")
	}
	admin.post("/sign-out", "").is(http.StatusUnauthorized)
}

// testRoles needs a console whose links it can read from the admin's page of nodes.
func testRoles(t *testing.T, s *site) {
	admin := s.open(s.node.ConsoleURL())
	links := regexp.MustCompile(`http://[^<"]+token=\w+`).FindAllString(admin.get("/nodes").body, -1)
	if len(links) != 2 {
		t.Fatalf("the admin is shown the links %v", links)
	}
	approver, client := s.open(links[0]), s.open(links[1])
	client.get("/nodes").is(http.StatusOK).lacks("token=")
	approver.get("/nodes").is(http.StatusOK, "A link for one client").lacks("admin", "/keys")
	approver.get("/keys").is(http.StatusForbidden)

	for _, decider := range []visitor{approver, admin} {
		id := client.post("/threads", "goal="+strings.ReplaceAll(writeGoal, ";", "%3B")).is(http.StatusOK).thread()
		path := "/approvals/" + must(s.Wait(t.Context(), id)).Approvals[0].ID
		decider.get("/approvals").is(http.StatusOK, path)
		client.get("/approvals").is(http.StatusOK, "takes the approver's link").lacks(">Approve<")
		client.post(path, "decision=approve").is(http.StatusForbidden, "the client role may not")
		decider.post(path, "decision=").is(http.StatusBadRequest)
		decider.post(path, "decision=deny&reason=No&back=/threads/"+id).is(http.StatusOK, "Denied", "in the console")
	}
	client.post("/versions/rollback", "version=0").is(http.StatusForbidden)
	approver.post("/versions/rollback", "version=0").is(http.StatusForbidden)
	admin.post("/versions/rollback", "version=0").is(http.StatusConflict, "nothing before it")

	proposal := "/approvals/" + s.propose().Approvals[0].ID
	approver.get("/versions").is(http.StatusOK, "proposal", "takes the admin's link").lacks(proposal)
	approver.post(proposal, "decision=approve").is(http.StatusBadRequest, "admin")
	admin.get("/versions").is(http.StatusOK, proposal, `<span class="add">&#43;package orchestrator`)
	admin.post(proposal, "decision=deny&back=/versions").is(http.StatusOK, "Denied by admin").lacks(proposal)
}

func TestRoles(t *testing.T) {
	t.Parallel()
	s := start(t, newConfig(t))
	testRoles(t, s)
	s.as(natsconf.Client).get("/").is(http.StatusOK, ">client<")
}

func ownNATS(t *testing.T) *server.Server {
	own := must(server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, JetStream: true, StoreDir: t.TempDir(), MaxPayload: protocol.MaxMessageBytes,
	}))
	own.Start()
	t.Cleanup(own.Shutdown)
	return own
}

func TestRolesAndHealthOnTheUsersOwnNATS(t *testing.T) {
	t.Parallel()
	own := ownNATS(t)
	config := newConfig(t)
	config.NATS = &skein.NATSConfig{URL: own.ClientURL()}
	s := start(t, config)
	testRoles(t, s)

	s.stranger().get("/healthz").is(http.StatusOK)
	if err := own.DisableJetStream(); err != nil {
		t.Fatal(err)
	}
	for s.stranger().get("/healthz").status == http.StatusOK {
		time.Sleep(20 * time.Millisecond)
	}
	s.stranger().get("/healthz").is(http.StatusServiceUnavailable, "nothing can be stored")
}

func TestPort(t *testing.T) {
	t.Parallel()
	s, config := start(t, newConfig(t)), newConfig(t)
	if status := must(s.Status(t.Context())); status.Nodes[0].Console != s.address {
		t.Errorf("the status names %q", status.Nodes[0].Console)
	}
	config.Console = new(strings.TrimPrefix(s.address, "http://"))
	if _, err := skein.Start(t.Context(), config); !errors.Is(err, skein.ErrConfig) || !strings.Contains(err.Error(), "set another with console") {
		t.Errorf("a port that is taken: %v", err)
	}
	temporary := must(skein.Start(t.Context(), config, skein.Temporary()))
	if err := temporary.Stop(context.Background()); err != nil || temporary.ConsoleURL() != "" {
		t.Errorf("a temporary node serves %q: %v", temporary.ConsoleURL(), err)
	}
}

// certificate returns a file with a certificate for 127.0.0.1 and its key.
func certificate(t *testing.T) (file string, _ *x509.Certificate) {
	lender := httptest.NewTLSServer(nil)
	lender.Close()
	file = filepath.Join(t.TempDir(), "node.pem")
	key := must(x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey))
	both := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	must(0, os.WriteFile(file, both, 0o600))
	return file, lender.Certificate()
}

func TestTLS(t *testing.T) {
	t.Parallel()
	config := newConfig(t)
	file, root := certificate(t)
	config.TLS = &natsconf.TLS{CertFile: file, KeyFile: file, CAFile: file}
	s := start(t, config)
	v, roots := s.stranger(), x509.NewCertPool()
	roots.AddCert(root)
	v.http.Transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}
	home := v.get(strings.TrimPrefix(s.link(natsconf.Client), s.address)).is(http.StatusOK)
	if home.address.Scheme != "https" {
		t.Errorf("served at %s", home.address)
	}
}

func TestMetricsFromAnotherMachineNeedAToken(t *testing.T) {
	config := must(newConfig(t).Resolve())
	handler := must(console.Listen(config, func(role natsconf.Role) natsconf.Context { return natsconf.Context{Password: string(role)} }, http.NotFoundHandler(), slog.Default()))
	defer handler.Close()
	handler.Serve(console.Node{Metrics: http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})})
	keys := console.KeysOf("client")
	for bearer, want := range map[string]int{"": http.StatusUnauthorized, keys.Signing: http.StatusUnauthorized, keys.Metrics: http.StatusOK} {
		request, response := httptest.NewRequest(http.MethodGet, "http://127.0.0.1/metrics", nil), httptest.NewRecorder() // its peer is not loopback
		request.Header.Set("Authorization", "Bearer "+bearer)
		if handler.ServeHTTP(response, request); response.Code != want {
			t.Errorf("with %q: status %d, want %d", bearer, response.Code, want)
		}
	}
}
