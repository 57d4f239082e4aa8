package console

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/skein/skein/natsconf"
)

const (
	sessionTime = 7 * 24 * time.Hour
	// signatureLength is that of what sign returns.
	signatureLength = 32
)

// Roles lists who may visit. Each may do all that those before it may.
func Roles() []natsconf.Role {
	return []natsconf.Role{natsconf.Client, natsconf.Approver, natsconf.Admin}
}

func covers(role, needed natsconf.Role) bool {
	return slices.Index(Roles(), role) >= slices.Index(Roles(), needed)
}

// Token returns the token of whoever holds a password. It tells nothing of the password.
func Token(password string) string { return sign(password, "skein console") }

// MetricsToken returns a token that opens /metrics and nothing else.
func MetricsToken(token string) string { return sign(token, "skein metrics") }

// Link opens the console at an address.
func Link(address, token string) string { return address + "/?token=" + token }

// SplitLink is the reverse of Link.
func SplitLink(link string) (address, token string) {
	address, token, _ = strings.Cut(link, "/?token=")
	return address, token
}

// LinkPath is where a node keeps the admin's link if no context file gives it.
func LinkPath(data string) string { return filepath.Join(data, "console.link") }

// Expiring returns a link that works as the one given does, but only until a time.
func Expiring(link string, until time.Time) string {
	address, token := SplitLink(link)
	return Link(address, pass(token, strconv.FormatInt(until.Unix(), 10)))
}

func pass(token, expiry string) string { return sign(token, "skein pass "+expiry) + expiry }

func expired(expiry string) bool {
	until, err := strconv.ParseInt(expiry, 10, 64)
	return err != nil || until < time.Now().Unix()
}

func sign(key, text string) string {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(text))
	return base32.StdEncoding.EncodeToString(mac.Sum(nil)[:20])
}

// holder returns the role whose token gives this proof, or "".
func (c *console) holder(proof string, from func(token string) string) natsconf.Role {
	for role, seat := range c.Seats {
		if hmac.Equal([]byte(proof), []byte(from(seat.Token))) {
			return role
		}
	}
	return ""
}

// session is a cookie's value. The node stores none, and a stolen one gives no lasting token.
func session(token, expiry string) string { return expiry + "." + sign(token, "skein session "+expiry) }

// cookie is named for the port, since browsers share cookies between a host's ports.
func (c *console) cookie(r *http.Request, value string, life time.Duration) *http.Cookie {
	return &http.Cookie{
		Name: "skein-" + cmp.Or((&url.URL{Host: r.Host}).Port(), "console"), Value: value, Path: "/", MaxAge: int(life.Seconds()),
		HttpOnly: true, Secure: c.Certificate != nil, SameSite: http.SameSiteLaxMode,
	}
}

func (c *console) visitor(r *http.Request) natsconf.Role {
	cookie, err := r.Cookie(c.cookie(r, "", 0).Name)
	if err != nil {
		return ""
	}
	expiry, _, _ := strings.Cut(cookie.Value, ".")
	if expired(expiry) {
		return ""
	}
	return c.holder(cookie.Value, func(token string) string { return session(token, expiry) })
}

// signIn swaps a link's token for a cookie, and sends the browser to the same address without it.
func (c *console) signIn(v *visit) error {
	address, query := url.URL{Path: v.r.URL.Path}, v.r.URL.Query()
	proof := query.Get("token")
	query.Del("token")
	address.RawQuery = query.Encode()
	role := c.holder(proof, func(token string) string { return token })
	if expiry := proof[min(len(proof), signatureLength):]; role == "" && !expired(expiry) {
		role = c.holder(proof, func(token string) string { return pass(token, expiry) })
	}
	if role == "" {
		return refusal{http.StatusUnauthorized, "the link is cut short, out of date or another node's"}
	}
	http.SetCookie(v.w, c.cookie(v.r, session(c.Seats[role].Token, strconv.FormatInt(time.Now().Add(sessionTime).Unix(), 10)), sessionTime))
	return v.redirect(address.String())
}

func (c *console) signOut(w http.ResponseWriter, r *http.Request) {
	http.SetCookie(w, c.cookie(r, "", -time.Second))
	http.Redirect(w, r, "/", http.StatusSeeOther)
}

func (c *console) admit(route route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		role := c.visitor(r)
		v := &visit{console: c, Seat: c.Seats[role], role: role, w: w, r: r}
		var err error
		switch {
		case r.Method == http.MethodGet && r.URL.Query().Has("token"):
			err = c.signIn(v)
		case role == "":
			err = refusal{http.StatusUnauthorized, "this browser has not signed in, or its session has ended"}
		case !covers(role, route.needs):
			err = refusal{http.StatusForbidden, fmt.Sprintf("the %s role may not do this; open the console with the %s's link", role, route.needs)}
		default:
			err = v.run(route.serve)
		}
		if err != nil {
			v.fail(err)
		}
	}
}

// checkHost defeats DNS rebinding, which needs a name that is the attacker's.
func (c *console) checkHost(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		host := (&url.URL{Host: r.Host}).Hostname()
		named := func(name string) bool { return strings.EqualFold(name, host) }
		if net.ParseIP(host) != nil || named("localhost") || slices.ContainsFunc(c.Names, named) ||
			c.Certificate != nil && c.Certificate.VerifyHostname(host) == nil {
			next.ServeHTTP(w, r)
			return
		}
		http.Error(w, "The console does not answer to this name. Use its IP address, the name in the console setting, or a name in its certificate.",
			http.StatusForbidden)
	}
}

func withHeaders(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "+
			"connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	}
}
