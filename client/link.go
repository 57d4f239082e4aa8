package client

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
)

// The reasons why a request got no reply. The first two guarantee that no node acted on it.
var (
	errOffline  = ErrUnavailable.Errorf("not connected to NATS; check that a node is running")
	errNoNode   = ErrUnavailable.Errorf("no node answers; check that one is running, and that these are not a tool's credentials")
	errBroken   = ErrUnavailable.Errorf("the connection broke before the node replied")
	errTimedOut = ErrUnavailable.Errorf("the node did not reply in time")
)

// link is one NATS connection. nats.go lets a request wait on after the
// connection has broken; a link ends it at once.
type link struct {
	conn *nats.Conn
	// servers are those that the connection knew at first.
	servers []string
	// ended is done once the connection has closed or the Client has.
	ended context.Context
	end   context.CancelFunc
	// unbroken is done once the connection breaks, and is then replaced.
	unbroken atomic.Pointer[context.Context]
	// refusedSince is when the current series of ErrUnavailable replies began.
	refusedSince atomic.Pointer[time.Time]
}

// cutOffTime is longer than a leader election, during which every node may refuse requests.
const cutOffTime = 10 * time.Second

// leaveIfCutOff records a request's outcome, and switches servers once this one has refused every request for cutOffTime.
func (l *link) leaveIfCutOff(err error) {
	switch since := l.refusedSince.Load(); {
	case !errors.Is(err, ErrUnavailable) || errors.Is(err, errOffline):
		l.refusedSince.Store(nil)
	case errors.Is(err, errTimedOut): // a node may hold a request for as long as its thread runs
	case since == nil:
		l.refusedSince.Store(new(time.Now()))
	case time.Since(*since) > cutOffTime && l.refusedSince.CompareAndSwap(since, nil) && l.conn.Opts.AllowReconnect:
		// A server that is cut off tells its clients that the others have gone.
		servers := slices.Compact(slices.Sorted(slices.Values(append(l.conn.Servers(), l.servers...))))
		if len(servers) > 1 && l.conn.SetServerPool(servers) == nil {
			_ = l.conn.ForceReconnect() // it fails only if the connection is closed
		}
	}
}

func newLink(conn *nats.Conn) *link {
	l := &link{conn: conn, servers: conn.Servers()}
	l.ended, l.end = context.WithCancel(context.Background())
	go l.watch(conn.StatusChanged(nats.RECONNECTING, nats.DISCONNECTED, nats.CLOSED), l.renew())
	return l
}

func (l *link) usable() bool { return l != nil && l.ended.Err() == nil && !l.conn.IsClosed() }

func (l *link) renew() context.CancelFunc {
	unbroken, broke := context.WithCancel(l.ended)
	l.unbroken.Store(&unbroken)
	return broke
}

func (l *link) watch(changes chan nats.Status, broke context.CancelFunc) {
	defer l.conn.RemoveStatusListener(changes)
	defer l.end()
	for l.usable() {
		select {
		case <-changes:
			next := l.renew()
			broke()
			broke = next
		case <-l.ended.Done():
		}
	}
}

// request sends msg once. If ctx has ended, the caller should report that and not this error.
func (l *link) request(ctx context.Context, msg *nats.Msg, timeout time.Duration) (*nats.Msg, error) {
	unbroken := *l.unbroken.Load()
	if !l.conn.IsConnected() {
		// nats.go would keep the request, and send it after the caller has given up.
		return nil, errOffline
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	defer context.AfterFunc(unbroken, cancel)()

	reply, err := l.conn.RequestMsgWithContext(ctx, msg)
	switch {
	case err == nil:
		return reply, nil
	case errors.Is(err, nats.ErrNoResponders):
		return nil, errNoNode
	case errors.Is(err, nats.ErrMaxPayload):
		return nil, ErrTooLarge.Errorf("the request of %d bytes is over NATS's limit of %d", len(msg.Data), l.conn.MaxPayload())
	case errors.Is(err, context.DeadlineExceeded):
		return nil, errTimedOut
	}
	return nil, errBroken
}
