package actions

import (
	"context"
	"errors"
	"net/http"

	"github.com/skein/skein/internal/actions/oauth"
	"github.com/skein/skein/internal/retry"
)

// account returns the login of a server whose variables are filled in, or nil if it can have none.
func (m MCP) account(dataDir string, transport http.RoundTripper) *oauth.Account {
	if m.URL == "" || m.hasFixedToken() || dataDir == "" {
		return nil
	}
	return oauth.NewAccount(dataDir, m.Name, m.URL, m.OAuth, transport)
}

// Login has a person log in to the server. The tokens are stored in dataDir, where a running node finds them.
func (m MCP) Login(ctx context.Context, dataDir string, browser oauth.Browser) error {
	return m.withAccount(dataDir, func(m MCP, account *oauth.Account) error { return account.Login(ctx, m.Headers, browser) })
}

// Logout removes the tokens that Login stored.
func (m MCP) Logout(ctx context.Context, dataDir string) error {
	return m.withAccount(dataDir, func(_ MCP, account *oauth.Account) error { return account.Logout(ctx) })
}

func (m MCP) withAccount(dataDir string, use func(MCP, *oauth.Account) error) error {
	switch {
	case m.URL == "":
		return errors.New("it is started by a command, and only a server with a url has a login")
	case m.hasFixedToken():
		return errors.New("it has a fixed token; to log in instead, remove bearer_token_env, bearer_token_file or the Authorization header")
	}
	m, err := m.withVariables()
	if err != nil {
		return err
	}
	pool := newConnectionPool()
	defer pool.CloseIdleConnections()
	return use(m, m.account(dataDir, pool))
}

// sendAuthorised sends a request with the server's fixed token or its login, whichever it has.
func (t mcpRoundTripper) sendAuthorised(request *http.Request) (_ *http.Response, err error) {
	token := ""
	switch source := t.config.bearerToken(); {
	case source.String() != "":
		token, err = source.Current()
	case t.account == nil:
	case request.Method == http.MethodDelete: // a refresh could hold up a shutdown
		token, err = t.account.Stored()
	default:
		return t.sendLoggedIn(request)
	}
	if err != nil {
		return nil, err
	}
	return t.send(request, token)
}

// sendLoggedIn refreshes a token that the server rejects, and sends the request once more unless a tool may have run.
func (t mcpRoundTripper) sendLoggedIn(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	token, err := t.account.Token(ctx)
	if err != nil {
		return nil, err
	}
	response, err := t.send(request, token)
	if err == nil && response.StatusCode == http.StatusUnauthorized && token != "" {
		fresh, renewErr := t.account.Renew(ctx, token)
		switch x := exchangeIn(ctx); {
		case x != nil && x.reached.Load():
			return response, nil
		case renewErr != nil:
			response.Body.Close()
			return nil, renewErr
		case fresh != "":
			response.Body.Close()
			token = fresh
			if response, err = t.resend(request, token); err == nil && x != nil && x.reached.Load() && response.StatusCode == http.StatusUnauthorized {
				return response, nil
			}
		}
	}
	// Over streamable HTTP a GET only listens for news, and the session works without it.
	if err != nil || request.Method == http.MethodGet && !t.sse {
		return response, err
	}
	if err := t.account.Refusal(ctx, token, response); err != nil {
		response.Body.Close()
		return nil, err
	}
	return response, nil
}

func (t mcpRoundTripper) resend(request *http.Request, token string) (_ *http.Response, err error) {
	if request = request.Clone(request.Context()); request.GetBody != nil {
		if request.Body, err = request.GetBody(); err != nil {
			return nil, err
		}
	}
	return t.send(request, token)
}

func needsLogin(err error) *oauth.LoginNeeded {
	needed, _ := errors.AsType[*oauth.LoginNeeded](err)
	return needed
}

// awaitLogin has the server tried again as soon as someone logs in, if that is what err demands, until stop is called.
func (s *mcpServer) awaitLogin(err error) (stop func()) {
	ctx, stop := context.WithCancel(s.lifetime)
	if needed := needsLogin(err); needed != nil {
		go func() {
			if needed.Await(ctx); ctx.Err() == nil {
				retry.Wake(s.retryNow)
			}
		}()
	}
	return stop
}
