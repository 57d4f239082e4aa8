package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/skein/skein/internal/retry"
	"github.com/skein/skein/internal/store/account"
	"github.com/skein/skein/protocol"
)

const (
	// firstTimeout is short, since a request that a dying server took is never answered.
	// It doubles with each try that it cuts off, so that a slow disk gets through too.
	firstTimeout = time.Second
	lastTimeout  = 8 * time.Second
	// stallAfter is how long trouble lasts before it is reported.
	stallAfter = 2 * time.Second
	warnEvery  = 30 * time.Second
)

// permanent wraps an error that another attempt would only repeat.
type permanent struct{ error }

// retry calls try, each time with a timeout, until it succeeds, its error is permanent, or ctx or the store ends.
func (s *Store) retry(ctx context.Context, what string, try func(context.Context) error) (err error) {
	warnAt, timeout := time.Now().Add(stallAfter), firstTimeout
	for range retry.Attempts(ctx) {
		tryCtx, cancel := context.WithTimeout(ctx, timeout)
		err = try(tryCtx)
		cancel()
		if err == nil {
			return nil
		}
		if p, ok := errors.AsType[permanent](err); ok {
			return p.error
		}
		switch {
		case s.nc.IsClosed():
			return ErrClosed
		case s.ctx.Err() != nil:
			return gaveUp{what, ErrClosed, err}
		case retry.IsPermanent(err):
			return err
		case account.IsPermanent(err):
			return retry.Permanent(fmt.Errorf("cannot %s: %w; check the settings of the NATS account and its streams", what, err))
		case errors.Is(err, nats.ErrMaxPayload):
			return protocol.ErrTooLarge.Errorf("cannot %s: the message is over NATS's max_payload of %d bytes", what, s.nc.MaxPayload())
		case errors.Is(err, context.DeadlineExceeded):
			timeout = min(2*timeout, lastTimeout)
		}
		if ctx.Err() == nil && time.Now().After(warnAt) {
			s.logger.Warn("JetStream does not answer or refuses; still trying", "to", what, "error", err)
			warnAt = time.Now().Add(warnEvery)
		}
	}
	return gaveUp{what, context.Cause(ctx), err}
}

// gaveUp is protocol.ErrUnavailable, and also whatever ended the tries.
type gaveUp struct {
	what        string
	ended, last error
}

func (e gaveUp) Error() string {
	return "cannot " + e.what + ": " + e.last.Error() + "; check that NATS is up, has a quorum and has disk space"
}

func (e gaveUp) Unwrap() []error { return []error{protocol.ErrUnavailable, e.ended} }

func hasCode(err error, codes ...jetstream.ErrorCode) bool {
	api, ok := errors.AsType[*jetstream.APIError](err)
	return ok && slices.Contains(codes, api.ErrorCode)
}
