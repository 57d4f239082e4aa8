package store

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/skein/skein/protocol"
)

// JetStream's codes that its client has no name for.
const (
	codeInvalidConfig   jetstream.ErrorCode = 10052
	codeSubjectsOverlap jetstream.ErrorCode = 10065
	codeNoReplicas      jetstream.ErrorCode = 10074
)

const (
	// firstTimeout is short, since a request that a dying server took is never answered.
	// It doubles with each try that it cuts off, so that a slow disk gets through too.
	firstTimeout = time.Second
	lastTimeout  = 8 * time.Second
	lastPause    = 200 * time.Millisecond
	// stallAfter is how long trouble lasts before it is reported.
	stallAfter = 2 * time.Second
	warnEvery  = 30 * time.Second
)

// final wraps an error that no further try would mend.
type final struct{ error }

// retry calls try until it succeeds, its error is final, or ctx or the store ends.
func (s *Store) retry(ctx context.Context, what string, try func(context.Context) error) error {
	warnAt := time.Now().Add(stallAfter)
	for timeout, pause := firstTimeout, time.Millisecond; ; pause = min(2*pause, lastPause) {
		tryCtx, cancel := context.WithTimeout(ctx, timeout)
		err := try(tryCtx)
		cancel()
		if err == nil {
			return nil
		}
		if f, ok := errors.AsType[final](err); ok {
			return f.error
		}
		switch {
		case s.nc.IsClosed():
			return ErrClosed
		case errors.Is(err, nats.ErrMaxPayload):
			return protocol.ErrTooLarge.Errorf("cannot %s: the message is over NATS's max_payload of %d bytes", what, s.nc.MaxPayload())
		case errors.Is(err, context.DeadlineExceeded):
			timeout = min(2*timeout, lastTimeout)
		}
		if ctx.Err() == nil && time.Now().After(warnAt) {
			s.logger.Warn("JetStream does not answer or refuses; still trying", "to", what, "error", err)
			warnAt = time.Now().Add(warnEvery)
		}
		if ended := s.sleep(ctx, pause); ended != nil {
			return gaveUp{what, ended, err}
		}
	}
}

// sleep returns early, with the cause, if ctx or the store ends.
func (s *Store) sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-s.ctx.Done():
		return ErrClosed
	}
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
