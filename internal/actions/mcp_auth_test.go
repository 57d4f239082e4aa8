package actions

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/actions/oauth"
	"github.com/skein/skein/internal/testsupport/oauthserver"
)

// consent is a browser whose user agrees at once.
var consent = oauth.Browser{Open: func(address string) {
	go func() {
		if response, err := http.Get(address); err == nil {
			response.Body.Close()
		}
	}()
}}

// protected is a running catalog whose server "shop" needs a login. The data folder is in the workspace.
type protected struct {
	*Catalog
	server *oauthserver.Server
	shop   MCP
}

func startProtected(t *testing.T, sse bool) protected {
	server, dir := oauthserver.Start(t, sse), folder(t, nil)
	shop := MCP{Name: "shop", URL: server.URL}
	c := newCatalog(t, Config{Dir: dir, DataDir: filepath.Join(dir, "data"), Files: true, MCP: []MCP{shop}})
	c.Prepare(t.Context())
	if status := c.Servers()[0]; !status.NeedsLogin || !strings.Contains(status.Error, "run `skein mcp login shop`") {
		t.Fatalf("before a login: %+v", status)
	}
	p := protected{c, server, shop}
	p.login(t)
	return p
}

func (p protected) login(t *testing.T) {
	must(t, p.shop.Login(t.Context(), p.config.DataDir, consent))
	eventually(t, "the running catalog has noticed the login", func() bool { return p.Servers()[0].Error == "" })
}

func TestLoginAndRefresh(t *testing.T) {
	for _, sse := range []bool{false, true} {
		p := startProtected(t, sse)
		p.server.Expire()
		var calls sync.WaitGroup
		for range 16 {
			calls.Go(func() { wantOutput(t, run(t, p.Catalog, "shop__write", nil), "written") })
		}
		calls.Wait()
		if state := p.server.State(); state.Writes != 16 || state.Refreshes != 1 {
			t.Errorf("with sse %v, want 16 writes and one refresh: %+v", sse, state)
		}
	}
}

func TestTokensArePrivate(t *testing.T) {
	p := startProtected(t, false)
	p.server.Set(func(s *oauthserver.State) { s.Lifetime = 1 })
	p.server.Expire()
	for range 3 { // each call has a new token, refreshed before it is rejected
		wantOutput(t, run(t, p.Catalog, "shop__token", nil), "Bearer [REDACTED]")
	}
	if state := p.server.State(); state.Refreshes < 3 {
		t.Errorf("%+v", state)
	}
	files, _ := filepath.Glob(filepath.Join(p.config.DataDir, "oauth/*.json"))
	if info, err := os.Stat(files[0]); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the tokens' file: %v, %v", info, err)
	}
	wantResult(t, run(t, p.Catalog, "read_file", object{"path": files[0]}), host.ActionFailed, "no action may reach it")

	other := oauthserver.Start(t, false)
	if token, err := (MCP{Name: "shop", URL: other.URL}).account(p.config.DataDir, nil).Stored(); token != "" || err != nil {
		t.Errorf("another URL gets the token %q, %v", token, err)
	}
	must(t, p.shop.Logout(t.Context(), p.config.DataDir))
	wantResult(t, run(t, p.Catalog, "shop__token", nil), host.ActionFailed, "skein mcp login shop")
}

func TestALoginThatStopsWorking(t *testing.T) {
	p := startProtected(t, false)
	p.server.Set(func(s *oauthserver.State) { s.TokensDown = true })
	p.server.Expire()
	wantResult(t, run(t, p.Catalog, "shop__write", nil), host.ActionFailed, "cannot refresh its login")
	p.server.Set(func(s *oauthserver.State) { s.TokensDown = false })
	eventually(t, "the outage has not cost the login", func() bool { return p.Servers()[0].Error == "" })

	p.server.Revoke()
	wantResult(t, run(t, p.Catalog, "shop__write", nil), host.ActionFailed, "skein mcp login shop")
	p.login(t)

	p.server.Set(func(s *oauthserver.State) { s.WriteScope = "orders:write" })
	wantResult(t, run(t, p.Catalog, "shop__write", nil), host.ActionFailed, `lacks the scope "orders:write"`)
	p.login(t)
	wantOutput(t, run(t, p.Catalog, "shop__write", nil), "written")

	p.server.Set(func(s *oauthserver.State) { s.FailAfterWrite = true })
	wantResult(t, run(t, p.Catalog, "shop__write", nil), host.ActionUnknown, "is unknown")
	if state := p.server.State(); state.Writes != 2 {
		t.Errorf("want each write once: %+v", state)
	}
}

func TestLoginFromAnotherMachine(t *testing.T) {
	shop := MCP{Name: "shop", URL: oauthserver.Start(t, false).URL}
	login := func(change func(string) string) error {
		pasted := make(chan string, 1)
		return shop.Login(t.Context(), t.TempDir(), oauth.Browser{Pasted: pasted, Open: func(address string) {
			request, err := http.NewRequestWithContext(context.Background(), http.MethodGet, address, nil)
			must(t, err)
			response, err := http.DefaultTransport.RoundTrip(request)
			must(t, err)
			response.Body.Close()
			pasted <- change(response.Header.Get("Location"))
		}})
	}
	must(t, login(func(address string) string { return " " + address + "\r" }))
	wantError(t, login(func(address string) string { return address[:len(address)-3] }), "paste all of")
	wantError(t, login(func(address string) string { return strings.Replace(address, "code=", "error=access_denied&x=", 1) }), "refused: access_denied")
}

func TestTrustHints(t *testing.T) {
	p := startProtected(t, false)
	p.shop.TrustHints = true
	trusting := newCatalog(t, Config{DataDir: p.config.DataDir, MCP: []MCP{p.shop}})
	overruled := newCatalog(t, Config{DataDir: p.config.DataDir, MCP: []MCP{p.shop}, Rules: map[string]Rule{"shop__token": {Effect: host.EffectWrite}}})
	for c, want := range map[*Catalog]host.Effect{p.Catalog: host.EffectWrite, trusting: host.EffectRead, overruled: host.EffectWrite} {
		c.Prepare(t.Context())
		view := c.View(events.Grant{})
		if got := view.Rule(host.Call{Name: "shop__token"}, nil); got.Effect != want || got.Ask != (want == host.EffectWrite) {
			t.Errorf("want %s, got %+v", want, got)
		}
		if got := view.Rule(host.Call{Name: "shop__write"}, nil); !got.Ask {
			t.Errorf("a tool with no hint: %+v", got)
		}
	}
}
