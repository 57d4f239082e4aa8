package outbound

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"github.com/skein/skein/internal/retry"
)

// responderPause is the time between two requests that found no responder.
const responderPause = 50 * time.Millisecond

// ServiceError holds micro's error headers. Request returns the reply with it.
type ServiceError struct{ Text, Code string }

func (e *ServiceError) Error() string { return e.Text + " (code " + e.Code + ")" }

// Request sends a message, and again for as long as nobody listens and keepTrying reports true.
// If ctx ends between two tries, the error is still nats.ErrNoResponders: nobody has had the message.
func Request(ctx context.Context, conn *nats.Conn, request *nats.Msg, keepTrying func() bool) (*nats.Msg, error) {
	reply, err := conn.RequestMsgWithContext(ctx, request)
	for errors.Is(err, nats.ErrNoResponders) && keepTrying() && retry.Sleep(ctx, responderPause) == nil {
		reply, err = conn.RequestMsgWithContext(ctx, request)
	}
	if err != nil {
		return nil, err
	}
	if text, code := reply.Header.Get(micro.ErrorHeader), reply.Header.Get(micro.ErrorCodeHeader); text != "" || code != "" {
		return reply, &ServiceError{Text: text, Code: code}
	}
	return reply, nil
}
