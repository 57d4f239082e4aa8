// Package webhook checks the webhooks that a node receives and turns them into goals and events. It also
// sends the node's own, when threads settle. It serves no route and starts no thread.
package webhook

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The ways in which a sender signs.
const (
	GitHub   = "github"
	Standard = "standard"
	Slack    = "slack"
	Stripe   = "stripe"
)

// The headers of Standard Webhooks.
const (
	headerID        = "Webhook-Id"
	headerTimestamp = "Webhook-Timestamp"
	headerSignature = "Webhook-Signature"
)

// tolerance is how far a signed time may be from the node's clock.
const tolerance = 5 * time.Minute

func sign(key []byte, prefix string, body []byte) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(prefix))
	mac.Write(body)
	return mac.Sum(nil)
}

// signStandard takes a secret in base64, with or without "whsec_". Any other text is the key itself.
func signStandard(secret, id, timestamp string, body []byte) string {
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, "whsec_"))
	if err != nil || len(key) == 0 {
		key = []byte(secret)
	}
	return "v1," + base64.StdEncoding.EncodeToString(sign(key, id+"."+timestamp+".", body))
}

// verify returns why a request is not signed with the secret, or nil. A sender that is changing its secret offers several signatures.
func verify(scheme, secret string, header http.Header, body []byte, now time.Time) error {
	inHex := func(prefix string) string { return hex.EncodeToString(sign([]byte(secret), prefix, body)) }
	var name, timestamp, want string
	var offered []string
	switch scheme {
	case GitHub:
		name, want = "X-Hub-Signature-256", "sha256="+inHex("")
		offered = header.Values(name)
	case Slack:
		name, timestamp = "X-Slack-Signature", header.Get("X-Slack-Request-Timestamp")
		want, offered = "v0="+inHex("v0:"+timestamp+":"), header.Values(name)
	case Stripe:
		name = "Stripe-Signature"
		offered = strings.FieldsFunc(header.Get(name), func(r rune) bool { return r == ',' || r == ' ' })
		if i := slices.IndexFunc(offered, func(field string) bool { return strings.HasPrefix(field, "t=") }); i >= 0 {
			timestamp = offered[i][len("t="):]
		}
		want = "v1=" + inHex(timestamp+".")
	default:
		name, timestamp = headerSignature, standardHeader(header, headerTimestamp)
		want, offered = signStandard(secret, standardHeader(header, headerID), timestamp, body), strings.Fields(standardHeader(header, name))
	}
	switch {
	case len(offered) == 0:
		return fmt.Errorf("the header %s is missing; give the sender the webhook's secret", name)
	case !slices.ContainsFunc(offered, func(signature string) bool { return hmac.Equal([]byte(signature), []byte(want)) }):
		return errors.New("the signature does not match; check that the sender has the same secret, and that nothing on the way changes the body")
	case scheme == GitHub: // it signs no time
		return nil
	}
	if seconds, err := strconv.ParseInt(timestamp, 10, 64); err != nil || now.Sub(time.Unix(seconds, 0)).Abs() > tolerance {
		return fmt.Errorf("the signed time is more than %.0f minutes from the node's clock", tolerance.Minutes())
	}
	return nil
}

// standardHeader also accepts the names under which Svix sends the same values.
func standardHeader(header http.Header, name string) string {
	if value := header.Get(name); value != "" {
		return value
	}
	return header.Get(strings.Replace(name, "Webhook", "Svix", 1))
}
