package queue

import (
	"net/http"
	"strconv"
	"time"
)

const (
	// Batch calls slow down once less than slowBelow of an allowance is left. At reserve they go no faster than it
	// refills, and so do interactive calls.
	slowBelow, reserve = 0.5, 0.05
	// longestWindow leaves out allowances for an hour or a day, over which nobody wants calls spread.
	longestWindow = 2 * time.Minute
)

// allowances names the headers that give an allowance's size, what is left of it, and when it will be full again.
var allowances = []struct {
	limit, remaining, reset string
	inTokens                bool
}{
	{"X-Ratelimit-Limit-Requests", "X-Ratelimit-Remaining-Requests", "X-Ratelimit-Reset-Requests", false},
	{"X-Ratelimit-Limit-Tokens", "X-Ratelimit-Remaining-Tokens", "X-Ratelimit-Reset-Tokens", true},
	{"Anthropic-Ratelimit-Requests-Limit", "Anthropic-Ratelimit-Requests-Remaining", "Anthropic-Ratelimit-Requests-Reset", false},
	{"Anthropic-Ratelimit-Tokens-Limit", "Anthropic-Ratelimit-Tokens-Remaining", "Anthropic-Ratelimit-Tokens-Reset", true},
	{"Anthropic-Ratelimit-Input-Tokens-Limit", "Anthropic-Ratelimit-Input-Tokens-Remaining", "Anthropic-Ratelimit-Input-Tokens-Reset", true},
}

// spacing is the time between calls that a provider's headers call for.
type spacing struct{ batch, interactive time.Duration }

// ReadHeaders slows calls down if a response says that an allowance is running out.
// The function tokens estimates the size of the request.
func (q *Queue) ReadHeaders(header http.Header, tokens func() int) {
	var announced spacing
	found := false
	for _, names := range allowances {
		if len(header[names.limit]) == 0 {
			continue
		}
		found = true
		limit, _ := strconv.Atoi(header.Get(names.limit)) // 0 is passed over
		remaining, err := strconv.Atoi(header.Get(names.remaining))
		left := float64(remaining) / float64(limit)
		if err != nil || limit <= 0 || left < 0 || left >= slowBelow {
			continue
		}
		window := untilReset(header.Get(names.reset)).Seconds() / (1 - left)
		if window > longestWindow.Seconds() {
			continue
		}
		units := 1
		if names.inTokens {
			units = min(tokens(), limit)
		}
		refill := window * float64(units) / float64(limit)
		gap := time.Duration(refill * (slowBelow - left) / (slowBelow - reserve) * float64(time.Second))
		if announced.batch = max(announced.batch, gap); left <= reserve {
			announced.interactive = max(announced.interactive, gap)
		}
	}
	if found {
		q.update(func(time.Time) { q.pace.announced = announced })
	}
}

// untilReset reads OpenAI's "6m0s" or Anthropic's timestamp. It returns 0 for anything else.
func untilReset(text string) time.Duration {
	if at, err := time.Parse(time.RFC3339, text); err == nil {
		return max(time.Until(at), 0)
	}
	wait, _ := time.ParseDuration(text)
	return max(wait, 0)
}
