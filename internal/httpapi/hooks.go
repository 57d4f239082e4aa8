package httpapi

import (
	"errors"
	"io"
	"net/http"

	"github.com/skein/skein/internal/service"
	"github.com/skein/skein/internal/webhook"
	"github.com/skein/skein/protocol"
)

// PathHooks is where webhooks arrive.
const PathHooks = Prefix + "hooks/{name}"

// serveHook reserves room only once the body has come. The sender has shown no key, so it may not hold room by promising one.
func serveHook(w http.ResponseWriter, r *http.Request, s *service.Service) error {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, webhook.MaxBodyBytes))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return protocol.ErrTooLarge.Errorf("a webhook's body is limited to %d bytes", webhook.MaxBodyBytes)
	} else if err != nil {
		return protocol.ErrInvalid.Errorf("the webhook's body is cut short: %v", err)
	}
	release, err := s.Admit(len(body))
	if err != nil {
		return err
	}
	defer release()
	receipt, err := s.ReceiveWebhook(r.Context(), r.PathValue("name"), r.Header, body)
	if err == nil {
		reply(w, http.StatusOK, protocol.Marshal(receipt))
	}
	return err
}
