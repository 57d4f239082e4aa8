package actors

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/skein/skein/protocol"
)

// Persist calls try, with growing pauses, until it gives something other than
// ErrBusy or ErrUnavailable, or ctx ends. An error with no code is ErrUnavailable.
func Persist[T any](ctx context.Context, try func() (T, error)) (T, error) {
	pauses := &backoff.ExponentialBackOff{InitialInterval: 10 * time.Millisecond, RandomizationFactor: 0.5, Multiplier: 2, MaxInterval: 500 * time.Millisecond}
	return backoff.Retry(ctx, func() (T, error) {
		value, err := try()
		if err != nil && !errors.Is(err, protocol.ErrBusy) && protocol.AsError(err).Code != protocol.ErrUnavailable {
			err = backoff.Permanent(err)
		}
		return value, err
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(0))
}

// Keep runs a duty until ctx ends, and starts it again a second after each failure.
func Keep(ctx context.Context, logger *slog.Logger, duty string, run func(context.Context) error) {
	for {
		if err := run(ctx); ctx.Err() == nil {
			logger.Warn("cannot "+duty+"; trying again", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second):
		}
	}
}

// While returns a context that ends with ctx, or soon after holds reports false.
func While(ctx context.Context, holds func() bool) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		for ctx.Err() == nil && holds() {
			select {
			case <-ctx.Done():
			case <-time.After(100 * time.Millisecond):
			}
		}
	}()
	return ctx, cancel
}
