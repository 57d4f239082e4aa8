// Package oauthserver is an MCP server behind its own OAuth authorisation server, for tests. It is
// strict: it demands PKCE and the resource parameter, and revokes a login whose refresh token is used twice.
package oauthserver

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/oauth2"
)

// Server has the tools "token", which returns the token that it was called with, and "write", which counts its calls.
type Server struct {
	// URL is the MCP server's.
	URL  string
	root string

	mu        sync.Mutex
	state     State
	redirects []string
	codes     map[string]url.Values
	// access and refresh give each valid token's scopes.
	access, refresh map[string]string
}

// State is what a test sets and reads.
type State struct {
	// Lifetime is that of new access tokens, in seconds.
	Lifetime int
	// WriteScope is a scope that the tool "write" demands.
	WriteScope string
	// FailAfterWrite answers 401 to a call of "write" after it has run.
	FailAfterWrite bool
	// TokensDown makes the token endpoint answer 503.
	TokensDown bool

	Writes, Refreshes int
}

// Start runs a server until the test ends. With sse it speaks only the older HTTP+SSE.
func Start(t testing.TB, sse bool) *Server {
	s := &Server{state: State{Lifetime: 3600}, codes: map[string]url.Values{}, access: map[string]string{}, refresh: map[string]string{}}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /resource", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusOK, map[string]any{"resource": s.URL, "authorization_servers": []string{s.root}, "scopes_supported": []string{"read"}})
	})
	mux.HandleFunc("GET /.well-known/oauth-authorization-server", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusOK, map[string]any{
			"issuer": s.root, "authorization_endpoint": s.root + "/authorize", "token_endpoint": s.root + "/token", "registration_endpoint": s.root + "/register",
			"response_types_supported": []string{"code"}, "code_challenge_methods_supported": []string{"S256"},
		})
	})
	mux.HandleFunc("POST /register", s.register)
	mux.HandleFunc("GET /authorize", s.authorize)
	mux.HandleFunc("POST /token", s.token)
	mux.Handle("/mcp", s.protect(s.tools(sse)))
	server := httptest.NewUnstartedServer(mux)
	s.root = "http://" + server.Listener.Addr().String()
	s.URL = s.root + "/mcp"
	server.Start()
	t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	return s
}

// Set changes the state.
func (s *Server) Set(change func(*State)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.state)
}

// State returns the state as it is now.
func (s *Server) State() (state State) {
	s.Set(func(now *State) { state = *now })
	return state
}

// Expire ends every access token early.
func (s *Server) Expire() { s.Set(func(*State) { clear(s.access) }) }

// Revoke ends every login.
func (s *Server) Revoke() { s.Set(func(*State) { clear(s.access); clear(s.refresh) }) }

func reply(w http.ResponseWriter, status int, body map[string]any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the client notices
}

func (s *Server) register(w http.ResponseWriter, r *http.Request) {
	var client struct {
		Redirects []string `json:"redirect_uris"`
	}
	_ = json.NewDecoder(r.Body).Decode(&client) // a client with no redirect cannot log in
	s.Set(func(*State) { s.redirects = append(s.redirects, client.Redirects...) })
	reply(w, http.StatusCreated, map[string]any{"client_id": "client", "redirect_uris": client.Redirects, "token_endpoint_auth_method": "none"})
}

func (s *Server) authorize(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	query, code := r.URL.Query(), rand.Text()
	if !slices.Contains(s.redirects, query.Get("redirect_uri")) || query.Get("code_challenge_method") != "S256" || query.Get("resource") != s.URL {
		http.Error(w, "bad request", http.StatusBadRequest)
		return
	}
	s.codes[code] = query
	http.Redirect(w, r, query.Get("redirect_uri")+"?"+url.Values{"code": {code}, "state": query["state"]}.Encode(), http.StatusFound)
}

func (s *Server) token(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.state.TokensDown {
		http.Error(w, "down", http.StatusServiceUnavailable)
		return
	}
	scope, valid := "", false
	switch r.FormValue("grant_type") {
	case "authorization_code":
		asked := s.codes[r.FormValue("code")]
		scope, valid = asked.Get("scope"), asked.Get("code_challenge") == oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier"))
		delete(s.codes, r.FormValue("code"))
	case "refresh_token":
		if scope, valid = s.refresh[r.FormValue("refresh_token")]; !valid {
			clear(s.access)
			clear(s.refresh)
		}
		delete(s.refresh, r.FormValue("refresh_token"))
		s.state.Refreshes++
	}
	if !valid || r.FormValue("resource") != s.URL || r.FormValue("client_id") != "client" {
		reply(w, http.StatusBadRequest, map[string]any{"error": "invalid_grant"})
		return
	}
	access, refresh := rand.Text(), rand.Text()
	s.access[access], s.refresh[refresh] = scope, scope
	reply(w, http.StatusOK, map[string]any{"access_token": access, "refresh_token": refresh, "token_type": "Bearer", "expires_in": s.state.Lifetime})
}

func (s *Server) protect(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // the MCP handler refuses a body that was cut off
		r.Body = io.NopCloser(bytes.NewReader(body))
		s.mu.Lock()
		scope, valid := s.access[strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")]
		state, writes := s.state, bytes.Contains(body, []byte(`"name":"write"`))
		s.mu.Unlock()
		switch {
		case !valid:
			w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer resource_metadata="%s/resource"`, s.root))
			w.WriteHeader(http.StatusUnauthorized)
		case writes && !strings.Contains(scope, state.WriteScope):
			w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer error="insufficient_scope", scope=%q`, state.WriteScope))
			w.WriteHeader(http.StatusForbidden)
		case writes && state.FailAfterWrite:
			next.ServeHTTP(httptest.NewRecorder(), r)
			w.WriteHeader(http.StatusUnauthorized)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func (s *Server) tools(sse bool) http.Handler {
	server := mcp.NewServer(&mcp.Implementation{Name: "protected", Version: "1"}, nil)
	add := func(name string, readOnly bool, run func(*mcp.CallToolRequest) string) {
		tool := &mcp.Tool{Name: name, InputSchema: json.RawMessage(`{"type":"object"}`), Annotations: &mcp.ToolAnnotations{ReadOnlyHint: readOnly}}
		server.AddTool(tool, func(_ context.Context, call *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: run(call)}}}, nil
		})
	}
	add("token", true, func(call *mcp.CallToolRequest) string { return call.Extra.Header.Get("Authorization") })
	add("write", false, func(*mcp.CallToolRequest) string {
		s.Set(func(state *State) { state.Writes++ })
		return "written"
	})
	serve := func(*http.Request) *mcp.Server { return server }
	if sse {
		return mcp.NewSSEHandler(serve, nil)
	}
	return mcp.NewStreamableHTTPHandler(serve, &mcp.StreamableHTTPOptions{Stateless: true})
}
