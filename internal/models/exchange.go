package models

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

const (
	maxErrorBytes = 64 << 10
	maxEventBytes = 32 << 20
	// drainTime is how long a finished stream gets to close, so that its connection can be used again.
	drainTime = 50 * time.Millisecond
)

// collector builds a reply from the events of a stream.
type collector interface {
	// add takes one event's data, and reports whether it was the last.
	add(data []byte) (last bool, err error)
	// size is the bytes that have been kept.
	size() int
	// reply returns what has come so far, and how many input tokens went into
	// the provider's cache. Its Finish is "" until the server has given a reason.
	reply() (reply Reply, written int)
}

// writeBufferBytes returns the size up to which a request takes one system call. Each connection has a buffer of
// that size and keeps a request that fits it, so with thousands of them it is smaller.
func writeBufferBytes(connections int) int { return min(max(8<<20/connections, 2<<10), 16<<10) }

func newClient(connections int) *http.Client {
	return &http.Client{
		Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DialContext:         (&net.Dialer{Timeout: 15 * time.Second}).DialContext,
			TLSHandshakeTimeout: 15 * time.Second,
			ForceAttemptHTTP2:   true,
			// Without pings, every retry would go down the same dead connection.
			HTTP2:               &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
			MaxIdleConnsPerHost: connections,
			WriteBufferSize:     writeBufferBytes(connections),
			IdleConnTimeout:     30 * time.Second,
		},
		// A redirect would take the key and the conversation to a server that nobody named.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// exchange sends one request and reads its reply. With an error it returns the part of the reply that had arrived.
func (s *server) exchange(parent context.Context, r Request, q quirks) (Reply, error) {
	ctx, cancel := context.WithCancelCause(parent)
	defer cancel(nil)
	stall := time.AfterFunc(time.Duration(s.StallTimeout), func() {
		cancel(transient("%s sent nothing for %s, the model's stall_timeout", s.BaseURL, s.StallTimeout))
	})
	defer stall.Stop()

	response, err := s.send(ctx, r, q)
	if err != nil {
		return Reply{}, s.connectionError(ctx, err)
	}
	defer response.Body.Close()
	pieces := &pieceBuffer{toText: r.Text, toReasoning: r.Reasoning}
	r.Text, r.Reasoning = pieces.text, pieces.reasoning
	c := s.api(q).collect(r)
	last, err := read(beforeRead{response.Body, func() {
		pieces.flush()
		stall.Reset(time.Duration(s.StallTimeout))
	}}, c)
	pieces.flush()
	reply, written := c.reply()
	if reply.Usage.USD == 0 || s.hasPrices() {
		reply.Usage.USD = 0
		if written > 0 && reply.Usage.OutputTokens > 0 {
			reply.Usage.USD = s.profile().cost(reply.Usage, written)
		}
	}
	_, reported := errors.AsType[*Error](err)
	switch {
	case c.size() > protocol.MaxCallBytes:
		return Reply{Text: reply.Text, Finish: host.FinishLength, Usage: reply.Usage}, nil
	case reported && ctx.Err() == nil, err != nil && reply.Finish == "":
		return reply, s.connectionError(ctx, err)
	case reply.Finish == "":
		return reply, transient("the reply from %s ended with no finish reason", s.BaseURL)
	case last:
		stall.Reset(drainTime)
		_, _ = io.CopyN(io.Discard, response.Body, maxErrorBytes)
	}
	if chat, ok := c.(*chatCollector); ok && chat.ollama {
		stall.Stop()
		return reply, s.checkOllama(parent, r, reply.Usage.InputTokens)
	}
	return reply, nil
}

// send returns a response of status 2xx, or an error.
func (s *server) send(ctx context.Context, r Request, q quirks) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.BaseURL+s.api(q).path+s.query, nil)
	if err != nil {
		return nil, err
	}
	// To save memory a long body is not kept: the rare resend on another connection encodes it again.
	encode := func() (io.ReadCloser, int64, error) {
		parts, err := s.api(q).encode(s, r, q).buffers(s.Extra, q)
		size := 0
		for _, part := range parts {
			size += len(part)
		}
		if size < writeBufferBytes(s.MaxConcurrent) { // net/http sends the headers in a write of their own before any other type of body
			return io.NopCloser(bytes.NewReader(bytes.Join(parts, nil))), int64(size), err
		}
		return io.NopCloser(&parts), int64(size), err
	}
	if request.Body, request.ContentLength, err = encode(); err != nil {
		return nil, err
	}
	request.GetBody = func() (io.ReadCloser, error) {
		body, _, err := encode()
		return body, err
	}
	// This lets net/http send again on an idle connection that the server had closed. The header itself is not sent.
	request.Header["Idempotency-Key"] = nil
	request.Header.Set("Content-Type", "application/json")
	s.addHeaders(request.Header)
	response, err := s.client.Do(request)
	if err != nil {
		return nil, err
	}
	s.queue.ReadHeaders(response.Header, func() int { return tokens(s.requestBytes(r)) })
	if response.StatusCode/100 == 2 {
		return response, nil
	}
	defer response.Body.Close()
	data, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes)) // the status says enough if the body is cut
	return nil, s.refused(response, data)
}

// connectionError classes a fault of the connection.
func (s *server) connectionError(ctx context.Context, err error) error {
	err = cmp.Or(context.Cause(ctx), err)
	if _, classed := errors.AsType[*Error](err); classed {
		return err
	}
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	if untrusted || errors.Is(err, http.ErrSchemeMismatch) || errors.Is(err, bufio.ErrTooLong) {
		return &Error{Class: host.ModelUnavailable, Detail: fmt.Sprintf("cannot use %s: %v; check base_url", s.BaseURL, err)}
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		return transient("cannot reach %s: %v; start the server, or correct base_url", s.BaseURL, op.Err)
	}
	return transient("the reply from %s broke off: %v", s.BaseURL, err)
}
