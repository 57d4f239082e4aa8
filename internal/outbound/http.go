// Package outbound sends requests to the user's own servers, such as tools, scorers and receivers of
// notifications, over HTTP and NATS. Callers decide what an error means, and what is safe to repeat.
package outbound

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"

	"github.com/skein/skein/internal/secret"
)

// NewClient returns a client that follows no redirect, since that would take a key and the body to a server that nobody named.
// The transport gets the environment's proxy.
func NewClient(transport *http.Transport) *http.Client {
	transport.Proxy = http.ProxyFromEnvironment
	return &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}

// ErrSettings is in the error of a Post that was not sent, because of its URL or token.
var ErrSettings = errors.New("nothing was sent")

// Post is a request with a JSON body.
type Post struct {
	URL    string
	Body   []byte
	Header http.Header
	// Token is where the bearer token is, if there is one.
	Token secret.Source
	// Once keeps the client from sending the body again on another connection.
	Once bool
}

// Send leaves the URL out of its errors, since they are logged and a URL may hold a key. The caller closes the response's body.
func (p Post) Send(ctx context.Context, client *http.Client) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, p.URL, bytes.NewReader(p.Body))
	if err != nil {
		return nil, fmt.Errorf("its url is not valid, so %w", ErrSettings)
	}
	request.Header = http.Header{"Content-Type": {"application/json"}, "User-Agent": {"skein"}}
	maps.Copy(request.Header, p.Header)
	if p.Token.String() != "" {
		token, err := p.Token.Current()
		if err != nil {
			return nil, fmt.Errorf("its token is missing, so %w: %w", ErrSettings, err)
		}
		request.Header.Set("Authorization", "Bearer "+token)
	}
	if p.Once {
		request.GetBody = nil
	}
	response, err := client.Do(request)
	return response, WithoutURL(err)
}

// WithoutURL takes the URL out of an HTTP client's error.
func WithoutURL(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	return err
}
