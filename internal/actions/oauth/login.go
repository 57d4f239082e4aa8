package oauth

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"
)

// Browser is how a login reaches the person.
type Browser struct {
	// Open shows the person the page on which to log in. It may not wait for them.
	Open func(address string)
	// Pasted carries the address that the page led to, from a browser that cannot reach this machine. It may be nil.
	Pasted <-chan string
}

// Login has a person log in, by the authorisation code flow with PKCE, and stores the tokens.
// Headers are those that the MCP server needs besides the token.
func (a *Account) Login(ctx context.Context, headers map[string]string, browser Browser) error {
	earlier, err := a.read()
	if err != nil {
		return err
	}
	request, challenge, err := a.challenge(ctx, headers)
	if err != nil {
		return fmt.Errorf("cannot reach the server: %w", err)
	}
	defer challenge.Body.Close()
	callback, err := listen(a.config.CallbackPort, browser)
	if err != nil {
		return err
	}
	defer callback.close()

	config := &auth.AuthorizationCodeHandlerConfig{
		RedirectURL: callback.url, AuthorizationCodeFetcher: callback.fetchCode, Client: a.client,
		RequestRefreshToken: true, AcceptUnadvertisedIss: true,
		ScopeFilter: func(suggested []string) []string {
			if a.config.Scopes != nil {
				return union(a.config.Scopes, nil)
			}
			return union(suggested, earlier.Scopes)
		},
		NewTokenSource: func(_ context.Context, client *oauth2.Config, token *oauth2.Token) (oauth2.TokenSource, error) {
			return oauth2.StaticTokenSource(token), a.store(ctx, client, token, callback.resource)
		},
	}
	if err := a.identifyClient(config); err != nil {
		return err
	}
	handler, err := auth.NewAuthorizationCodeHandler(config)
	if err == nil {
		err = handler.Authorize(ctx, request, challenge)
	}
	if err != nil && strings.Contains(err.Error(), "regist") { // the SDK's errors have no types
		return fmt.Errorf("%w; if the server uses OAuth, register a client with it and set oauth.client_id", err)
	}
	return err
}

func (a *Account) identifyClient(config *auth.AuthorizationCodeHandlerConfig) error {
	if a.config.ClientID == "" {
		config.DynamicClientRegistrationConfig = &auth.DynamicClientRegistrationConfig{Metadata: &oauthex.ClientRegistrationMetadata{
			ClientName: "skein", RedirectURIs: []string{config.RedirectURL}, TokenEndpointAuthMethod: "none",
			GrantTypes: []string{"authorization_code", "refresh_token"}, ResponseTypes: []string{"code"},
		}}
		return nil
	}
	config.PreregisteredClient = &oauthex.ClientCredentials{ClientID: a.config.ClientID}
	source := a.config.ClientSecret()
	if source.String() == "" {
		return nil
	}
	value, err := source.Current()
	config.PreregisteredClient.ClientSecretAuth = &oauthex.ClientSecretAuth{ClientSecret: value}
	return err
}

func (a *Account) store(ctx context.Context, client *oauth2.Config, token *oauth2.Token, resource string) error {
	_, err := a.update(ctx, func(r *record) error {
		*r = record{
			AccessToken: token.AccessToken, RefreshToken: token.RefreshToken, Expiry: token.Expiry,
			TokenURL: client.Endpoint.TokenURL, AuthStyle: client.Endpoint.AuthStyle, Resource: resource,
			ClientID: client.ClientID, Scopes: client.Scopes,
		}
		if a.config.ClientID == "" {
			r.ClientSecret = client.ClientSecret
		}
		return nil
	})
	return err
}

// challenge asks the server, with no token, for its tools and then for an event stream. A 401 says where to
// log in. Some servers refuse only calls; an empty 401 then has the SDK look at the well-known addresses.
func (a *Account) challenge(ctx context.Context, headers map[string]string) (*http.Request, *http.Response, error) {
	found := &http.Response{StatusCode: http.StatusUnauthorized, Body: http.NoBody}
	client := *a.client
	client.CheckRedirect = func(next *http.Request, via []*http.Request) error {
		if next.URL.Host != via[0].URL.Host || next.URL.Scheme != via[0].URL.Scheme || len(via) > 10 {
			return errors.New("it redirects elsewhere; set url to where it is")
		}
		return nil
	}
	var request *http.Request
	for _, probe := range [][2]string{{http.MethodPost, `{"jsonrpc":"2.0","id":"login","method":"tools/list"}`}, {http.MethodGet}} {
		var err error
		if request, err = http.NewRequestWithContext(ctx, probe[0], a.url, strings.NewReader(probe[1])); err != nil {
			return nil, nil, err
		}
		request.Header.Set("Content-Type", "application/json")
		request.Header.Set("Accept", "application/json, text/event-stream")
		for name, value := range headers {
			request.Header.Set(name, value)
		}
		response, err := client.Do(request)
		if err != nil {
			return nil, nil, errors.Unwrap(err) // without the URL, which may hold a secret
		}
		response.Body.Close()
		if response.StatusCode == http.StatusUnauthorized {
			found.Header = response.Header
		}
		if response.StatusCode != http.StatusNotFound && response.StatusCode != http.StatusMethodNotAllowed {
			break
		}
	}
	// The SDK takes the resource's name from the URL, and that name has no query.
	request.URL = &url.URL{Scheme: request.URL.Scheme, Host: request.URL.Host, Path: request.URL.Path, RawPath: request.URL.RawPath}
	return request, found, nil
}
