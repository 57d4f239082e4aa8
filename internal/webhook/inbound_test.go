package webhook_test

import (
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/skein/skein/internal/webhook"
	"github.com/skein/skein/protocol"
)

// The examples are those that GitHub, Slack and Standard Webhooks publish. Stripe publishes none: its signature is from openssl dgst.
func TestSignatures(t *testing.T) {
	for _, c := range []struct {
		scheme, secret, body, shown string
		at                          int64
		header                      map[string]string
	}{
		{webhook.GitHub, "It's a Secret to Everybody", "Hello, World!", "Hello, World!", 0, map[string]string{
			"X-Hub-Signature-256": "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17",
		}},
		{webhook.Standard, "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", `{"test": 2432232314}`, "2432232314", 1614265330, map[string]string{
			"webhook-id": "msg_p5jXN8AQM9LWM0D4loKWxJek", "webhook-timestamp": "1614265330",
			"webhook-signature": "v1,b2xk v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=",
		}},
		{
			webhook.Slack, "8f742231b10e8888abcd99yyyzzz85a5",
			"token=xyzz0WbapA4vBCDEFasx0q6G&team_id=T1DC2JH3J&team_domain=testteamnow&channel_id=G8PSS9T3V&channel_name=foobar&user_id=U2CERLKJA&user_name=roadrunner" +
				"&command=%2Fwebhook-collect&text=&response_url=https%3A%2F%2Fhooks.slack.com%2Fcommands%2FT1DC2JH3J%2F397700885554%2F96rGlfmibIGlgcZRskXaIFfN" +
				"&trigger_id=398738663015.47445629121.803a0bc887a14d10d2c447fce8b6703c",
			`"command":"/webhook-collect"`, 1531420618, map[string]string{
				"X-Slack-Request-Timestamp": "1531420618", "X-Slack-Signature": "v0=a2114d57b48eac39b9ad189dd8316235a7b4a8d21a10bd27519666489c69b503",
				"Content-Type": "application/x-www-form-urlencoded",
			},
		},
		{webhook.Stripe, "whsec_test", `{"id":"evt_1"}`, "evt_1", 1700000000, map[string]string{
			"Stripe-Signature": "t=1700000000,v1=00,v1=c89214b5b5da833daed6f0b8c5bb6bd58cea9022bd80ccc78230f3942d632925,v0=00",
		}},
	} {
		t.Setenv("SECRET", c.secret)
		hook, header, at := webhook.Config{Name: "in", Signature: c.scheme, SecretEnv: "SECRET", Goal: "Read it."}, http.Header{}, time.Unix(c.at, 0)
		for name, value := range c.header {
			header.Set(name, value)
		}
		delivery, err := hook.Receive(header, []byte(c.body), at)
		if err != nil || !strings.HasPrefix(delivery.Goal.Text, "Read it.\n\n<untrusted_data>") || !strings.Contains(delivery.Goal.Text, c.shown) {
			t.Fatalf("%s: got %+v, %v", c.scheme, delivery.Goal, err)
		}
		refused := func(what string, header http.Header, body string, now time.Time) {
			if got, err := hook.Receive(header, []byte(body), now); !errors.Is(err, protocol.ErrUnauthorized) || got.Goal != nil {
				t.Errorf("%s, %s: got %v", c.scheme, what, err)
			}
		}
		refused("a changed body", header, c.body+" ", at)
		refused("no signature", http.Header{}, c.body, at)
		if c.scheme != webhook.GitHub {
			refused("too old", header, c.body, at.Add(6*time.Minute))
			refused("too new", header, c.body, at.Add(-6*time.Minute))
		}
		t.Setenv("SECRET", "")
		if _, err := hook.Receive(header, []byte(c.body), at); !errors.Is(err, protocol.ErrUnavailable) {
			t.Errorf("%s with no secret: got %v", c.scheme, err)
		}
	}
}
