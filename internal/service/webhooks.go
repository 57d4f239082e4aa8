package service

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/skein/skein/protocol"
)

// ReceiveWebhook carries out a request to the webhook of that name. It has no row in the table, since a
// signature stands in for a key: the configuration says what the request may do, and it does that as a client.
func (s *Service) ReceiveWebhook(ctx context.Context, name string, header http.Header, body []byte) (protocol.WebhookReceipt, error) {
	hook, found := s.config.Webhook(name)
	if !found {
		return protocol.WebhookReceipt{}, protocol.ErrNotFound.Errorf("there is no webhook %.80q; add a [[webhook]] of that name, and run `skein reload`", name)
	}
	delivery, err := hook.Receive(header, body, time.Now())
	caller := Caller{Role: protocol.RoleClient, Name: "webhook:" + name}
	switch {
	case delivery.Goal != nil:
		// The id is the delivery's. If it is taken, this is a repeat: the goal has been edited since, or the thread deleted.
		if _, err = Submit.Call(ctx, s, caller, *delivery.Goal); errors.Is(err, protocol.ErrConflict) {
			err = nil
		}
	case delivery.Event != nil:
		_, err = Signal.Call(ctx, s, caller, *delivery.Event)
	}
	return delivery.Receipt, err
}
