package console

import (
	"context"

	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/retry"
	"github.com/skein/skein/internal/service"
	"github.com/skein/skein/protocol"
)

// backend is the service, and the caller that a visitor is to it.
type backend struct {
	service *service.Service
	caller  service.Caller
}

func (c *console) backendFor(s session) backend {
	return backend{c.Service, service.Caller{Role: s.Role, Name: s.Signature(), KeyID: s.KeyID}}
}

// call carries out an operation that is safe to repeat. It waits for a thread that is moving between nodes.
func call[Request, Reply any](ctx context.Context, b backend, operation service.Typed[Request, Reply], request Request) (Reply, error) {
	return whileUnavailable(ctx, func() (Reply, error) { return operation.Call(ctx, b.service, b.caller, request) })
}

// whileUnavailable calls try until the node is available or ctx ends, and returns the last result.
func whileUnavailable[T any](ctx context.Context, try func() (T, error)) (value T, err error) {
	for range retry.Attempts(ctx) {
		if value, err = try(); err == nil || protocol.AsError(err).Code != protocol.ErrUnavailable {
			break
		}
	}
	return value, err
}

// eventsAfter returns a thread's stored events with a seq above after.
func (b backend) eventsAfter(ctx context.Context, id string, after int) ([]events.Event, error) {
	var log []events.Event
	for more := true; more; {
		page, err := call(ctx, b, service.Events, protocol.EventsRequest{ID: id, After: after + len(log)})
		if err != nil {
			return nil, err
		}
		for _, data := range page.Events {
			var event events.Event
			if err := event.UnmarshalJSON(data); err != nil {
				return nil, err
			}
			if _, deleted := event.Body.(*events.ThreadDeleted); deleted {
				return nil, protocol.ErrNotFound.Errorf("thread %s was deleted", id)
			}
			log = append(log, event)
		}
		more = page.More
	}
	return log, nil
}

// Blob implements replay.Archive.
func (b backend) Blob(ctx context.Context, thread, hash string) (events.Blob, error) {
	blob := events.Blob{Hash: hash}
	for {
		part, err := call(ctx, b, service.Blob, protocol.BlobRequest{Thread: thread, Hash: hash, Offset: len(blob.Data)})
		if blob.Data = append(blob.Data, part.Data...); err != nil || len(blob.Data) >= part.Size {
			return blob, err
		}
	}
}
