package protocol

import (
	"testing"
	"time"
)

func TestDurationsAsPeopleWriteThem(t *testing.T) {
	const refused = 0
	for text, want := range map[string]time.Duration{
		"3 days": 72 * time.Hour, "1 hour 30 min": 90 * time.Minute, "1H": time.Hour, "1.5h": 90 * time.Minute, "20ms": 20 * time.Millisecond,
		"1 second": time.Second, "1M": refused, "1 month": refused, "90": refused, "1 30m": refused, "-1 day": refused, "": refused,
	} {
		var got Duration
		if err := got.UnmarshalText([]byte(text)); time.Duration(got) != want || (err != nil) != (want == refused) {
			t.Errorf("%q is %v: %v", text, got, err)
		}
	}
}
