// Package ownerlimit counts each owner's requests and spending, and says when they reach a limit.
// Requests are counted on each node. Spending is counted in the store, for the whole cluster.
package ownerlimit

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

// Limits is [owner], or one [owners.NAME]. A limit that is nil is not set.
type Limits struct {
	// RequestsPerMinute counts the requests that are made with the owner's tokens and keys, on each node.
	RequestsPerMinute *int `toml:"requests_per_minute"`
	// TokensPerDay and USDPerDay count the model calls of the owner's threads, from midnight in UTC.
	TokensPerDay *int     `toml:"tokens_per_day"`
	USDPerDay    *float64 `toml:"usd_per_day"`
}

// Validate refuses a limit of zero too, as a budget does.
func (l Limits) Validate() error {
	var name string
	switch {
	case l.RequestsPerMinute != nil && *l.RequestsPerMinute <= 0:
		name = "requests_per_minute"
	case l.TokensPerDay != nil && *l.TokensPerDay <= 0:
		name = "tokens_per_day"
	case l.USDPerDay != nil && (*l.USDPerDay <= 0 || math.IsNaN(*l.USDPerDay) || math.IsInf(*l.USDPerDay, 0)):
		name = "usd_per_day"
	default:
		return nil
	}
	return fmt.Errorf("%s must be above zero; leave it out to set no limit", name)
}

// Or takes each limit that l leaves out from defaults.
func (l Limits) Or(defaults Limits) Limits {
	return Limits{
		RequestsPerMinute: cmp.Or(l.RequestsPerMinute, defaults.RequestsPerMinute),
		TokensPerDay:      cmp.Or(l.TokensPerDay, defaults.TokensPerDay),
		USDPerDay:         cmp.Or(l.USDPerDay, defaults.USDPerDay),
	}
}

// OnSpending reports whether tokens or cost are limited.
func (l Limits) OnSpending() bool { return l.TokensPerDay != nil || l.USDPerDay != nil }

// Exceeded is the error for an owner who has reached a limit. Its code is protocol.ErrOverLimit.
type Exceeded struct {
	Message string
	// Reason is why a thread fails at this limit. It is empty for the limit on requests.
	Reason host.Reason
	// RetryAfter is how long it takes until the limit allows more.
	RetryAfter time.Duration
}

func (e Exceeded) Error() string { return e.Message }

// Unwrap returns the code.
func (Exceeded) Unwrap() error { return protocol.ErrOverLimit }
