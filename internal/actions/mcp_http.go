package actions

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	// maxIdleConnections is high enough that calls made in parallel all find their connections again.
	maxIdleConnections = 1024
	// drainTime is how long the end of a response may take to arrive after its result. Only then can its connection be reused.
	drainTime = time.Second
)

func newConnectionPool() *http.Transport {
	return &http.Transport{
		Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, TLSHandshakeTimeout: 10 * time.Second,
		MaxIdleConnsPerHost: maxIdleConnections, IdleConnTimeout: 90 * time.Second,
	}
}

func httpTransport(config MCP, pool *http.Transport, sse bool) mcp.Transport {
	client := &http.Client{Transport: mcpRoundTripper{config, pool}}
	if sse {
		return sseTransport{&mcp.SSEClientTransport{Endpoint: config.URL, HTTPClient: client, MaxEventSize: maxMCPMessageBytes}}
	}
	return &mcp.StreamableClientTransport{Endpoint: config.URL, HTTPClient: client, MaxEventSize: maxMCPMessageBytes}
}

type sseTransport struct{ mcp.Transport }

// Connect lets the event stream outlive ctx, which only limits the handshake. Closing the connection ends the stream.
func (t sseTransport) Connect(ctx context.Context) (mcp.Connection, error) {
	stream, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, cancel)()
	connection, err := t.Transport.Connect(stream)
	return &watchedConnection{Connection: connection}, err
}

type mcpRoundTripper struct {
	config MCP
	pool   *http.Transport
}

// RoundTrip adds the configured headers, which it sends to no other origin.
func (t mcpRoundTripper) RoundTrip(request *http.Request) (*http.Response, error) {
	if origin, err := url.Parse(t.config.URL); err != nil || request.URL.Scheme != origin.Scheme || request.URL.Host != origin.Host {
		return nil, errors.New("the server redirects to another origin; set url to where it is")
	}
	ctx := request.Context()
	if request.Method == http.MethodDelete { // ending a session is optional, and must not hold up a shutdown
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Second)
		defer cancel()
	}
	request = request.Clone(ctx)
	for name, value := range t.config.Headers {
		request.Header.Set(name, value)
	}
	if x := exchangeIn(ctx); x != nil {
		return t.sendCall(request, x)
	}
	return t.pool.RoundTrip(request)
}

// sendCall records in x whether the tool may have run. An error status does not
// show that it has not: a server or a gateway can fail after the tool's work is done.
func (t mcpRoundTripper) sendCall(request *http.Request, x *exchange) (*http.Response, error) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(request.Context()))
	context.AfterFunc(request.Context(), func() {
		if x.answered.Load() {
			time.AfterFunc(drainTime, cancel)
		} else {
			cancel()
		}
	})
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	response, err := t.pool.RoundTrip(request.WithContext(ctx))
	switch {
	case err != nil:
		if connected.Load() {
			x.reached.Store(true)
		}
	case response.StatusCode == http.StatusTemporaryRedirect || response.StatusCode == http.StatusPermanentRedirect:
	case !t.sessionIsGone(request, response.StatusCode):
		x.reached.Store(true)
		response.Body = struct {
			io.Reader
			io.Closer
		}{io.TeeReader(response.Body, x), response.Body}
	}
	return response, err
}

// sessionIsGone reports whether a status means that the server no longer knows
// the request's session. It is believed only if a ping is refused in the same way.
func (t mcpRoundTripper) sessionIsGone(request *http.Request, status int) bool {
	if status != http.StatusNotFound && status != http.StatusBadRequest || request.Header.Get("Mcp-Session-Id") == "" || request.Method != http.MethodPost {
		return false
	}
	ping, err := http.NewRequestWithContext(request.Context(), http.MethodPost, request.URL.String(),
		strings.NewReader(`{"jsonrpc":"2.0","id":"session-check","method":"ping"}`))
	if err != nil {
		return false
	}
	ping.Header = request.Header.Clone()
	ping.Header.Del("Mcp-Method")
	ping.Header.Del("Mcp-Name")
	response, err := t.pool.RoundTrip(ping)
	if err != nil {
		return false
	}
	response.Body.Close()
	return response.StatusCode == status
}
