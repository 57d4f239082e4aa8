package console

import (
	"context"
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"time"
)

const (
	// healthAge keeps strangers from making the node write more often.
	healthAge  = time.Second
	healthTime = 3 * time.Second
)

// health is the outcome of the last check.
type health struct {
	sync.Mutex
	checked time.Time
	err     error
}

func (c *console) checkHealth() error {
	h := &c.health
	h.Lock()
	defer h.Unlock()
	if time.Since(h.checked) < healthAge {
		return h.err
	}
	ctx, cancel := context.WithTimeout(context.Background(), healthTime)
	defer cancel()
	err := c.Health(ctx)
	if err != nil && h.err == nil {
		c.logger.Warn("the health check fails", "error", err)
	}
	h.checked, h.err = time.Now(), err
	return err
}

// serveHealth answers anybody, so the cause goes only to the log.
func (c *console) serveHealth(w http.ResponseWriter, _ *http.Request) {
	if c.checkHealth() != nil {
		http.Error(w, "nothing can be stored, or this node's replicas are behind: NATS is away, the disk is full, the cluster has no quorum or the node is catching up", http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

// serveReadiness also fails as soon as the node begins to stop, while it still finishes its work.
func (c *console) serveReadiness(w http.ResponseWriter, r *http.Request) {
	if c.Stopping() {
		http.Error(w, "the node is draining: it stops once its actions in flight have finished", http.StatusServiceUnavailable)
		return
	}
	c.serveHealth(w, r)
}

func (c *console) mayReadMetrics(r *http.Request) bool {
	peer, _ := netip.ParseAddrPort(r.RemoteAddr) // what is no address is not loopback
	bearer := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	// A reverse proxy on this machine speaks for callers on others.
	proxied := r.Header.Get("X-Forwarded-Proto")+r.Header.Get("X-Forwarded-For")+r.Header.Get("Forwarded") != ""
	if peer.Addr().IsLoopback() && !proxied || c.roleWith(bearer, func(keys Keys) string { return keys.Metrics }) != "" {
		return true
	}
	ctx, cancel := context.WithTimeout(r.Context(), healthTime)
	defer cancel()
	id, _, _ := c.visitor(ctx, r) // a session that cannot be checked is none
	return id != ""
}

func (c *console) serveMetrics(w http.ResponseWriter, r *http.Request) {
	if !c.mayReadMetrics(r) {
		w.Header().Set("WWW-Authenticate", "Bearer")
		http.Error(w, "From another machine, /metrics needs the bearer token that `skein console --metrics` prints.", http.StatusUnauthorized)
		return
	}
	c.Metrics.ServeHTTP(w, r)
}
