// Package httpapi serves the operations of package service over HTTP, under /v1. It identifies the caller by a
// bearer key, and translates. What a caller may do is the service's to decide.
package httpapi

import (
	"context"
	_ "embed" // for the OpenAPI document
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/skein/skein/internal/service"
	"github.com/skein/skein/protocol"
)

// document is generated from Routes by package openapi, whose test keeps it current.
//
//go:embed openapi.json
var document []byte

// Handler answers every path under Prefix. Until Serve, the answer is 503.
type Handler struct {
	// origins returns those whose pages may call the API.
	origins func() []string
	mux     *http.ServeMux
	methods map[string][]string
	service atomic.Pointer[service.Service]
	// ctx ends the streams, whose connections the HTTP server may have handed over.
	ctx    context.Context
	cancel context.CancelFunc
}

// New returns a handler with a route for every operation.
func New(origins func() []string) *Handler {
	h := &Handler{origins: origins, mux: http.NewServeMux(), methods: map[string][]string{}}
	h.ctx, h.cancel = context.WithCancel(context.Background())
	for _, route := range Routes() {
		e := endpoint{Route: route, pathFields: route.PathFields(), parameters: route.Parameters()}
		h.Handle(route.Method, route.Path, func(w http.ResponseWriter, r *http.Request, s *service.Service) error { return h.serve(w, r, s, e) })
	}
	h.Handle(http.MethodPost, PathHooks, serveHook)
	h.Handle(http.MethodPost, PathAGUI, serveAGUI)
	h.Handle(http.MethodGet, Prefix+"openapi.json", func(w http.ResponseWriter, _ *http.Request, _ *service.Service) error {
		reply(w, http.StatusOK, document)
		return nil
	})
	h.mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		refuse(w, protocol.ErrNotFound.Errorf("there is no route %.200q; /v1/openapi.json lists those there are", r.URL.Path))
	})
	return h
}

// Handle adds a route, before the first request. It asks for no key: that is for serve to do. An error that serve returns is the reply.
func (h *Handler) Handle(method, path string, serve func(http.ResponseWriter, *http.Request, *service.Service) error) {
	if h.methods[path] = append(h.methods[path], method); len(h.methods[path]) == 1 {
		h.mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
			allowed := strings.Join(h.methods[path], ", ")
			w.Header().Set("Allow", allowed)
			replyError(w, http.StatusMethodNotAllowed, protocol.ErrInvalid.Errorf("%s does not take %.20s; use %s", path, r.Method, allowed))
		})
	}
	h.mux.HandleFunc(method+" "+path, func(w http.ResponseWriter, r *http.Request) {
		var err error = protocol.ErrUnavailable.Errorf("the node is starting, or waits for the other nodes of its cluster; ask again")
		if s := h.service.Load(); s != nil {
			err = serve(w, r, s)
		}
		if err != nil && !askToReconnect(w, r, err) {
			refuse(w, err)
		}
	})
}

// Serve starts to carry out requests.
func (h *Handler) Serve(s *service.Service) { h.service.Store(s) }

// Close ends every stream.
func (h *Handler) Close() { h.cancel() }

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if answered := h.crossOrigin(w, r); !answered {
		h.mux.ServeHTTP(w, r)
	}
}

// readBody reserves room for the request before it reads it. The caller releases that once it has replied.
func readBody(w http.ResponseWriter, r *http.Request, s *service.Service) (body []byte, release func(), err error) {
	tooLarge := func() error {
		return protocol.ErrTooLarge.Errorf("the request is over the limit of %d bytes", protocol.MaxMessageBytes)
	}
	if r.ContentLength > protocol.MaxMessageBytes {
		return nil, nil, tooLarge()
	}
	size := int(r.ContentLength)
	if size < 0 { // it is not known until the body has been read
		size = protocol.MaxGoalBytes
	}
	if release, err = s.Admit(size); err != nil {
		return nil, nil, err
	}
	body, err = io.ReadAll(http.MaxBytesReader(w, r.Body, protocol.MaxMessageBytes))
	if err != nil || r.ContentLength < 0 {
		release()
	}
	switch _, over := errors.AsType[*http.MaxBytesError](err); {
	case over:
		return nil, nil, tooLarge()
	case err != nil:
		return nil, nil, protocol.ErrInvalid.Errorf("the request's body is cut short: %v", err)
	case r.ContentLength < 0:
		release, err = s.Admit(len(body))
	}
	// A thread may run for longer than the server gives a page.
	_ = http.NewResponseController(w).SetWriteDeadline(time.Time{}) // fails only if the connection has gone
	return body, release, err
}

func (h *Handler) serve(w http.ResponseWriter, r *http.Request, s *service.Service, e endpoint) error {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return protocol.ErrInvalid.Errorf("the query is not valid: %v", err)
	}
	if e.Streams {
		return h.serveStream(w, r, s, e, query)
	}
	session, err := authenticate(r, s, bearerKey(r))
	if err != nil {
		return err
	}
	operation, err := e.choose(query)
	if err == nil {
		err = operation.Check(session.caller)
	}
	if err != nil {
		return err
	}
	body, release, err := readBody(w, r, s)
	if err != nil {
		return err
	}
	defer release()
	if body, err = e.request(r, session.caller, query, body); err != nil {
		return err
	}
	status := http.StatusOK
	if operation == e.Waits && session.caller.Timeout > 0 {
		status, body, err = session.waitAtMost(r.Context(), e.Operation, body)
	} else {
		body, err = operation.Serve(r.Context(), s, session.caller, body)
	}
	if err == nil && operation == e.Waits {
		err = session.check(r.Context())
	}
	if err == nil {
		reply(w, status, body)
	}
	return err
}

// waitAtMost starts or finds a thread, and waits for it until the caller's timeout. The reply is the thread either way,
// since a caller who left the id to the node would otherwise lose it.
func (s *session) waitAtMost(ctx context.Context, first *service.Operation, request []byte) (status int, body []byte, err error) {
	var thread protocol.Thread
	if body, err = first.Serve(ctx, s.service, s.caller, request); err == nil {
		err = protocol.Unmarshal(body, &thread)
	}
	if err != nil || thread.Settled() {
		return http.StatusOK, body, err
	}
	s.caller.Counted = true
	bounded, cancel := context.WithTimeout(ctx, time.Duration(s.caller.Timeout))
	defer cancel()
	if thread, err = service.Wait.Call(bounded, s.service, s.caller, protocol.ThreadRequest{ID: thread.ID}); err != nil && bounded.Err() != nil {
		return http.StatusAccepted, body, nil
	}
	return http.StatusOK, protocol.Marshal(thread), err
}

// choose takes wait out of the query, and returns the operation that it asks for.
func (e endpoint) choose(query url.Values) (*service.Operation, error) {
	if e.Waits == nil || !query.Has("wait") {
		return e.Operation, nil
	}
	defer query.Del("wait")
	switch wait, err := parseSwitch(query.Get("wait")); {
	case err != nil:
		return nil, protocol.ErrInvalid.Errorf("the query parameter wait: %v", err)
	case wait:
		return e.Waits, nil
	}
	return e.Operation, nil
}
