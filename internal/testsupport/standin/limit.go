package standin

import (
	"fmt"
	"math"
	"net/http"
	"sync"
	"time"
)

// RateLimited answers 429 to the requests past perSecond. Like the hosted services it refills its allowance
// steadily, here up to a second's worth. With headers, each reply says what is left, as OpenAI's do.
func RateLimited(perSecond float64, headers bool, handler Handler) Handler {
	var mutex sync.Mutex
	allowance, last := perSecond, time.Now()
	take := func() (left float64, taken bool) {
		mutex.Lock()
		defer mutex.Unlock()
		now := time.Now()
		allowance, last = min(perSecond, allowance+perSecond*now.Sub(last).Seconds()), now
		if allowance < 1 {
			return allowance, false
		}
		allowance--
		return allowance, true
	}
	return func(r Request) Reply {
		left, taken := take()
		reply, header := Error(http.StatusTooManyRequests, "rate_limit_error", "Rate limit reached."), http.Header{}
		if taken {
			reply = handler(r)
		} else {
			header.Set("Retry-After", fmt.Sprint(math.Ceil((1-left)/perSecond)))
		}
		if headers {
			header.Set("x-ratelimit-limit-requests", fmt.Sprint(perSecond))
			header.Set("x-ratelimit-remaining-requests", fmt.Sprint(int(left)))
			header.Set("x-ratelimit-reset-requests", time.Duration((1-left/perSecond)*float64(time.Second)).Round(time.Millisecond).String())
		}
		reply.Header = header
		return reply
	}
}
