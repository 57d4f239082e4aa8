package console

import (
	"context"
	"net/http"
)

// StandBy answers the probes of a node that runs no thread until its cluster's older nodes have stopped,
// so that a rolling upgrade goes on to the next of them. Serve ends it.
func (s *Server) StandBy(health func(context.Context) error) {
	c, probes := &console{Server: s, Node: Node{Health: health}}, http.NewServeMux()
	probes.HandleFunc("GET /healthz", c.serveHealth)
	probes.HandleFunc("GET /readyz", c.serveHealth)
	probes.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "The node stands by until the nodes of the older release have stopped.", http.StatusServiceUnavailable)
	})
	s.pages.Store(new(http.Handler(probes)))
}
