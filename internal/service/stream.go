package service

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/skein/skein/actors"
	"github.com/skein/skein/events"
	"github.com/skein/skein/projections"
	"github.com/skein/skein/protocol"
)

const (
	// Live messages may be lost, so a quiet stream also reads the log: first after leastPoll, then less and less often.
	leastPoll = 2 * time.Second
	mostPoll  = time.Minute
	// readTime bounds one read of a stream from the node that runs its thread.
	readTime = 20 * time.Second
	// streamPatience is how long a request on NATS waits for the next event.
	streamPatience = time.Second
)

var errSlowRead = protocol.ErrUnavailable.Errorf("the thread could not be read in time; ask again")

// openFeed checks that a position is within a thread. A long thread is opened again for each page, so its log is not folded.
func (s *Service) openFeed(ctx context.Context, caller Caller, id, after string) (*projections.Feed, error) {
	from, err := projections.ParsePosition(after)
	if err != nil {
		return nil, err
	}
	reply, err := s.ask(ctx, actors.Command{Op: actors.OpEvents, Thread: id, After: max(from.Seq-1, 0)})
	if err != nil {
		return nil, err
	}
	if len(reply.Page.Events) == 0 {
		return nil, protocol.ErrInvalid.Errorf("thread %s has no event %s; send an id from this thread's stream", id, after)
	}
	return projections.NewFeed(from, caller.Owner != ""), nil
}

// readLog applies one page of the events after a seq, and reports whether there are more.
func (s *Service) readLog(ctx context.Context, id string, after int, apply func(events.Event)) (more bool, err error) {
	reply, err := s.config.Engine.Do(ctx, actors.Command{Op: actors.OpEvents, Thread: id, After: after})
	if err != nil {
		return false, err
	}
	for _, data := range reply.Page.Events {
		var event events.Event
		if err := event.UnmarshalJSON(data); err != nil {
			return false, err
		}
		apply(event)
	}
	return reply.Page.More, nil
}

// stream is the stream as a request and a reply, for NATS.
func (s *Service) stream(ctx context.Context, caller Caller, r protocol.StreamRequest) (page protocol.StreamPage, err error) {
	reader, err := s.openStream(ctx, caller, r)
	if err != nil {
		return page, err
	}
	defer reader.Close()
	for until := time.Now().Add(streamPatience); ; reader.Wait(ctx, time.Until(until)) {
		if page, err = reader.Read(ctx); err != nil || page.Done || len(page.Events) > 0 || time.Now().After(until) || ctx.Err() != nil {
			return page, err
		}
	}
}

// StreamReader is one open stream. It reads only when it is asked to, so a slow client costs one page and a full inbox.
// It is for one goroutine at a time.
type StreamReader struct {
	service *Service
	caller  Caller
	follow  bool
	feed    *projections.Feed
	inbox   *inbox
	// behind says that the log, or the reply that is being written, has something that the feed lacks.
	behind bool
	poll   time.Duration
	pollAt time.Time
}

// OpenStream opens the stream of a thread that the caller may read. The caller closes it.
func (s *Service) OpenStream(ctx context.Context, caller Caller, r protocol.StreamRequest) (*StreamReader, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, readTime, errSlowRead)
	defer cancel()
	thread, err := Thread.Call(ctx, s, caller, protocol.ThreadRequest{ID: r.ID})
	if err != nil {
		return nil, err
	}
	r.ID = thread.ID // an owner's id is stored under another
	return s.openStream(ctx, caller, r)
}

func (s *Service) openStream(ctx context.Context, caller Caller, r protocol.StreamRequest) (*StreamReader, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, readTime, errSlowRead)
	defer cancel()
	feed, err := s.openFeed(ctx, caller, r.ID, r.After)
	if err != nil {
		return nil, err
	}
	in, err := s.live.join(ctx, r.ID, caller.Owner)
	if err != nil {
		return nil, err
	}
	return &StreamReader{service: s, caller: caller, follow: r.Follow, feed: feed, inbox: in, behind: true, poll: leastPoll}, nil
}

// Close frees the stream's subscriptions.
func (r *StreamReader) Close() { r.service.live.leave(r.inbox) }

// Behind reports whether Read has more of the log to give.
func (r *StreamReader) Behind() bool { return r.behind }

// Wait returns once Read may have something, after patience, or when ctx ends. It reports whether Read is worth calling.
func (r *StreamReader) Wait(ctx context.Context, patience time.Duration) bool {
	if r.behind {
		return true
	}
	timer := time.NewTimer(patience)
	defer timer.Stop()
	select {
	case <-r.inbox.arrived:
		return true
	case now := <-timer.C:
		return now.After(r.pollAt)
	case <-ctx.Done():
		return false
	}
}

// Read returns the events that are new, which may be none. It does not wait for any.
func (r *StreamReader) Read(ctx context.Context) (page protocol.StreamPage, err error) {
	messages, overflowed := r.service.live.take(r.inbox)
	now := time.Now()
	switch {
	case overflowed || len(messages) > 0:
		r.poll, r.pollAt, r.behind = leastPoll, now.Add(leastPoll), r.behind || overflowed
	case now.After(r.pollAt):
		r.poll, r.pollAt, r.behind = min(2*r.poll, mostPoll), now.Add(r.poll), true
	}
	for _, message := range messages {
		r.behind = r.behind || !r.apply(message)
	}
	if r.behind {
		err = r.catchUp(ctx)
	}
	if resting, told := r.feed.Resting(); err == nil && !r.behind && resting && !told {
		err = r.settle(ctx)
	}
	resting, told := r.feed.Resting()
	page = protocol.StreamPage{Events: r.feed.Take(), Done: err == nil && !r.follow && !r.behind && resting && told}
	for _, event := range page.Events {
		if event.Wait != nil && r.caller.Owner != "" {
			event.Wait.Approvals = r.caller.redactApprovals(event.Wait.Approvals)
		}
	}
	return page, err
}

// apply reports whether a live message follows on from what the feed has.
func (r *StreamReader) apply(message *nats.Msg) (follows bool) {
	if strings.HasPrefix(message.Subject, protocol.TextPrefix) {
		var piece protocol.TextPiece
		return protocol.Unmarshal(message.Data, &piece) == nil && r.feed.Piece(piece)
	}
	logged, err := events.Decode(message.Data)
	for _, event := range logged {
		if _, deleted := event.Body.(*events.ThreadDeleted); err != nil || deleted || event.Seq > r.feed.Read()+1 {
			return false
		}
		if event.Seq > r.feed.Read() {
			r.feed.Apply(event)
		}
	}
	return err == nil
}

// catchUp reads one page of the log and, at its end, what has been written of the reply.
func (r *StreamReader) catchUp(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, readTime, errSlowRead)
	defer cancel()
	if r.behind, err = r.service.readLog(ctx, r.inbox.thread, r.feed.Read(), r.feed.Apply); err != nil || r.behind || !r.feed.Writing() {
		return err
	}
	reply, err := r.service.config.Engine.Do(ctx, actors.Command{Op: actors.OpGet, Thread: r.inbox.thread, Draft: true})
	r.feed.Draft(reply.Draft.Seq, reply.Draft.Text, reply.Draft.Reasoning)
	return err
}

func (r *StreamReader) settle(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, readTime, errSlowRead)
	defer cancel()
	get := func(id string) (protocol.Thread, error) {
		return threadOf(r.service.config.Engine.Do(ctx, actors.Command{Op: actors.OpGet, Thread: id}))
	}
	thread, err := get(r.inbox.thread)
	if r.behind = err == nil && thread.Seq > r.feed.Read(); err != nil || r.behind || !thread.Settled() {
		return err
	}
	// A parent hears of a decision on its child's call a moment after the approver has, and is about to run again.
	for _, approval := range thread.Approvals {
		if approval.Thread == thread.ID {
			continue
		}
		child, err := get(approval.Thread)
		if err != nil || !slices.ContainsFunc(child.Approvals, func(a protocol.Approval) bool { return a.ID == approval.ID }) {
			return err
		}
	}
	r.feed.Settle(r.caller.Redact(thread))
	return nil
}
