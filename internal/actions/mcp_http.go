package actions

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func httpTransport(config MCP) (mcp.Transport, error) {
	headers := http.Header{}
	for name, value := range config.Headers {
		headers.Set(name, value)
	}
	if config.BearerTokenEnv != "" {
		token, err := secretVariable(config.BearerTokenEnv)
		if err != nil {
			return nil, err
		}
		headers.Set("Authorization", "Bearer "+strings.TrimSpace(token))
	}
	client := &http.Client{Transport: mcpRoundTripper{headers}, CheckRedirect: sameOrigin}
	return &mcp.StreamableClientTransport{Endpoint: config.URL, HTTPClient: client, MaxEventSize: maxMCPMessageBytes}, nil
}

// sameOrigin keeps the server's credentials from going anywhere else.
func sameOrigin(next *http.Request, earlier []*http.Request) error {
	const mostRedirects = 5
	if first := earlier[0].URL; next.URL.Scheme != first.Scheme || next.URL.Host != first.Host || len(earlier) > mostRedirects {
		return errors.New("the server redirects to another origin, or too often; set url to where it is")
	}
	return nil
}

type mcpRoundTripper struct{ headers http.Header }

// RoundTrip adds the headers. A message has not reached the server's tools if
// there was no connection to send it on, or if the server turned it away, as
// one that has forgotten the session does.
func (t mcpRoundTripper) RoundTrip(request *http.Request) (*http.Response, error) {
	var connected atomic.Bool
	ctx := request.Context()
	if request.Method == http.MethodDelete { // ending a session is a courtesy, and must not hold up a shutdown
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Second)
		defer cancel()
	}
	request = request.Clone(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	}))
	for name, values := range t.headers {
		request.Header[name] = values
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	x := exchangeIn(ctx)
	switch {
	case x == nil:
	case err == nil && !turnedAway(response.StatusCode):
		x.reached.Store(true)
		response.Body = struct {
			io.Reader
			io.Closer
		}{io.TeeReader(response.Body, x), response.Body}
	case err != nil && connected.Load():
		x.reached.Store(true)
	}
	return response, err
}

func turnedAway(status int) bool {
	switch status {
	case http.StatusTemporaryRedirect, http.StatusPermanentRedirect, http.StatusBadRequest, http.StatusUnauthorized,
		http.StatusForbidden, http.StatusNotFound, http.StatusTooManyRequests:
		return true
	}
	return false
}
