package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"github.com/skein/skein/protocol"
)

// sendOptions says how a subject's requests are sent.
type sendOptions struct {
	// timeout is how long to wait for a reply before the request counts as lost.
	timeout time.Duration
	// repeatable says that the request is idempotent.
	repeatable bool
	waits      bool
	// held says that the node replies only once the thread has settled, so a time-out is not a failure.
	held bool
}

var (
	quick     = sendOptions{timeout: 10 * time.Second, repeatable: true}
	following = sendOptions{timeout: 10 * time.Second, repeatable: true, waits: true}
	held      = sendOptions{timeout: 10 * time.Second, repeatable: true, waits: true, held: true}
	slow      = sendOptions{timeout: 10 * time.Minute, repeatable: true}
	paging    = sendOptions{timeout: time.Minute, repeatable: true}
	once      = sendOptions{timeout: 10 * time.Minute}
)

var errInDoubt = errors.New("the request may have taken effect, so check before you repeat it")

type nothing struct{}

// ask sends a request, with retries, and decodes the reply.
func ask[Reply, Request any](ctx context.Context, c *Client, subject string, how sendOptions, request Request) (Reply, error) {
	var reply Reply
	data, err := c.send(ctx, subject, how, protocol.Marshal(request))
	if err != nil {
		return reply, err
	}
	if err := protocol.Unmarshal(data, &reply); err != nil {
		return reply, fmt.Errorf("the reply from %s cannot be read: %w", subject, err)
	}
	return reply, nil
}

func (c *Client) send(ctx context.Context, subject string, how sendOptions, body []byte) ([]byte, error) {
	msg := &nats.Msg{Subject: subject, Data: body}
	if how.held {
		msg.Header = nats.Header{protocol.HeaderTimeout: {how.timeout.String()}}
	}
	for retries := (retrier{retry: c.retry, waits: how.waits}); ; {
		l, err := c.connected(ctx)
		if err != nil {
			return nil, err
		}
		data, err := exchange(ctx, l, msg, how.timeout)
		if c.dial != nil {
			l.leaveIfCutOff(err)
		}
		switch {
		case err == nil:
			return data, nil
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case how.held && errors.Is(err, errTimedOut):
			// The node that held the request may have been lost without this connection breaking.
			retries.reset()
			continue
		case !errors.Is(err, ErrUnavailable) && !errors.Is(err, ErrBusy):
			return nil, err
		case !how.repeatable && !errors.Is(err, errOffline) && !errors.Is(err, errNoNode) && !errors.Is(err, ErrBusy):
			return nil, fmt.Errorf("%w; %w", err, errInDoubt)
		}
		if err := retries.pause(ctx, l, err); err != nil {
			return nil, err
		}
	}
}

// exchange makes one request, and returns a refusal as an error.
func exchange(ctx context.Context, l *link, msg *nats.Msg, timeout time.Duration) ([]byte, error) {
	reply, err := l.request(ctx, msg, timeout)
	if err != nil {
		return nil, err
	}
	if reply.Header.Get(micro.ErrorCodeHeader) == "" {
		return reply.Data, nil
	}
	var refusal protocol.ErrorReply
	if protocol.Unmarshal(reply.Data, &refusal) != nil || refusal.Error == nil {
		return nil, ErrUnavailable.Errorf("%s", reply.Header.Get(micro.ErrorHeader))
	}
	return nil, refusal.Error
}
