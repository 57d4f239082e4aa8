package webhook

import (
	"encoding/hex"
	"net/http"
	"strconv"
	"testing"
	"time"
)

// FuzzVerify holds that a signature passes beside any others, and only for its own secret, body and time.
func FuzzVerify(f *testing.F) {
	f.Add("whsec_c2VjcmV0", []byte(`{"a":1}`), "v1,AAAA")
	f.Add("plain text", []byte{}, "t=1,v1=,v0= sha256=")
	f.Fuzz(func(t *testing.T, secret string, body []byte, other string) {
		now := time.Unix(1_800_000_000, 0)
		at := strconv.FormatInt(now.Unix(), 10)
		inHex := func(prefix string) string { return hex.EncodeToString(sign([]byte(secret), prefix, body)) }
		for scheme, header := range map[string]http.Header{
			GitHub:   {"X-Hub-Signature-256": {other, "sha256=" + inHex("")}},
			Slack:    {"X-Slack-Signature": {other, "v0=" + inHex("v0:"+at+":")}, "X-Slack-Request-Timestamp": {at}},
			Stripe:   {"Stripe-Signature": {"t=" + at + "," + other + ",v1=" + inHex(at+".")}},
			Standard: {headerSignature: {other + " " + signStandard(secret, "id", at, body)}, headerID: {"id"}, headerTimestamp: {at}},
		} {
			if err := verify(scheme, secret, header, body, now); err != nil {
				t.Errorf("%s: %v", scheme, err)
			}
			unsigned := http.Header{}
			for name := range header {
				unsigned.Set(name, other)
			}
			for what, err := range map[string]error{
				"another body":   verify(scheme, secret, header, append([]byte{'.'}, body...), now),
				"another secret": verify(scheme, secret+"!", header, body, now),
				"no signature":   verify(scheme, secret, unsigned, body, now),
			} {
				if err == nil {
					t.Errorf("%s passes with %s", scheme, what)
				}
			}
			for _, off := range []time.Duration{-6 * time.Minute, 6 * time.Minute} {
				if scheme != GitHub && verify(scheme, secret, header, body, now.Add(off)) == nil {
					t.Errorf("%s passes at a distance of %s", scheme, off)
				}
			}
		}
	})
}
