// Package console serves the web pages, /metrics and /healthz. It reaches the
// node only through package client, derives state only through package
// projections, and puts text in a page only through html/template.
package console

import (
	"context"
	"crypto/x509"
	"embed"
	"html/template"
	"log/slog"
	"net/http"
	"sync"

	"github.com/skein/skein/client"
	"github.com/skein/skein/internal/replay"
	"github.com/skein/skein/natsconf"
)

//go:embed pages static
var files embed.FS

// Config is all that a console works with.
type Config struct {
	// Address is the console's own, such as "http://127.0.0.1:8722".
	Address string
	// Names are the hosts that it answers to, besides localhost, IP addresses and those of Certificate.
	Names []string
	// Certificate is set if the console is served with TLS.
	Certificate *x509.Certificate
	// Seats holds one for each of Roles.
	Seats map[natsconf.Role]Seat
	// Agents and Models are the names that forms offer.
	Agents, Models []string
	Metrics        http.Handler
	// Health returns why nothing can be stored.
	Health func(context.Context) error
	Logger *slog.Logger
}

// Seat is one role's way in, and its way to the node.
type Seat struct {
	Token  string
	Client *client.Client
	// Decide answers an approval with the role's authority.
	Decide func(context.Context, client.Decision) (client.Thread, error)
}

type console struct {
	Config
	// templates are parsed for the first visitor, since most nodes never have one.
	templates func() *template.Template
	replayers map[natsconf.Role]*replay.Replayer
	health    health
}

// New returns the handler of every route.
func New(config Config) http.Handler {
	c := &console{Config: config, templates: sync.OnceValue(parseTemplates), replayers: map[natsconf.Role]*replay.Replayer{}}
	recent := newRecentLogs()
	for role, seat := range config.Seats {
		c.replayers[role] = replay.New(archive{seat.Client, recent}, nil)
	}

	guarded := http.NewServeMux()
	guarded.Handle("GET /static/{file}", http.FileServerFS(files))
	guarded.HandleFunc("GET /metrics", c.serveMetrics)
	guarded.HandleFunc("POST /sign-out", c.signOut)
	for _, route := range routes() {
		guarded.Handle(route.pattern, c.admit(route))
	}
	all := http.NewServeMux()
	all.HandleFunc("GET /healthz", c.serveHealth)
	all.Handle("/", c.checkHost(http.NewCrossOriginProtection().Handler(guarded)))
	return withHeaders(all)
}

// route is a line of the table of access.
type route struct {
	pattern string
	needs   natsconf.Role
	serve   func(*visit) error
}

func routes() []route {
	return []route{
		{"GET /{$}", natsconf.Client, (*visit).threads},
		{"POST /threads", natsconf.Client, (*visit).submit},
		{"GET /threads/{id}", natsconf.Client, (*visit).thread},
		{"GET /threads/{id}/events/{seq}", natsconf.Client, (*visit).wholeEvent},
		{"GET /threads/{id}/requests/{seq}", natsconf.Client, (*visit).wholeRequest},
		{"GET /threads/{id}/outputs/{hash}", natsconf.Client, (*visit).wholeOutput},
		{"POST /threads/{id}/signal", natsconf.Client, (*visit).signal},
		{"POST /threads/{id}/fork", natsconf.Client, (*visit).fork},
		{"GET /approvals", natsconf.Client, (*visit).approvals},
		{"POST /approvals/{id}", natsconf.Approver, (*visit).decide},
		{"GET /versions", natsconf.Client, (*visit).versions},
		{"GET /versions/{version}", natsconf.Client, (*visit).version},
		{"POST /versions/rollback", natsconf.Admin, (*visit).rollBack},
		{"GET /nodes", natsconf.Client, (*visit).nodes},
		{"/", natsconf.Client, func(*visit) error { return client.ErrNotFound.Errorf("there is no such page") }},
	}
}
