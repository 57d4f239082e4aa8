package queue

import (
	"net/http"
	"testing"
)

// FuzzHeaders holds that no header can stall a queue, or slow interactive calls more than batch calls.
func FuzzHeaders(f *testing.F) {
	f.Add(uint8(0), "100", "3", "6m0s", uint16(10))
	f.Add(uint8(1), "1", "0", "2m", uint16(9000))
	f.Add(uint8(1), "9223372036854775807", "-1", "-2562047h", uint16(0))
	f.Add(uint8(3), "1000", "40", "9999-01-01T00:00:00Z", uint16(1))
	f.Fuzz(func(t *testing.T, which uint8, limit, remaining, reset string, tokens uint16) {
		names, q := allowances[int(which)%len(allowances)], New(Limits{})
		q.ReadHeaders(http.Header{names.limit: {limit}, names.remaining: {remaining}, names.reset: {reset}}, func() int { return int(tokens) })
		if gap := q.pace.announced; gap.interactive < 0 || gap.interactive > gap.batch || gap.batch > 2*longestWindow {
			t.Fatalf("calls are spaced by %+v", gap)
		}
	})
}
