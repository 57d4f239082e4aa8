package client

import (
	"context"
	"sync"

	"github.com/nats-io/nats.go"

	"github.com/skein/skein/protocol"
)

// listen subscribes to a thread's live subject, on every connection that the
// Client makes, until ctx ends or there is none. It drops what does not fit the
// channel or cannot be read: live subjects promise no delivery.
func listen[T any](ctx context.Context, c *Client, prefix, id string, room int) (<-chan T, error) {
	if err := protocol.CheckID(id); err != nil {
		return nil, err
	}
	out := &closableChannel[T]{values: make(chan T, room)}
	l, sub, err := c.subscribe(ctx, prefix+id, out.receive)
	if err != nil {
		return nil, err
	}
	go func() {
		defer out.close()
		for err := error(nil); err == nil; l, sub, err = c.subscribe(ctx, prefix+id, out.receive) {
			select {
			case <-ctx.Done():
			case <-l.ended.Done():
			}
			_ = sub.Unsubscribe() // fails only if the connection has gone, and the subscription with it
		}
	}()
	return out.values, nil
}

func (c *Client) subscribe(ctx context.Context, subject string, handle nats.MsgHandler) (*link, *nats.Subscription, error) {
	for ctx.Err() == nil {
		l, err := c.connected(ctx)
		if err != nil {
			return nil, nil, err
		}
		if sub, err := l.conn.Subscribe(subject, handle); err == nil || l.usable() {
			return l, sub, err
		}
	}
	return nil, nil, ctx.Err()
}

// closableChannel is a channel that can be closed while a subscription's last messages still arrive.
type closableChannel[T any] struct {
	mu     sync.Mutex
	values chan T
	closed bool
}

func (o *closableChannel[T]) receive(msg *nats.Msg) {
	var value T
	if protocol.Unmarshal(msg.Data, &value) != nil {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed {
		return
	}
	select {
	case o.values <- value:
	default:
	}
}

func (o *closableChannel[T]) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed = true
	close(o.values)
}
