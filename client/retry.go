package client

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// Setback is a failed request that is safe to send again.
type Setback struct {
	// Err is ErrUnavailable or ErrBusy.
	Err error
	// For is how long the request has been failing.
	For time.Duration
	// Waits says that the caller waits on a thread, as Run, Wait, Follow and Results do.
	Waits bool
}

// DefaultRetry retries after ErrUnavailable: until the context ends if the caller
// waits on a thread, and otherwise for as long as a thread takes to move from a
// lost node. It leaves ErrBusy to the caller, who can shed load.
func DefaultRetry(s Setback) bool {
	return errors.Is(s.Err, ErrUnavailable) && (s.Waits || s.For < 15*time.Second)
}

// retrier paces the attempts of one request.
type retrier struct {
	retry  func(Setback) bool
	waits  bool
	since  time.Time
	pauses *backoff.ExponentialBackOff
}

func (s *retrier) reset() { s.pauses = nil }

// pause returns nil when it is time for the next attempt, or the error with which to give up.
func (s *retrier) pause(ctx context.Context, l *link, cause error) error {
	if s.pauses == nil {
		s.since = time.Now()
		s.pauses = &backoff.ExponentialBackOff{
			InitialInterval: 5 * time.Millisecond, MaxInterval: 500 * time.Millisecond, Multiplier: 2, RandomizationFactor: 0.5,
		}
	}
	if !s.retry(Setback{Err: cause, For: time.Since(s.since), Waits: s.waits}) {
		return cause
	}
	select {
	case <-time.After(s.pauses.NextBackOff()):
	case <-l.ended.Done():
	case <-ctx.Done():
	}
	return ctx.Err()
}
