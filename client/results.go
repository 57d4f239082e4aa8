package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/skein/skein/protocol"
)

// Results calls handle with a thread each time that one ends, waits or is
// suspended, starting from the oldest result that the durable consumer of this
// name has not handled. Processes that use one name share its results.
//
// A result counts as handled once handle returns nil. So none is missed, but
// one comes again after a crash, or if handle takes over 30 seconds: a repeat
// has the same ID and Seq. Results returns ctx's error, or the first from handle.
func (c *Client) Results(ctx context.Context, name string, handle func(Thread) error) error {
	if err := protocol.CheckID(name); err != nil {
		return fmt.Errorf("the consumer's name: %w", err)
	}
	for retries := (retrier{retry: c.retry, waits: true}); ; {
		l, err := c.connected(ctx)
		if err != nil {
			return err
		}
		var failed error
		err = pull(ctx, l, name, func(msg jetstream.Msg) bool {
			retries.reset()
			failed = deliver(msg, handle)
			return failed == nil
		})
		var refusal *jetstream.APIError
		switch {
		case failed != nil:
			return failed
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.As(err, &refusal) && refusal.Code == http.StatusBadRequest:
			return ErrInvalid.Errorf("the consumer %q cannot be used: %s", name, refusal.Description)
		}
		if err := retries.pause(ctx, l, ErrUnavailable.Errorf("cannot read results: %v", err)); err != nil {
			return err
		}
	}
}

// pull yields a consumer's messages until the connection breaks.
func pull(ctx context.Context, l *link, name string, yield func(jetstream.Msg) bool) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(*l.unbroken.Load(), cancel)()

	consumer, err := durable(ctx, l, name)
	for err == nil {
		// One at a time, so that no result passes its acknowledgement deadline in a buffer.
		var msg jetstream.Msg
		if msg, err = next(ctx, consumer); msg != nil && !yield(msg) {
			return nil
		}
	}
	return err
}

// durable returns the named consumer. It creates a missing one, and never changes an existing one's settings.
func durable(ctx context.Context, l *link, name string) (jetstream.Consumer, error) {
	ctx, cancel := context.WithTimeout(ctx, quick.timeout)
	defer cancel()
	js, err := jetstream.New(l.conn)
	if err != nil {
		return nil, err
	}
	consumer, err := js.Consumer(ctx, protocol.ResultsStream, name)
	if !errors.Is(err, jetstream.ErrConsumerNotFound) {
		return consumer, err
	}
	return js.CreateConsumer(ctx, protocol.ResultsStream, jetstream.ConsumerConfig{Durable: name, AckPolicy: jetstream.AckExplicitPolicy})
}

// next returns nil if no result came for a while.
func next(ctx context.Context, consumer jetstream.Consumer) (jetstream.Msg, error) {
	// An abandoned pull would delay a result until its acknowledgement deadline.
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	round, cancel := context.WithTimeout(ctx, held.timeout)
	defer cancel()
	batch, err := consumer.Fetch(1, jetstream.FetchContext(round))
	if err != nil {
		return nil, err
	}
	if msg := <-batch.Messages(); msg != nil || round.Err() != nil {
		return msg, ctx.Err()
	}
	return nil, batch.Error()
}

// deliver ignores a failure to acknowledge: the result is then redelivered, which is allowed.
func deliver(msg jetstream.Msg, handle func(Thread) error) error {
	var thread Thread
	err := protocol.Unmarshal(msg.Data(), &thread)
	if err == nil {
		err = handle(thread)
	}
	if err != nil {
		_ = msg.Nak()
		return err
	}
	_ = msg.Ack()
	return nil
}
