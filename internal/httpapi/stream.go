package httpapi

import (
	"cmp"
	"context"
	"io"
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
	// stallTime is how long a reader may take to accept one write, before it is dropped and must reconnect.
	stallTime = time.Minute
	// writeBytes is the most that one write holds.
	writeBytes = 64 << 10

	// opening sets how soon a browser reconnects, in milliseconds.
	opening   = "retry: 1000\n\n"
	heartbeat = ":\n\n"
)

func (h *Handler) serveStream(w http.ResponseWriter, r *http.Request, s *service.Service, e endpoint, query url.Values) error {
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
	defer reader.Close()
	page, err := reader.Read(r.Context())
	switch {
	case err != nil:
		return err
	case page.Done && len(page.Events) == 0:
		w.WriteHeader(http.StatusNoContent) // which tells a browser to stop reconnecting
		return nil
	}
	// After an error the client reconnects, and is then told the cause.
	_ = h.relay(r.Context(), openEvents(w, opening), session, reader, page, appendEvent)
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

// appendData relies on JSON having no line break.
func appendData[T any](b []byte, value T) []byte {
	return append(protocol.Append(append(b, "data: "...), value), "\n\n"...)
}

// relay sends a page and those that follow it, until the stream is done, the client has gone or its key no longer holds.
func (h *Handler) relay(ctx context.Context, to *eventWriter, session *session, reader *service.StreamReader, page protocol.StreamPage, encode encoder) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(h.ctx, cancel)()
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

// eventWriter writes server-sent events.
type eventWriter struct {
	w     http.ResponseWriter
	wrote time.Time
}

func openEvents(w http.ResponseWriter, first string) *eventWriter {
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no") // nginx would otherwise hold events back
	_, _ = io.WriteString(w, first)           // if the client has gone, the next write fails too
	_ = http.NewResponseController(w).Flush()
	return &eventWriter{w: w, wrote: time.Now()}
}

func (e *eventWriter) write(data []byte) error {
	control := http.NewResponseController(e.w)
	for len(data) > 0 {
		e.wrote = time.Now()
		_ = control.SetWriteDeadline(e.wrote.Add(stallTime)) // fails only if the connection has gone
		n, err := e.w.Write(data[:min(len(data), writeBytes)])
		if err = cmp.Or(err, control.Flush()); err != nil {
			return err
		}
		data = data[n:]
	}
	return nil
}

// askToReconnect answers a browser that is resuming a stream, if the trouble will pass. On any status but 200 it would give up for good.
func askToReconnect(w http.ResponseWriter, r *http.Request, err error) bool {
	if r.Header.Get(HeaderLastEventID) == "" || r.Header.Get("Sec-Fetch-Mode") == "" && r.Header.Get("Origin") == "" || !temporary(err) {
		return false
	}
	openEvents(w, opening)
	return true
}
