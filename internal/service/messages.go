package service

import (
	"context"

	"github.com/skein/skein/events"
	"github.com/skein/skein/protocol"
)

// messagePageBytes is the size after which a page of messages ends.
const messagePageBytes = 4 << 20

func (s *Service) messages(ctx context.Context, caller Caller, r protocol.MessagesRequest) (protocol.MessagePage, error) {
	feed, err := s.openFeed(ctx, caller, r.ID, r.After)
	if err != nil {
		return protocol.MessagePage{}, err
	}
	page, counted, bytes := protocol.MessagePage{More: true}, 0, 0
	for page.More && bytes < messagePageBytes {
		page.More, err = s.readLog(ctx, r.ID, feed.Read(), func(e events.Event) { page.Messages = feed.Converse(page.Messages, e, r.Calls) })
		if err != nil {
			return protocol.MessagePage{}, err
		}
		for ; counted < len(page.Messages); counted++ {
			bytes += len(protocol.Marshal(page.Messages[counted]))
		}
	}
	page.LastEventID = feed.Position().String()
	return page, nil
}
