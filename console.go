package skein

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/google/renameio/v2"
	"github.com/nats-io/nats.go"

	"github.com/skein/skein/client"
	"github.com/skein/skein/internal/console"
	"github.com/skein/skein/internal/service"
	"github.com/skein/skein/natsconf"
	"github.com/skein/skein/protocol"
)

// web is the console's port, and the ways in. It is zero if the node serves no console.
type web struct {
	listener net.Listener
	tls      *tls.Config
	address  string
	tokens   map[natsconf.Role]string
	server   *http.Server
	// pages is nil until the node has started.
	pages atomic.Pointer[http.Handler]
}

// ServeHTTP answers while the node starts too, which in a cluster lasts until there is a quorum.
func (w *web) ServeHTTP(out http.ResponseWriter, r *http.Request) {
	if pages := w.pages.Load(); pages != nil {
		(*pages).ServeHTTP(out, r)
		return
	}
	out.Header().Set("Retry-After", "1")
	http.Error(out, "The node is starting, or waits for the other nodes of its cluster.", http.StatusServiceUnavailable)
}

// listenConsole comes early, so that a port that is taken stops the start before any thread has moved.
func (n *Node) listenConsole(context.Context) (err error) {
	if n.temporary || *n.config.Console == "" {
		return nil
	}
	w := &n.web
	if w.tls, err = n.config.ServerTLS(); err != nil {
		return err
	}
	if w.tokens, err = n.consoleTokens(); err != nil {
		return startError(err)
	}
	if w.listener, err = net.Listen("tcp", *n.config.Console); err != nil {
		return n.config.Errorf("console", `cannot serve the console: %w; stop what has that port, or set another with console in skein.toml ("" for none)`, err)
	}
	if w.tls != nil {
		w.listener = tls.NewListener(w.listener, w.tls)
	}
	w.address = n.consoleAddress()
	n.console = console.Link(w.address, w.tokens[natsconf.Admin])
	if n.config.NATS != nil {
		if err := renameio.WriteFile(console.LinkPath(n.config.Data), []byte(n.console), 0o600); err != nil {
			return errors.Join(startError(err), w.listener.Close())
		}
	}
	w.server = &http.Server{
		Handler: w, ErrorLog: slog.NewLogLogger(n.logger.Handler(), slog.LevelDebug),
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, WriteTimeout: 2 * time.Minute,
	}
	go func() {
		if err := w.server.Serve(w.listener); !errors.Is(err, http.ErrServerClosed) {
			n.logger.Error("the console has stopped; restart the node", "error", err)
		}
	}()
	n.closeOnStop(w.close)
	return nil
}

// close frees the port even if the server has not begun to serve it. A page that is cut off asks again.
func (w *web) close() {
	_ = w.server.Close()
	_ = w.listener.Close()
}

// consoleAddress names the console in a way that a browser can reach and, with TLS, verify.
func (n *Node) consoleAddress() string {
	host, _, _ := net.SplitHostPort(*n.config.Console) // both have been checked
	_, port, _ := net.SplitHostPort(n.web.listener.Addr().String())
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	if n.web.tls == nil {
		return "http://" + net.JoinHostPort(host, port)
	}
	if certified, err := url.Parse(n.Context(natsconf.Admin).URL); err == nil && certified.Host != "" && n.web.tls.Certificates[0].Leaf.VerifyHostname(host) != nil {
		host = certified.Hostname()
	}
	return "https://" + net.JoinHostPort(host, port)
}

// consoleTokens come from the roles' passwords, so that a context file gives its
// role's link. With the user's own NATS the node knows none, and keeps a secret for them.
func (n *Node) consoleTokens() (map[natsconf.Role]string, error) {
	password := func(role natsconf.Role) string { return n.Context(role).Password }
	if n.server == nil {
		path := filepath.Join(n.config.Data, "console.secret")
		secret, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) || err == nil && len(secret) < natsconf.MinSecretBytes {
			secret = []byte(rand.Text())
			err = renameio.WriteFile(path, secret, 0o600)
		}
		if err != nil {
			return nil, fmt.Errorf("cannot keep the console's secret: %w; fix that, or choose another folder with --data", err)
		}
		password = func(role natsconf.Role) string { return string(secret) + string(role) }
	}
	tokens := map[natsconf.Role]string{}
	for _, role := range console.Roles() {
		tokens[role] = console.Token(password(role))
	}
	return tokens, nil
}

func (n *Node) serveConsole(context.Context) (err error) {
	w := &n.web
	if w.listener == nil {
		return nil
	}
	host, _, _ := net.SplitHostPort(*n.config.Console)
	machine, _ := os.Hostname() // without it, the console answers to one name less
	config := console.Config{
		Address: w.address, Names: []string{host, machine}, Seats: map[natsconf.Role]console.Seat{},
		Agents: slices.Sorted(maps.Keys(n.config.Agents)), Models: slices.Sorted(maps.Keys(n.config.Models)),
		Metrics: n.telemetry.Metrics(), Health: n.canStore, Logger: n.logger,
	}
	for _, role := range console.Roles() {
		if config.Seats[role], err = n.seat(role); err != nil {
			return err
		}
	}
	if w.tls != nil {
		config.Certificate = w.tls.Certificates[0].Leaf
	}
	w.pages.Store(new(console.New(config)))
	n.closeOnStop(w.close) // before all that its pages use
	return nil
}

// seat connects in a role's own account, which then holds the role to its rights whatever
// the console does. With the user's own NATS there is only the node's, and the console's table.
func (n *Node) seat(role natsconf.Role) (console.Seat, error) {
	conn := n.conn
	if n.server != nil {
		credentials := n.Context(role)
		own, err := n.server.NodeConn(nats.UserInfo(credentials.User, credentials.Password), nats.Name("skein console"))
		if err != nil {
			return console.Seat{}, err
		}
		n.closeOnStop(own.Close)
		conn = own
	}
	c := client.New(conn)
	n.closeOnStop(c.Close)
	seat := console.Seat{Token: n.web.tokens[role], Client: c, Decide: c.Decide}
	if n.server == nil && role == natsconf.Admin {
		seat.Decide = n.decideAsAdmin // in the node's account, a request counts as an approver's
	}
	return seat, nil
}

func (n *Node) decideAsAdmin(ctx context.Context, decision protocol.Decision) (protocol.Thread, error) {
	return service.Decide.Call(ctx, n.service, service.Caller{Role: protocol.RoleAdmin}, decision)
}
