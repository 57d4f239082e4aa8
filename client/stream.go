package client

import (
	"context"
	"iter"

	"github.com/skein/skein/protocol"
)

// The types of a thread as a chat shows it.
type (
	// Message is one entry of a conversation.
	Message = protocol.Message
	// MessagesRequest asks for a thread's conversation.
	MessagesRequest = protocol.MessagesRequest
	// StreamRequest asks for a thread's stream.
	StreamRequest = protocol.StreamRequest
	// StreamEvent is one event of a thread's stream.
	StreamEvent = protocol.StreamEvent
)

// Messages returns a thread's conversation, oldest message first.
func (c *Client) Messages(ctx context.Context, request MessagesRequest) (messages []Message, err error) {
	for page := (protocol.MessagePage{More: true}); page.More; request.After = page.LastEventID {
		if page, err = ask[protocol.MessagePage](ctx, c, protocol.SubjectMessages, quick, request); err != nil {
			return nil, err
		}
		messages = append(messages, page.Messages...)
	}
	return messages, nil
}

// Stream yields a thread's messages, text, calls, results and waits, with no gap and no repeat, until the thread settles. An error ends it.
func (c *Client) Stream(ctx context.Context, request StreamRequest) iter.Seq2[StreamEvent, error] {
	return func(yield func(StreamEvent, error) bool) {
		for request, done := request, false; !done; {
			page, err := ask[protocol.StreamPage](ctx, c, protocol.SubjectStream, following, request)
			if err != nil {
				yield(StreamEvent{}, err)
				return
			}
			for _, event := range page.Events {
				if request.After = event.ID; !yield(event, nil) {
					return
				}
			}
			done = page.Done
		}
	}
}
