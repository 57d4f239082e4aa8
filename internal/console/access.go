package console

import (
	"context"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/skein/skein/protocol"
)

// Roles lists who may visit. Each may do all that those before it may.
func Roles() []protocol.Role {
	return []protocol.Role{protocol.RoleClient, protocol.RoleApprover, protocol.RoleAdmin}
}

func (c *console) admit(route route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeoutCause(r.Context(), visitTime, errSlow)
		defer cancel()
		// With no quorum a page says so at once, where it would otherwise keep trying.
		ctx, release := c.Service.Guard(ctx)
		defer release()
		id, session, err := c.visitor(ctx, r)
		v := &visit{console: c, backend: c.backendFor(session), sessionID: id, session: session, formKey: protocol.NewID(), ctx: ctx, w: w, r: r}
		if err == nil {
			err = v.follow(route)
		}
		if err != nil && ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		if err != nil {
			v.fail(err)
		}
	}
}

func (v *visit) follow(route route) error {
	switch {
	case v.r.Method == http.MethodGet && v.r.URL.Query().Has("token"):
		return v.signInWithLink()
	case v.sessionID == "" && route.pattern != signInPattern:
		return protocol.ErrUnauthorized.Errorf("this browser has not signed in, or its session has ended")
	case route.operation != nil && !route.operation.Allows(v.caller.Role):
		return protocol.ErrForbidden.Errorf("the %s role may not do this; sign in with the %s's link or key", v.caller.Role, route.operation.Roles[0])
	}
	if err := v.readForm(); err != nil {
		return err
	}
	return route.serve(v)
}

// checkHost defeats DNS rebinding, which needs a name that is the attacker's.
func (s *Server) checkHost(next http.Handler) http.HandlerFunc {
	configured, _, _ := net.SplitHostPort(*s.config.Console) // it has been checked
	machine, _ := os.Hostname()                              // without it, the console answers to one name less
	return func(w http.ResponseWriter, r *http.Request) {
		host := (&url.URL{Host: r.Host}).Hostname()
		named := func(name string) bool { return strings.EqualFold(name, host) }
		if net.ParseIP(host) != nil || slices.ContainsFunc([]string{"localhost", configured, machine}, named) || s.certifies(host) {
			next.ServeHTTP(w, r)
			return
		}
		http.Error(w, "The console does not answer to this name. Use its IP address, the name in the console setting, or a name in its certificate.",
			http.StatusForbidden)
	}
}

func withHeaders(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "+
			"connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}
