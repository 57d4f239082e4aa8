package service

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/nats-io/nats.go"

	"github.com/skein/skein/protocol"
)

const (
	// inboxBytes bounds the live messages that wait for one reader. Past it they are dropped, and the reader catches up from the log.
	inboxBytes = 64 << 10
	// messageOverhead is about what a live message costs beside its data.
	messageOverhead = 200
	liveQueue       = 4096
)

// live passes threads' live subjects on to the readers of their streams. It needs no goroutine for a subscription.
type live struct {
	conn     *nats.Conn
	messages chan *nats.Msg

	mutex     sync.Mutex
	bySubject map[string]*audience
	inboxes   int
	byOwner   map[string]int
}

// audience is the readers of one subject.
type audience struct {
	subscription *nats.Subscription
	inboxes      []*inbox
}

// inbox holds what has arrived for one reader. The mutex of live guards it.
type inbox struct {
	thread, owner string
	// arrived has a value once there is something to take.
	arrived  chan struct{}
	messages []*nats.Msg
	bytes    int
}

func newLive(conn *nats.Conn) *live {
	return &live{conn: conn, messages: make(chan *nats.Msg, liveQueue), bySubject: map[string]*audience{}, byOwner: map[string]int{}}
}

// FeedStreams passes live events and text to the open streams until ctx ends.
func (s *Service) FeedStreams(ctx context.Context) error {
	for {
		select {
		case message := <-s.live.messages:
			s.live.deliver(message)
		case <-ctx.Done():
			return nil
		}
	}
}

func (l *live) deliver(message *nats.Msg) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	readers := l.bySubject[message.Subject]
	if readers == nil {
		return
	}
	for _, in := range readers.inboxes {
		if in.bytes += len(message.Data) + messageOverhead; in.bytes > inboxBytes {
			in.messages = nil
		} else {
			in.messages = append(in.messages, message)
		}
		select {
		case in.arrived <- struct{}{}:
		default:
		}
	}
}

// take empties an inbox, and reports whether it has overflowed.
func (l *live) take(in *inbox) (messages []*nats.Msg, overflowed bool) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	messages, overflowed = in.messages, in.bytes > inboxBytes
	in.messages, in.bytes = nil, 0
	return messages, overflowed
}

func (in *inbox) subjects() []string {
	return []string{protocol.EventsPrefix + in.thread, protocol.TextPrefix + in.thread}
}

// join returns once NATS knows of the subscriptions, so that what is logged afterwards arrives.
func (l *live) join(ctx context.Context, thread, owner string) (*inbox, error) {
	in := &inbox{thread: thread, owner: owner, arrived: make(chan struct{}, 1)}
	err := l.add(in)
	if err == nil {
		err = l.conn.FlushWithContext(ctx)
	}
	if err != nil {
		l.leave(in)
		return nil, err
	}
	return in, nil
}

// add must be undone by leave, even if it fails.
func (l *live) add(in *inbox) (err error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.inboxes++
	l.byOwner[in.owner]++
	switch {
	case l.inboxes > protocol.MaxStreams:
		return protocol.ErrBusy.Errorf("the node has %d open streams; ask again later, or ask another node", protocol.MaxStreams)
	case in.owner != "" && l.byOwner[in.owner] > protocol.MaxStreamsPerOwner:
		return protocol.ErrBusy.Errorf("this owner has %d open streams; close one first", protocol.MaxStreamsPerOwner)
	}
	for _, subject := range in.subjects() {
		readers := l.bySubject[subject]
		if readers == nil {
			readers = &audience{}
			if readers.subscription, err = l.conn.ChanSubscribe(subject, l.messages); err != nil {
				return errors.Join(protocol.ErrUnavailable.Errorf("cannot listen to thread %s", in.thread), err)
			}
			l.bySubject[subject] = readers
		}
		readers.inboxes = append(readers.inboxes, in)
	}
	return nil
}

func (l *live) leave(in *inbox) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.inboxes--
	if l.byOwner[in.owner]--; l.byOwner[in.owner] == 0 {
		delete(l.byOwner, in.owner)
	}
	for _, subject := range in.subjects() {
		readers := l.bySubject[subject]
		if readers == nil {
			continue
		}
		if readers.inboxes = slices.DeleteFunc(readers.inboxes, func(other *inbox) bool { return other == in }); len(readers.inboxes) == 0 {
			_ = readers.subscription.Unsubscribe() // fails only if the connection has gone, and the subscription with it
			delete(l.bySubject, subject)
		}
	}
}
