package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/skein/skein/protocol"
)

// Roles lists who may visit. Each may do all that those before it may.
func Roles() []protocol.Role {
	return []protocol.Role{protocol.RoleClient, protocol.RoleApprover, protocol.RoleAdmin}
}

// cookie is named for the port, since browsers share cookies between a host's ports.
func (s *Server) cookie(r *http.Request, value string, life time.Duration) *http.Cookie {
	return &http.Cookie{
		Name: "skein-" + cmp.Or((&url.URL{Host: r.Host}).Port(), "console"), Value: value, Path: "/", MaxAge: int(life.Seconds()),
		HttpOnly: true, Secure: s.tls != nil, SameSite: http.SameSiteLaxMode,
	}
}

// visitor returns the role and the session of a request's cookie, or "" if it has no live one.
func (c *console) visitor(ctx context.Context, r *http.Request) (role protocol.Role, session string, err error) {
	if cookie, err := r.Cookie(c.cookie(r, "", 0).Name); err == nil {
		role, session = c.unseal(forCookie, cookie.Value)
	}
	if role == "" {
		return "", "", nil
	}
	all, err := whileUnavailable(ctx, func() (sessions, error) {
		all, _, err := readSessions(ctx, c.Sessions)
		return all, err
	})
	if err != nil || !all.live(session) {
		return "", "", err
	}
	return role, session, nil
}

// signIn spends a link's token on a session, and sends the browser to the same address without the token.
func (v *visit) signIn() error {
	address, query := url.URL{Path: v.r.URL.Path}, v.r.URL.Query()
	role, text := v.unseal(forLink, query.Get("token"))
	if role == "" {
		return refusal{http.StatusUnauthorized, "the link is cut short, out of date or another node's"}
	}
	query.Del("token")
	address.RawQuery = query.Encode()
	link := parseTicket(text)
	err := changeSessions(v.ctx, v.Sessions, func(all sessions) error {
		err := all.start(role, link)
		all.end(v.session) // its cookie is about to be replaced, so nobody could sign it out
		return err
	})
	switch {
	case err == nil:
		http.SetCookie(v.w, v.cookie(v.r, v.keys[role].seal(forCookie, link.session), sessionTime))
	case errors.Is(err, errLinkSpent) && role == v.caller.Role:
		// A second click on a link, in a browser that is still signed in, needs no new session.
	default:
		return err
	}
	return v.redirect(address.String())
}

// signOut keeps the cookie if the session cannot be ended, so that the visitor can try again.
func (v *visit) signOut() error {
	if err := changeSessions(v.ctx, v.Sessions, func(all sessions) error { all.end(v.session); return nil }); err != nil {
		return fmt.Errorf("you are still signed in: %w", err)
	}
	http.SetCookie(v.w, v.cookie(v.r, "", -time.Second))
	return v.redirect("/")
}

func (c *console) admit(route route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeoutCause(r.Context(), visitTime, errSlow)
		defer cancel()
		role, session, err := c.visitor(ctx, r)
		v := &visit{console: c, backend: c.backendFor(role), session: session, formKey: protocol.NewID(), ctx: ctx, w: w, r: r}
		if err == nil {
			err = v.follow(route)
		}
		if err != nil {
			v.fail(err)
		}
	}
}

func (v *visit) follow(route route) error {
	switch {
	case v.r.Method == http.MethodGet && v.r.URL.Query().Has("token"):
		return v.signIn()
	case v.session == "":
		return refusal{http.StatusUnauthorized, "this browser has not signed in, or its session has ended"}
	case route.operation != nil && !route.operation.Allows(v.caller.Role):
		return refusal{http.StatusForbidden, fmt.Sprintf("the %s role may not do this; open the console with the %s's link", v.caller.Role, route.operation.Roles[0])}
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
