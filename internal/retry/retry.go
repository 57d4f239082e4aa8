// Package retry owns the node's retry loops: how long to pause between attempts, and
// which errors are worth another one. Callers decide what is safe to repeat.
package retry

import (
	"context"
	"errors"
	"iter"
	"math/rand/v2"
	"time"

	"github.com/skein/skein/protocol"
)

// MaxPause is the longest pause between two attempts.
const MaxPause = 200 * time.Millisecond

// Attempts yields 1 at once, and each later attempt's number after a pause that doubles. It stops when ctx ends.
func Attempts(ctx context.Context) iter.Seq[int] {
	return func(yield func(int) bool) {
		for n, pause := 1, 2*time.Millisecond; yield(n); n, pause = n+1, min(2*pause, MaxPause) {
			if Sleep(ctx, pause/2+rand.N(pause/2)) != nil {
				return
			}
		}
	}
}

// Sleep waits for a duration. If ctx ends first, it returns the cause.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}

// Permanent marks an error that lasts until a person changes something. Its text should say what.
func Permanent(err error) error { return permanent{err} }

type permanent struct{ error }

func (p permanent) Unwrap() error { return p.error }

// IsPermanent reports whether an error has the mark of Permanent.
func IsPermanent(err error) bool { return errors.As(err, new(permanent)) }

// Do calls try until it returns something other than protocol.ErrBusy or protocol.ErrUnavailable,
// or until ctx ends. An error without a code counts as ErrUnavailable, unless it is Permanent.
func Do[T any](ctx context.Context, try func() (T, error)) (value T, err error) {
	for range Attempts(ctx) {
		value, err = try()
		if err == nil || IsPermanent(err) || !errors.Is(err, protocol.ErrBusy) && protocol.AsError(err).Code != protocol.ErrUnavailable {
			return value, err
		}
	}
	return value, context.Cause(ctx)
}

// DoUntilCorrected is Do for work that must not be dropped. After a Permanent error it goes on trying, once a second.
func DoUntilCorrected[T any](ctx context.Context, try func() (T, error)) (T, error) {
	for {
		value, err := Do(ctx, try)
		if !IsPermanent(err) {
			return value, err
		}
		if err := Sleep(ctx, time.Second); err != nil {
			return value, err
		}
	}
}

// While returns a context for retries that ends with ctx, or soon after holds reports false.
func While(ctx context.Context, holds func() bool) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		for holds() {
			if Sleep(ctx, 100*time.Millisecond) != nil {
				return
			}
		}
	}()
	return ctx, cancel
}
