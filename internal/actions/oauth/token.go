package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

// Stored returns the access token as it is, or "" if there is no login.
func (a *Account) Stored() (string, error) {
	r, err := a.read()
	return r.AccessToken, err
}

// Token is like Stored, but first refreshes a token that is about to expire.
func (a *Account) Token(ctx context.Context) (string, error) {
	r, err := a.read()
	if token := (oauth2.Token{AccessToken: r.AccessToken, Expiry: r.Expiry}); err != nil || r.RefreshToken == "" || token.Valid() {
		return r.AccessToken, err
	}
	return a.Renew(ctx, r.AccessToken)
}

// Renew returns a token in place of one that no longer works, or "" if that takes a new login.
func (a *Account) Renew(ctx context.Context, old string) (string, error) {
	r, err := a.update(ctx, func(r *record) error {
		if r.AccessToken != old || r.RefreshToken == "" { // another call may have renewed it meanwhile
			return nil
		}
		return a.refresh(ctx, r)
	})
	if err != nil {
		return "", fmt.Errorf("cannot refresh its login: %w", err)
	}
	if r.AccessToken == old && r.RefreshToken == "" {
		return "", nil
	}
	return r.AccessToken, nil
}

func (a *Account) refresh(ctx context.Context, r *record) (err error) {
	// oauth2.Config cannot add to a refresh the resource parameter that MCP requires. This type can send any grant.
	grant := clientcredentials.Config{
		ClientID: r.ClientID, ClientSecret: r.ClientSecret, TokenURL: r.TokenURL, AuthStyle: r.AuthStyle,
		EndpointParams: url.Values{"grant_type": {"refresh_token"}, "refresh_token": {r.RefreshToken}, "resource": {r.Resource}},
	}
	if source := a.config.ClientSecret(); source.String() != "" && r.ClientID == a.config.ClientID {
		if grant.ClientSecret, err = source.Current(); err != nil {
			return err
		}
	}
	// If the reply were cut off, the new refresh token would be lost and the old one used up.
	token, err := grant.Token(context.WithValue(context.WithoutCancel(ctx), oauth2.HTTPClient, a.client))
	refusal, refused := errors.AsType[*oauth2.RetrieveError](err)
	switch {
	case err == nil:
		r.AccessToken, r.RefreshToken, r.Expiry = token.AccessToken, cmp.Or(token.RefreshToken, r.RefreshToken), token.Expiry
	case refused && refusal.ErrorCode == "invalid_grant":
		*r, err = record{Scopes: r.Scopes}, nil
	case refused && refusal.Response.StatusCode < http.StatusInternalServerError && refusal.Response.StatusCode != http.StatusTooManyRequests:
		// The refresh token is kept: the fault may be a client's secret that has yet to be rotated here.
		err = &LoginNeeded{a, r.AccessToken, "the authorisation server answered " + cmp.Or(refusal.ErrorCode, refusal.Response.Status)}
	}
	return err
}

// LoginNeeded is the error for a request that the server will take only after a new login.
type LoginNeeded struct {
	account  *Account
	rejected string
	reason   string
}

func (e *LoginNeeded) Error() string {
	return fmt.Sprintf("%s; run `skein mcp login %s`", e.reason, e.account.name)
}

// Await returns once there is a token other than the one that was rejected, or ctx has ended.
func (e *LoginNeeded) Await(ctx context.Context) {
	for ticks := time.Tick(2 * pollPause); ; {
		if token, _ := e.account.Stored(); token != "" && token != e.rejected { // the next request reports an error
			return
		}
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
	}
}

// Refusal returns a *LoginNeeded if the response to a request with this token demands
// a login, and otherwise nil. It stores the scopes that are demanded, for that login.
func (a *Account) Refusal(ctx context.Context, token string, response *http.Response) error {
	if response.StatusCode != http.StatusUnauthorized && response.StatusCode != http.StatusForbidden {
		return nil
	}
	var challenge map[string]string
	challenges, _ := oauthex.ParseWWWAuthenticate(response.Header.Values("WWW-Authenticate")) // a login then finds the scopes by itself
	if i := slices.IndexFunc(challenges, func(c oauthex.Challenge) bool { return c.Scheme == "bearer" }); i >= 0 {
		challenge = challenges[i].Params
	}
	needed := &LoginNeeded{a, token, "the server no longer accepts the login"}
	switch {
	case challenge["error"] == "insufficient_scope":
		needed.reason = fmt.Sprintf("the login lacks the scope %.200q", challenge["scope"])
	case response.StatusCode == http.StatusForbidden:
		return nil
	case token == "":
		needed.reason = "the server needs a login, unless it takes a fixed token in bearer_token_env"
	}
	if challenge["scope"] == "" {
		return needed
	}
	_, err := a.update(ctx, func(r *record) error {
		r.Scopes = union(r.Scopes, strings.Fields(challenge["scope"]))
		return nil
	})
	return errors.Join(needed, err)
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}
