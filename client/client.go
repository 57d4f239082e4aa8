package client

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/skein/skein/natsconf"
)

// Client is a connection to skein. It is safe for concurrent use, and one is enough for a process.
type Client struct {
	retry func(Setback) bool
	// dial is nil if the connection is the caller's.
	dial Dialer
	// turn is a lock that can be waited for with a context. It guards dialling and closed.
	turn   chan struct{}
	closed bool
	link   atomic.Pointer[link]
}

// Option changes how a Client behaves.
type Option func(*Client)

// WithRetry replaces DefaultRetry, which decides whether a request is sent again.
func WithRetry(retry func(Setback) bool) Option {
	return func(c *Client) { c.retry = retry }
}

// Connect uses a context file, such as client.json in a node's data folder. It
// fails if no node is there now, and from then on reconnects for as long as it takes.
func Connect(contextFile string, options ...Option) (*Client, error) {
	return Dial(context.Background(), func(context.Context) (*nats.Conn, error) {
		credentials, err := natsconf.ReadContext(contextFile)
		if err != nil {
			return nil, ErrInvalid.Errorf("%v", err)
		}
		conn, err := credentials.Connect(nats.MaxReconnects(-1), nats.ReconnectWait(250*time.Millisecond), nats.PingInterval(5*time.Second))
		if err != nil {
			return nil, ErrUnavailable.Errorf("%v", err)
		}
		return conn, nil
	}, options...)
}

// New uses an existing connection. The caller still configures and closes it.
func New(conn *nats.Conn, options ...Option) *Client {
	c := newClient(nil, options)
	c.link.Store(newLink(conn))
	return c
}

// Dialer finds a node and connects to it.
type Dialer func(context.Context) (*nats.Conn, error)

// Dial calls dial now, and again whenever the connection has closed for good.
// It is for nodes whose address changes. An error from dial ends the request that needed it.
func Dial(ctx context.Context, dial Dialer, options ...Option) (*Client, error) {
	c := newClient(dial, options)
	if _, err := c.connected(ctx); err != nil {
		return nil, err
	}
	return c, nil
}

func newClient(dial Dialer, options []Option) *Client {
	c := &Client{retry: DefaultRetry, dial: dial, turn: make(chan struct{}, 1)}
	for _, option := range options {
		option(c)
	}
	return c
}

// Close ends requests in flight with ErrClosed. Their threads carry on.
func (c *Client) Close() {
	c.turn <- struct{}{}
	defer func() { <-c.turn }()
	if c.closed {
		return
	}
	c.closed = true
	l := c.link.Load()
	l.end()
	if c.dial != nil {
		l.conn.Close()
	}
}

// connected returns a link that has not ended, dialling if it must.
func (c *Client) connected(ctx context.Context) (*link, error) {
	if l := c.link.Load(); l.usable() {
		return l, nil
	}
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if l := c.link.Load(); l.usable() {
		return l, nil
	}
	if c.closed || c.dial == nil {
		return nil, ErrClosed
	}
	conn, err := c.dial(ctx)
	if err != nil {
		return nil, err
	}
	l := newLink(conn)
	c.link.Store(l)
	return l, nil
}
