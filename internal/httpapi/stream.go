package httpapi

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/skein/skein/internal/service"
	"github.com/skein/skein/protocol"
)

const (
	// HeaderLastEventID is what a browser sends when it reconnects. It overrides the query's after.
	HeaderLastEventID = "Last-Event-ID"
	// QueryToken carries a token for a browser's EventSource, which can set no header.
	QueryToken = "access_token"

	// idleTime is how often a quiet stream checks its key.
	idleTime = 2 * time.Second
	// heartbeatTime is how often a quiet stream sends a comment, which keeps proxies from closing it.
	heartbeatTime = 15 * time.Second

	// opening sets how soon a browser reconnects, in milliseconds.
	opening   = "retry: 1000\n\n"
	heartbeat = ":\n\n"
)

func (h *Handler) serveStream(w http.ResponseWriter, r *http.Request, s *service.Service, e endpoint, query url.Values) error {
	if r.Method == http.MethodHead { // the router takes it for a GET
		return protocol.ErrInvalid.Errorf("a stream takes only GET")
	}
	key := bearerKey(r)
	session, err := authenticate(r, s, cmp.Or(key, query.Get(QueryToken)))
	if err != nil {
		return err
	}
	if key == "" && session.caller.KeyID != "" {
		return protocol.ErrUnauthorized.Errorf("proxies log addresses, so %s takes only a token; send this key in the Authorization header", QueryToken)
	}
	query.Del(QueryToken)
	body, err := e.request(r, session.caller, query, nil)
	if err != nil {
		return err
	}
	request, err := protocol.Parse[protocol.StreamRequest]("request", body)
	if err != nil {
		return err
	}
	request.After = cmp.Or(r.Header.Get(HeaderLastEventID), request.After)
	reader, err := s.OpenStream(r.Context(), session.caller, request)
	if err != nil {
		return err
	}
	page, err := reader.Read(r.Context())
	if err != nil || page.Done && len(page.Events) == 0 {
		if reader.Close(); err == nil {
			w.WriteHeader(http.StatusNoContent) // which tells a browser to stop reconnecting
		}
		return err
	}
	serve := func(ctx context.Context, to *eventWriter) {
		defer reader.Close()
		first := page
		page = protocol.StreamPage{}                            // so that it is freed once it has been sent
		_ = relay(ctx, to, session, reader, first, appendEvent) // after an error the client reconnects, and is then told the cause
	}
	if page.Done {
		serve(r.Context(), openEvents(w, []byte(opening)))
	} else {
		h.detachEvents(w, r, []byte(opening), serve)
	}
	return nil
}

// encoder appends what a client gets for an event, and reports whether that is the last.
type encoder func([]byte, protocol.StreamEvent) (_ []byte, last bool)

func appendEvent(b []byte, event protocol.StreamEvent) ([]byte, bool) {
	if event.Type != protocol.StreamNotice { // it does not move the stream on
		b = append(append(append(b, "id: "...), event.ID...), '\n')
	}
	return appendData(append(append(append(b, "event: "...), event.Type...), '\n'), event), false
}

// relay sends a page and those that follow it, until the stream is done, the client has gone or its key no longer holds.
func relay(ctx context.Context, to *eventWriter, session *session, reader *service.StreamReader, page protocol.StreamPage, encode encoder) (err error) {
	for err == nil {
		var data []byte
		for _, event := range page.Events {
			var last bool
			if data, last = encode(data, event); last {
				return to.write(data)
			}
		}
		if len(data) == 0 && time.Since(to.wrote) > heartbeatTime {
			data = []byte(heartbeat)
		}
		if err = to.write(data); err != nil || page.Done {
			break
		}
		page = protocol.StreamPage{}
		if reader.Wait(ctx, idleTime) {
			page, err = reader.Read(ctx)
		}
		err = cmp.Or(ctx.Err(), err, session.check(ctx))
	}
	return err
}

// askToReconnect answers a browser that is resuming a stream, if the trouble will pass. On any status but 200 it would give up for good.
func askToReconnect(w http.ResponseWriter, r *http.Request, err error) bool {
	if r.Header.Get(HeaderLastEventID) == "" || r.Header.Get("Sec-Fetch-Mode") == "" && r.Header.Get("Origin") == "" || !temporary(err) {
		return false
	}
	openEvents(w, []byte(opening))
	return true
}
