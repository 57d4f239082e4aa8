package httpapi

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/skein/skein/internal/service"
	"github.com/skein/skein/protocol"
)

// keyCheckTime is how long a request goes on before its key is checked again.
const keyCheckTime = time.Second

// session is a request's caller, for as long as its key holds.
type session struct {
	service *service.Service
	key     string
	caller  service.Caller
	checked time.Time
}

func bearerKey(r *http.Request) string {
	scheme, key, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(key)
}

func authenticate(r *http.Request, s *service.Service, key string) (*session, error) {
	if key == "" {
		return nil, protocol.ErrUnauthorized.Errorf(`send a key as "Authorization: Bearer KEY"; "skein keys create" makes one`)
	}
	caller, err := s.Authenticate(r.Context(), key)
	if err != nil {
		return nil, err
	}
	caller.Traceparent = r.Header.Get("Traceparent")
	if text := r.Header.Get(protocol.HeaderTimeout); text != "" {
		if err := caller.Timeout.UnmarshalText([]byte(text)); err != nil {
			return nil, protocol.ErrInvalid.Errorf("the header %s: %v", protocol.HeaderTimeout, err)
		}
	}
	return &session{service: s, key: key, caller: caller, checked: time.Now()}, nil
}

// check returns an error once the key has been revoked or has expired.
func (s *session) check(ctx context.Context) error {
	if time.Since(s.checked) < keyCheckTime {
		return nil
	}
	s.checked = time.Now()
	_, err := s.service.Authenticate(ctx, s.key)
	return err
}
