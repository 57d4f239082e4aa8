// Package console serves the web pages, /metrics, /healthz and /readyz. It reaches threads and versions
// only through package service, derives state only through package projections, and puts text
// in a page only through html/template and markdown.go.
package console

import (
	"context"
	"embed"
	"html/template"
	"net/http"
	"sync"

	"github.com/skein/skein/internal/config"
	"github.com/skein/skein/internal/replay"
	"github.com/skein/skein/internal/service"
	"github.com/skein/skein/protocol"
)

//go:embed pages static
var files embed.FS

// Node is what the pages need of a node that has started.
type Node struct {
	Service *service.Service
	// Config returns the configuration in use.
	Config func() config.Config
	// Sessions stores who is signed in.
	Sessions Record
	Metrics  http.Handler
	// Health returns why nothing can be stored, or why the node's replicas are not current.
	Health func(context.Context) error
	// Stopping reports whether the node has been told to stop.
	Stopping func() bool
}

type console struct {
	*Server
	Node
	// templates are parsed for the first visitor, since most nodes never have one.
	templates func() *template.Template
	replayers map[protocol.Role]*replay.Replayer
	health    health
}

// Serve starts to answer every route.
func (s *Server) Serve(node Node) {
	c := &console{Server: s, Node: node, templates: sync.OnceValue(parseTemplates), replayers: map[protocol.Role]*replay.Replayer{}}
	recent := newRecentLogs()
	for _, role := range Roles() {
		c.replayers[role] = replay.New(archive{c.backendFor(session{Role: role}), recent}, nil)
	}

	guarded := http.NewServeMux()
	guarded.Handle("GET /static/{file}", http.FileServerFS(files))
	guarded.HandleFunc("GET /metrics", c.serveMetrics)
	for _, route := range routes() {
		guarded.Handle(route.pattern, c.admit(route))
	}
	all := http.NewServeMux()
	all.HandleFunc("GET /healthz", c.serveHealth)
	all.HandleFunc("GET /readyz", c.serveReadiness)
	all.Handle("/", s.checkHost(http.NewCrossOriginProtection().Handler(guarded)))
	s.pages.Store(new(withHeaders(all)))
}

// route is a page or a form. Every route but signInPattern needs a session.
type route struct {
	pattern string
	// operation is the one that the route is for. Its row in the service's table says who may use the route.
	operation *service.Operation
	serve     func(*visit) error
}

func routes() []route {
	return []route{
		{"GET /{$}", service.Threads.Operation, (*visit).threads},
		{"POST /threads", service.Submit.Operation, (*visit).submit},
		{"GET /threads/{id}", service.Events.Operation, (*visit).thread},
		{"GET /threads/{id}/events/{seq}", service.Events.Operation, (*visit).wholeEvent},
		{"GET /threads/{id}/requests/{seq}", service.Events.Operation, (*visit).wholeRequest},
		{"GET /threads/{id}/outputs/{hash}", service.Blob.Operation, (*visit).wholeOutput},
		{"GET /threads/{id}/attachments/{hash}", service.Attachment.Operation, (*visit).attachment},
		{"GET /threads/{id}/draft", service.Thread.Operation, (*visit).draft},
		{"POST /threads/{id}/score", service.Score.Operation, (*visit).score},
		{"POST /threads/{id}/signal", service.Signal.Operation, (*visit).signal},
		{"POST /threads/{id}/fork", service.Fork.Operation, (*visit).fork},
		{"GET /approvals", service.Approvals.Operation, (*visit).approvals},
		{"GET /approvals/{id}", service.Events.Operation, (*visit).approvalOutcome},
		{"POST /approvals/{id}", service.Decide.Operation, (*visit).decide},
		{"GET /versions", service.Versions.Operation, (*visit).versions},
		{"GET /versions/{version}", service.Versions.Operation, (*visit).version},
		{"POST /versions/rollback", service.Rollback.Operation, (*visit).rollBack},
		{"GET /nodes", service.Status.Operation, (*visit).nodes},
		{"GET /evaluations", service.Events.Operation, (*visit).evaluations},
		{"GET /evaluations/{id}", service.Events.Operation, (*visit).evaluation},
		{"GET /evaluations/{id}/{run}", service.Events.Operation, (*visit).evaluationCase},
		{"GET /overview", service.Stats.Operation, (*visit).overview},
		{"GET /agents", service.Stats.Operation, (*visit).agents},
		{"GET /schedules", service.Schedules.Operation, (*visit).schedules},
		{"GET /keys", service.Keys.Operation, (*visit).listKeys},
		{"POST /keys", service.CreateKey.Operation, (*visit).createKey},
		{"POST /keys/revoke", service.RevokeKey.Operation, (*visit).revokeKey},
		{signInPattern, nil, (*visit).signInWithKey},
		{"POST /name", nil, (*visit).rename},
		{"POST /sign-out", nil, (*visit).signOut},
		{"/", nil, func(*visit) error { return protocol.ErrNotFound.Errorf("there is no such page") }},
	}
}
