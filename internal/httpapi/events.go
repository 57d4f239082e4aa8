package httpapi

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/skein/skein/protocol"
)

const (
	// stallTime is how long a reader may take to accept one write, before it is dropped and must reconnect.
	stallTime = time.Minute
	// writeBytes is the most that one write holds.
	writeBytes = 64 << 10
)

// eventWriter writes the body of a reply of server-sent events.
type eventWriter struct {
	// send returns once its bytes are on their way.
	send        func([]byte) error
	setDeadline func(time.Time) error
	wrote       time.Time
}

func (e *eventWriter) write(data []byte) error {
	for len(data) > 0 {
		part := data[:min(len(data), writeBytes)]
		e.wrote, data = time.Now(), data[len(part):]
		if err := cmp.Or(e.setDeadline(e.wrote.Add(stallTime)), e.send(part)); err != nil {
			return err
		}
	}
	return nil
}

// appendData relies on JSON having no line break.
func appendData[T any](b []byte, value T) []byte {
	return append(protocol.Append(append(b, "data: "...), value), "\n\n"...)
}

func setEventHeaders(header http.Header) {
	header.Set("Content-Type", "text/event-stream")
	header.Set("X-Accel-Buffering", "no") // nginx would otherwise hold events back
}

// openEvents starts the reply.
func openEvents(w http.ResponseWriter, first []byte) *eventWriter {
	setEventHeaders(w.Header())
	control := http.NewResponseController(w)
	to := &eventWriter{setDeadline: control.SetWriteDeadline, send: func(data []byte) error {
		_, err := w.Write(data)
		return cmp.Or(err, control.Flush())
	}}
	_ = to.write(first) // if the client has gone, the request's context ends
	return to
}

// detachEvents is openEvents for a reply that may stay open for long. It takes the connection from the HTTP server,
// whose buffers and stacks are several times what a stream needs, and runs serve on a new goroutine.
// The context ends when the client goes or the handler closes.
func (h *Handler) detachEvents(w http.ResponseWriter, r *http.Request, first []byte, serve func(context.Context, *eventWriter)) {
	var conn net.Conn
	if r.Proto == "HTTP/1.1" {
		conn, _, _ = http.NewResponseController(w).Hijack() // without it, the server keeps the connection
	}
	if conn == nil {
		serve(r.Context(), openEvents(w, first))
		return
	}
	setEventHeaders(w.Header())
	head := bytes.NewBufferString("HTTP/1.1 200 OK\r\nConnection: close\r\nTransfer-Encoding: chunked\r\n")
	_ = w.Header().Write(head) // a buffer takes all
	head.WriteString("\r\n")
	ctx, cancel := context.WithCancel(h.ctx)
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	to := &eventWriter{setDeadline: conn.SetWriteDeadline, wrote: time.Now(), send: func(data []byte) error {
		_, err := conn.Write(appendChunk(nil, data))
		return err
	}}
	_ = conn.SetWriteDeadline(time.Now().Add(stallTime)) // if these fail, so does the read below
	_, _ = conn.Write(appendChunk(head.Bytes(), first))
	go func() {
		defer cancel()
		_, _ = io.ReadFull(conn, make([]byte, 1)) // a client sends nothing more, so this returns when it goes
	}()
	go func() {
		defer cancel()
		serve(ctx, to)
		_ = to.setDeadline(time.Now().Add(time.Second))
		_ = to.send(nil) // the empty chunk ends the reply
	}()
}

func appendChunk(b, data []byte) []byte {
	b = strconv.AppendInt(append(make([]byte, 0, len(b)+len(data)+16), b...), int64(len(data)), 16)
	return append(append(append(b, "\r\n"...), data...), "\r\n"...)
}
