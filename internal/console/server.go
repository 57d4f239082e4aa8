package console

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/google/renameio/v2"

	"github.com/skein/skein/internal/config"
	"github.com/skein/skein/natsconf"
	"github.com/skein/skein/protocol"
)

// lastRepliesTime is how long Close lets requests in progress finish.
const lastRepliesTime = 250 * time.Millisecond

// Server is the console's HTTP server. Its zero value stands for a node that serves no console.
type Server struct {
	// Address is the console's own, such as "http://127.0.0.1:8722".
	Address string

	config   config.Config
	logger   *slog.Logger
	tls      *tls.Config
	keys     map[protocol.Role]Keys
	listener net.Listener
	http     *http.Server
	// api serves the paths under /v1/. It takes keys and no cookie, so it answers to any host name.
	api http.Handler
	// pages is nil until the node has started.
	pages atomic.Pointer[http.Handler]
}

// Listen opens the console's port, and answers 503 until Serve. Credentials
// returns a role's context for the embedded NATS server, and is not used with [nats].
func Listen(c config.Config, credentials func(protocol.Role) natsconf.Context, api http.Handler, logger *slog.Logger) (_ *Server, err error) {
	s := &Server{config: c, api: api, logger: logger}
	if s.tls, err = c.ServerTLS(); err != nil {
		return nil, err
	}
	if s.keys, err = roleKeys(c, credentials); err != nil {
		return nil, config.Invalid(err)
	}
	if s.listener, err = net.Listen("tcp", *c.Console); err != nil {
		return nil, c.Errorf("console", `cannot serve the console: %w; stop what has that port, or set another with console in skein.toml ("" for none)`, err)
	}
	if s.tls != nil {
		s.listener = tls.NewListener(s.listener, s.tls)
	}
	s.Address = s.reachableAddress(credentials(protocol.RoleAdmin).URL)
	if err := renameio.WriteFile(adminPath(c.Data), protocol.Marshal(Admin{s.Address, s.keys[protocol.RoleAdmin]}), 0o600); err != nil {
		return nil, errors.Join(config.Invalid(err), s.listener.Close())
	}
	s.http = &http.Server{
		Handler: s, ErrorLog: slog.NewLogLogger(logger.Handler(), slog.LevelDebug),
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, WriteTimeout: 2 * time.Minute,
	}
	go func() {
		if err := s.http.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
			logger.Error("the console has stopped; restart the node", "error", err)
		}
	}()
	return s, nil
}

// ServeHTTP answers while the node starts too, which in a cluster lasts until there is a quorum.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if strings.HasPrefix(r.URL.Path, "/v1/") {
		s.api.ServeHTTP(w, r)
		return
	}
	if pages := s.pages.Load(); pages != nil {
		(*pages).ServeHTTP(w, r)
		return
	}
	w.Header().Set("Retry-After", "1")
	w.Header().Set("Refresh", "2") // a browser asks again by itself
	http.Error(w, "The node is starting, or waits for the other nodes of its cluster.", http.StatusServiceUnavailable)
}

// Close frees the port even if the server has not begun to serve it. A page that is cut off asks again.
func (s *Server) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), lastRepliesTime)
	defer cancel()
	_ = s.http.Shutdown(ctx)
	_ = s.http.Close()
	_ = s.listener.Close()
}

// AdminLink returns a new link for an admin, or "" if there is no console.
func (s *Server) AdminLink() string {
	if s.Address == "" {
		return ""
	}
	return s.keys[protocol.RoleAdmin].Link(s.Address, LinkTime)
}

// Secrets returns the values that no action's output may show.
func (s *Server) Secrets() (secrets []string) {
	for _, keys := range s.keys {
		secrets = append(secrets, keys.Signing, keys.Metrics)
	}
	return secrets
}

// reachableAddress names the console in a way that a browser can reach and, with TLS, verify.
func (s *Server) reachableAddress(natsURL string) string {
	host, _, _ := net.SplitHostPort(*s.config.Console) // both have been checked
	_, port, _ := net.SplitHostPort(s.listener.Addr().String())
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	if s.tls == nil {
		return "http://" + net.JoinHostPort(host, port)
	}
	if certified, err := url.Parse(natsURL); err == nil && certified.Host != "" && !s.certifies(host) {
		host = certified.Hostname()
	}
	return "https://" + net.JoinHostPort(host, port)
}

func (s *Server) certifies(host string) bool {
	return s.tls != nil && s.tls.Certificates[0].Leaf.VerifyHostname(host) == nil
}

// roleKeys derives keys from the roles' passwords, so that a context file gives its role's
// links. With [nats] the node knows no password, and keeps a secret of its own instead.
func roleKeys(c config.Config, credentials func(protocol.Role) natsconf.Context) (map[protocol.Role]Keys, error) {
	password := func(role protocol.Role) string { return credentials(role).Password }
	if c.NATS != nil {
		path := filepath.Join(c.Data, "console.secret")
		secret, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) || err == nil && len(secret) < natsconf.MinSecretBytes {
			secret = []byte(rand.Text())
			err = renameio.WriteFile(path, secret, 0o600)
		}
		if err != nil {
			return nil, fmt.Errorf("cannot keep the console's secret: %w; fix that, or choose another folder with --data", err)
		}
		password = func(role protocol.Role) string { return string(secret) + string(role) }
	}
	keys := map[protocol.Role]Keys{}
	for _, role := range Roles() {
		keys[role] = KeysOf(password(role))
	}
	return keys, nil
}

// Admin is what a node leaves in its data folder, so that commands can make an admin's links to its console.
type Admin struct {
	Address string `json:"address"`
	Keys
}

func adminPath(data string) string { return filepath.Join(data, "console.link") }

// ReadAdmin reads what the last node on a data folder left there.
func ReadAdmin(data string) (Admin, error) {
	text, err := os.ReadFile(adminPath(data))
	if err != nil {
		return Admin{}, err
	}
	var admin Admin
	if err := protocol.Unmarshal(text, &admin); err != nil {
		return Admin{}, fmt.Errorf("cannot read %s: %w; restart the node, which writes it again", adminPath(data), err)
	}
	return admin, nil
}
