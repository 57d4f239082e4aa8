package client

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/protocol"
)

// Events yields a thread's stored events with a seq above after. An error ends it.
func (c *Client) Events(ctx context.Context, id string, after int) iter.Seq2[Event, error] {
	return c.stored(ctx, id, after, quick)
}

func (c *Client) stored(ctx context.Context, id string, after int, how sendOptions) iter.Seq2[Event, error] {
	type page struct {
		Events []Event `json:"events"`
		More   bool    `json:"more"`
	}
	return func(yield func(Event, error) bool) {
		for request := (protocol.EventsRequest{ID: id, After: after}); ; {
			reply, err := ask[page](ctx, c, protocol.SubjectEvents, how, request)
			if err != nil {
				yield(Event{}, err)
				return
			}
			for _, event := range reply.Events {
				if request.After = event.Seq; !yield(event, nil) {
					return
				}
			}
			if !reply.More {
				return
			}
		}
	}
}

// followPoll bounds how late an event is if its live copy is lost and no other follows.
const followPoll = 2 * time.Second

// Follow yields every event of a thread with a seq above after: in order, with
// no gap and no repeat, stored ones first and then new ones as they happen. An
// ended thread may always get a follow-up, so it goes on until the loop breaks
// or it yields an error, such as ctx's.
func (c *Client) Follow(ctx context.Context, id string, after int) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		// Subscribe before reading the stored events, so that none is missed in between.
		live, err := listen[[]events.Event](ctx, c, protocol.EventsPrefix, id, 16)
		if err != nil {
			yield(Event{}, err)
			return
		}
		for last := after; ; {
			for event, err := range c.stored(ctx, id, last, following) {
				if !yield(event, err) || err != nil {
					return
				}
				last = event.Seq
			}
			if !relay(live, &last, yield) {
				return
			}
		}
	}
}

// relay yields live events for as long as they follow on from last. It reports
// whether the caller should now read what it may have missed.
func relay(live <-chan []Event, last *int, yield func(Event, error) bool) bool {
	for {
		select {
		case <-time.After(followPoll):
			return true
		case batch, open := <-live:
			if !open {
				return true
			}
			for _, event := range batch {
				switch {
				case event.Seq <= *last:
					continue
				case event.Seq > *last+1:
					return true
				case !yield(event, nil):
					return false
				}
				*last = event.Seq
			}
		}
	}
}

// Text delivers the pieces of a thread's replies as the model writes them, from
// now until ctx ends, and then closes the channel. The thread need not exist
// yet. Pieces are for showing: some may be lost, and the model_replied event has the whole text.
func (c *Client) Text(ctx context.Context, id string) (<-chan TextPiece, error) {
	return listen[TextPiece](ctx, c, protocol.TextPrefix, id, 1024)
}

// Blob returns a value that events name by its hash. Thread is set for an
// action's whole output, and empty for source and lists of actions.
func (c *Client) Blob(ctx context.Context, thread, hash string) (events.Blob, error) {
	var data []byte
	for {
		part, err := ask[protocol.BlobPart](ctx, c, protocol.SubjectBlob, quick, protocol.BlobRequest{Thread: thread, Hash: hash, Offset: len(data)})
		if err != nil {
			return events.Blob{}, err
		}
		if data = append(data, part.Data...); len(data) >= part.Size || len(part.Data) == 0 {
			break
		}
	}
	blob := events.NewBlob(data)
	if blob.Hash != hash {
		return events.Blob{}, fmt.Errorf("blob %s is damaged: its %d bytes have the hash %s", hash, len(data), blob.Hash)
	}
	return blob, nil
}
