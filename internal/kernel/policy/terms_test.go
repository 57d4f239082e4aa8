package policy

import (
	"testing"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
)

func TestAnd(t *testing.T) {
	for _, c := range []struct{ a, b, want Terms }{
		{Terms{}, Terms{Permission: events.Allow, Effect: host.EffectRead}, Terms{Permission: events.Allow, Effect: host.EffectRead}},
		{Terms{Permission: events.Allow}, Terms{Permission: events.Ask}, Terms{Permission: events.Ask}},
		{Terms{Permission: events.Deny}, Terms{Permission: events.Ask}, Terms{Permission: events.Deny}},
		{Terms{Effect: host.EffectRead}, Terms{Effect: host.EffectIdempotent}, Terms{Effect: host.EffectIdempotent}},
		{Terms{Effect: host.EffectWrite}, Terms{Effect: host.EffectIdempotent}, Terms{Effect: host.EffectWrite}},
		{Terms{Timeout: time.Hour}, Terms{Timeout: time.Minute, ApprovalTimeout: time.Hour}, Terms{Timeout: time.Minute, ApprovalTimeout: time.Hour}},
	} {
		if one, other := c.a.And(c.b), c.b.And(c.a); one != c.want || other != c.want {
			t.Errorf("%+v and %+v: got %+v and, reversed, %+v; want %+v", c.a, c.b, one, other, c.want)
		}
	}
}
