package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/skein/skein/protocol"
)

const (
	signInPattern = "POST /sign-in"
	nameBytes     = 256
)

// cookie is named for the port, since browsers share cookies between a host's ports.
func (s *Server) cookie(r *http.Request, value string, life time.Duration) *http.Cookie {
	return &http.Cookie{
		Name: "skein-" + cmp.Or((&url.URL{Host: r.Host}).Port(), "console"), Value: value, Path: "/", MaxAge: int(life.Seconds()),
		HttpOnly: true, Secure: s.tls != nil || r.Header.Get("X-Forwarded-Proto") == "https", SameSite: http.SameSiteLaxMode,
	}
}

// visitor returns the session of a request's cookie. The id is "" if it has no live one.
func (c *console) visitor(ctx context.Context, r *http.Request) (id string, _ session, _ error) {
	var role protocol.Role
	if cookie, err := r.Cookie(c.cookie(r, "", 0).Name); err == nil {
		role, id = c.unseal(forCookie, cookie.Value)
	}
	if role == "" {
		return "", session{}, nil
	}
	all, err := whileUnavailable(ctx, func() (sessions, error) {
		all, _, err := readSessions(ctx, c.Sessions)
		if key := all[id].KeyID; err == nil && key != "" {
			_, err = c.Service.CallerOfKey(ctx, key)
		}
		return all, err
	})
	if errors.Is(err, protocol.ErrUnauthorized) { // its key is revoked
		return "", session{}, nil
	}
	if err != nil || !all.live(id) || all[id].Role != role {
		return "", session{}, err
	}
	return id, all[id], nil
}

// startSession stores a session with start, and gives the browser its cookie.
func (v *visit) startSession(role protocol.Role, id string, start func(sessions) error) error {
	err := changeSessions(v.ctx, v.Sessions, func(all sessions) error {
		err := start(all)
		all.end(v.sessionID) // its cookie is about to be replaced, so nobody could sign it out
		return err
	})
	if err == nil {
		http.SetCookie(v.w, v.cookie(v.r, v.keys[role].seal(forCookie, id), sessionTime))
	}
	return err
}

// signInWithLink spends a link's token on a session, and sends the browser to the same address without the token.
func (v *visit) signInWithLink() error {
	address, query := url.URL{Path: v.r.URL.Path}, v.r.URL.Query()
	role, text := v.unseal(forLink, query.Get("token"))
	if role == "" {
		return protocol.ErrUnauthorized.Errorf("the link is cut short, out of date or another node's")
	}
	query.Del("token")
	address.RawQuery = query.Encode()
	link := parseTicket(text)
	err := v.startSession(role, link.session, func(all sessions) error { return all.spend(role, link) })
	// A second click on a link, in a browser that is still signed in, needs no new session.
	if err != nil && (!errors.Is(err, errLinkSpent) || role != v.caller.Role) {
		return err
	}
	return v.redirect(address.String())
}

func (v *visit) signInWithKey() error {
	holder, err := v.service.Authenticate(v.ctx, v.word("secret"))
	if err != nil {
		return err
	}
	if holder.Owner != "" || holder.Agents != nil || !slices.Contains(Roles(), holder.Role) {
		return protocol.ErrUnauthorized.Errorf("the console shows every thread, so it takes no token, no tool's key, and no key that is limited to an owner or to agents")
	}
	id := protocol.NewID()
	err = v.startSession(holder.Role, id, func(all sessions) error {
		return all.start(id, session{Role: holder.Role, KeyID: holder.KeyID, Name: holder.Name})
	})
	if err != nil {
		return err
	}
	return v.redirect(v.backAddress("/").String())
}

// rename sets the name of a visitor who came by a link. Nothing vouches for it.
func (v *visit) rename() error {
	name := v.word("name")
	switch {
	case v.session.KeyID != "":
		return protocol.ErrInvalid.Errorf("you signed in with a key, so you have its name")
	case len(name) > nameBytes:
		return protocol.ErrTooLarge.Errorf("a name is limited to %d bytes", nameBytes)
	}
	err := changeSessions(v.ctx, v.Sessions, func(all sessions) error {
		if s, found := all[v.sessionID]; found {
			s.Name = line(name)
			all[v.sessionID] = s
		}
		return nil
	})
	if err != nil {
		return err
	}
	return v.redirect(v.backAddress("/").String())
}

// signOut keeps the cookie if the session cannot be ended, so that the visitor can try again.
func (v *visit) signOut() error {
	if err := changeSessions(v.ctx, v.Sessions, func(all sessions) error { all.end(v.sessionID); return nil }); err != nil {
		return fmt.Errorf("you are still signed in: %w", err)
	}
	http.SetCookie(v.w, v.cookie(v.r, "", -time.Second))
	return v.redirect("/")
}
