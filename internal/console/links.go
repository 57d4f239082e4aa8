package console

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/skein/skein/protocol"
)

// LinkTime is how long a link works if nobody opens it.
const LinkTime = 24 * time.Hour

// Keys are one role's secrets. They come from the role's password, and reveal nothing of it.
type Keys struct {
	// Signing signs links and cookies. It is never sent to a browser.
	Signing string `json:"signing"`
	// Metrics is the bearer token that opens /metrics and nothing else.
	Metrics string `json:"metrics"`
}

// KeysOf returns the keys of whoever holds a password.
func KeysOf(password string) Keys {
	return Keys{Signing: sign(password, "skein console links"), Metrics: sign(sign(password, "skein console"), "skein metrics")}
}

// Link returns a new link that signs one browser in to the console at an address, if it is opened within life.
func (k Keys) Link(address string, life time.Duration) string { return k.link(address, life, "") }

func (k Keys) link(address string, life time.Duration, issuer string) string {
	return address + "/?token=" + k.seal(forLink, fmt.Sprintf("%s_%s_%d", protocol.NewID(), issuer, time.Now().Add(life).Unix()))
}

// ticket is what a link's token says.
type ticket struct {
	// session is the id of the session that the link starts.
	session string
	// issuer is the session whose page showed the link, or "". The link dies with that session.
	issuer  string
	expires time.Time
}

// parseTicket takes text whose signature has been checked.
func parseTicket(text string) ticket {
	session, rest, _ := strings.Cut(text, "_")
	issuer, expiry, _ := strings.Cut(rest, "_")
	seconds, _ := strconv.ParseInt(expiry, 10, 64) // zero is long expired
	return ticket{session, issuer, time.Unix(seconds, 0)}
}

// A signature covers its purpose, so that a link cannot serve as a cookie.
const (
	forLink   = "link "
	forCookie = "cookie "
)

// seal puts a signature in front of text.
func (k Keys) seal(purpose, text string) string { return sign(k.Signing, purpose+text) + "_" + text }

// unseal returns the role whose key sealed a value, and the text. The role is "" if none did.
func (s *Server) unseal(purpose, sealed string) (protocol.Role, string) {
	_, text, _ := strings.Cut(sealed, "_")
	return s.roleWith(sealed, func(keys Keys) string { return keys.seal(purpose, text) }), text
}

// roleWith returns the role whose keys give this secret, or "".
func (s *Server) roleWith(secret string, from func(Keys) string) protocol.Role {
	for role, keys := range s.keys {
		if hmac.Equal([]byte(secret), []byte(from(keys))) {
			return role
		}
	}
	return ""
}

func sign(key, text string) string {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(text))
	return base32.StdEncoding.EncodeToString(mac.Sum(nil)[:20])
}
