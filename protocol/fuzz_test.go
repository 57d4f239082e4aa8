package protocol

import (
	"bytes"
	"errors"
	"testing"
	"time"
)

// FuzzDuration holds that a duration reads back as it is written, and means what it does in Go, if Go reads it.
func FuzzDuration(f *testing.F) {
	for _, text := range []string{"1h30m", "3 days", "1.5w", "1 hour 30 min", "1µs", "0", "-0s", "15250w2d", "99999999999999999999d", "2562047h47m16.854775807s", "0.000000000001w"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var d, again Duration
		err := d.UnmarshalText([]byte(text))
		if want, notGo := time.ParseDuration(text); notGo == nil && want >= 0 && (err != nil || time.Duration(d) != want) {
			t.Fatalf("%q is %v, and %v in Go: %v", text, d, want, err)
		}
		if err != nil {
			return
		}
		if err := again.UnmarshalText([]byte(d.String())); err != nil || again != d || d < 0 {
			t.Fatalf("%q is %v, and then %v: %v", text, d, again, err)
		}
	})
}

// FuzzFilter holds that a valid filter has its periods, that no age lies in the future, and that any other is refused as invalid.
func FuzzFilter(f *testing.F) {
	f.Add("2 Days ago", "last hour", "team")
	f.Add("2027-01-31", "2027-01-31 09:00", "a.b")
	f.Add("15250w", "9999-12-31", "")
	f.Add("2027-01-31T09:00:00+14:00", "1M", "*")
	f.Fuzz(func(t *testing.T, since, until, label string) {
		filter, now := Filter{Since: since, Until: until, Labels: map[string]string{label: label}}, time.Now()
		if err := filter.Validate(); err != nil {
			if !errors.Is(err, ErrInvalid) && !errors.Is(err, ErrTooLarge) {
				t.Fatal(err)
			}
			filter.Labels = nil
		}
		if filter.Validate() != nil {
			return
		}
		from, to, err := filter.Period(now)
		if err != nil || isAge(since) && from.After(now) || isAge(until) && to.After(now) {
			t.Fatalf("%+v is from %v to %v: %v", filter, from, to, err)
		}
		sent, err := Parse[Filter]("filter", Marshal(filter))
		if err != nil || sent.Validate() != nil {
			t.Fatalf("%+v is valid only until it is sent: %v", filter, err)
		}
	})
}

// FuzzCase holds that a line of a cases file that the command line accepts reaches the node as the same valid case.
func FuzzCase(f *testing.F) {
	for _, line := range []string{
		`{"goal":"What is 2+2?","expect":"4"}`, "\ufeff{\"goal\":\"a\"}\r", `{"goal":"a","goal":"b"}`, `{"expect":4}`, "null",
		`{"goal":"a","labels":{"k":"v"},"budget":{"time":"1 hour","usd":0.5},"output_schema":{"type":"object"},"actions":[]}`,
	} {
		f.Add([]byte(line))
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		parsed, err := Parse[Case]("line", line)
		if err != nil || parsed.Validate() != nil {
			return
		}
		sent, err := Parse[Case]("request", Marshal(parsed))
		if err != nil || sent.Validate() != nil || !bytes.Equal(Marshal(sent), Marshal(parsed)) || (sent.Actions == nil) != (parsed.Actions == nil) {
			t.Fatalf("%+v arrives as %+v: %v", parsed, sent, err)
		}
	})
}
