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

	"github.com/skein/skein/internal/actions/oauth"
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

func (s *mcpServer) httpTransport(config MCP, sse bool) mcp.Transport {
	client := &http.Client{Transport: mcpRoundTripper{config, s.pool, config.account(s.catalog.config.DataDir, s.pool), sse}}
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
	// account is nil for a server that can have no login.
	account *oauth.Account
	sse     bool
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
	return t.sendAuthorised(request)
}

func (t mcpRoundTripper) send(request *http.Request, token string) (*http.Response, error) {
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	if id, ok := request.Context().Value(taskIDKey{}).(string); ok {
		request.Header.Set("Mcp-Name", id)
	}
	if x := exchangeIn(request.Context()); x != nil {
		return t.sendCall(request, x)
	}
	return t.pool.RoundTrip(request)
}

// sendCall records in x whether the tool may have run. An error status does not
// show that it has not: a server or a gateway can fail after the tool's work is done.
func (t mcpRoundTripper) sendCall(request *http.Request, x *exchange) (*http.Response, error) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(request.Context()))
	stop := context.AfterFunc(request.Context(), func() {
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
	case !t.refusesAll(request, response.StatusCode):
		x.reached.Store(true)
		response.Body = recordedBody{io.TeeReader(response.Body, x), response.Body, func() { stop(); cancel() }}
	}
	return response, err
}

// recordedBody is the body of a call's response. Closing it ends the request's context, so that a finished call leaves no timer behind.
type recordedBody struct {
	io.Reader
	body   io.Closer
	finish func()
}

func (b recordedBody) Close() error {
	defer b.finish()
	return b.body.Close()
}

// refusesAll reports whether a status means that the server no longer knows the request's
// session, or does not accept its login. It is believed only if a ping is refused in the same way.
func (t mcpRoundTripper) refusesAll(request *http.Request, status int) bool {
	noSession := (status == http.StatusNotFound || status == http.StatusBadRequest) && request.Header.Get("Mcp-Session-Id") != ""
	noLogin := status == http.StatusUnauthorized && t.account != nil
	if !noSession && !noLogin || request.Method != http.MethodPost {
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
