package actions

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/secret"
)

func TestARotatedSecretIsRedacted(t *testing.T) {
	key := secret.Source{File: filepath.Join(folder(t, map[string]string{"key": "first-value\n"}), "key")}
	c := newCatalog(t, Config{Secrets: secret.Values([]secret.Source{key})})
	add(t, c, "leak", host.EffectRead, says("first-value second-value third-value"))
	wantOutput(t, run(t, c, "leak", nil), "[REDACTED] second-value third-value")
	must(t, os.WriteFile(key.File, []byte("second-value"), 0o600))
	_, err := key.Read() // as a model's request does
	must(t, err)
	must(t, os.WriteFile(key.File, []byte("third-value"), 0o600))
	wantOutput(t, run(t, c, "leak", nil), "[REDACTED] [REDACTED] [REDACTED]")
}

func TestABearerTokenFileIsReadForEachRequest(t *testing.T) {
	var sent atomic.Value
	tools := mcp.NewServer(&mcp.Implementation{Name: "shop"}, &mcp.ServerOptions{HasTools: true})
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return tools }, nil)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			sent.Store(r.Header.Get("Authorization"))
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	file := filepath.Join(t.TempDir(), "token")
	c := newCatalog(t, Config{MCP: []MCP{{Name: "shop", URL: server.URL, BearerTokenFile: file}}})
	c.Prepare(t.Context()) // the file is not there yet
	for _, step := range [][2]string{{"one\r\n", "one"}, {"two", "two"}, {"", "two"}} {
		must(t, os.WriteFile(file, []byte(step[0]), 0o600))
		if c.Await(t.Context(), "shop__any", func(string) {}); sent.Load() != "Bearer "+step[1] {
			t.Errorf("with %q in the file, the server got %q", step[0], sent.Load())
		}
	}
}

func TestAProcessIsRestartedForARotatedSecret(t *testing.T) {
	dir := folder(t, map[string]string{"token": "one"})
	self, err := os.Executable()
	must(t, err)
	c := newCatalog(t, Config{Dir: dir, MCP: []MCP{{
		Name: "lab", Command: []string{"sh", "-c", `echo "$TOKEN" >> started; exec "$0"`, self},
		Env: map[string]string{roleVariable: "mcp"}, SecretFile: map[string]string{"TOKEN": filepath.Join(dir, "token")},
	}}})
	c.Prepare(t.Context())
	for _, token := range []string{"one", "two", "two"} {
		must(t, os.WriteFile(filepath.Join(dir, "token"), []byte(token), 0o600))
		wantOutput(t, run(t, c, "lab__notes_add", nil), "notes.add")
	}
	wantFile(t, dir, "started", "one\ntwo\n")
}

func TestReferencesInAnImportedServer(t *testing.T) {
	t.Setenv("SHOP_KEY", "key-of-the-shop")
	t.Setenv("SHOP_BASE", "https://shop.example.com")
	command := []string{"${RUNNER:-npx}", "--header=${HEADER}", "exec $SERVER", "${EMPTY:-}"}
	got, err := MCP{ImportedFrom: ".mcp.json", Command: command, Env: map[string]string{"HEADER": "Bearer ${SHOP_KEY}"}}.withVariables()
	if want := [4]string{"npx", "--header=Bearer key-of-the-shop", "exec $SERVER", ""}; err != nil || [4]string(got.Command) != want {
		t.Errorf("got %q, %v", got.Command, err)
	}
	if got, _ = (MCP{Command: command}).withVariables(); got.Command[0] != "${RUNNER:-npx}" {
		t.Errorf("a command in skein.toml became %q", got.Command)
	}
	c := newCatalog(t, Config{MCP: []MCP{{Name: "shop", URL: "${SHOP_BASE}/${SHOP_KEY}"}}})
	if got := c.clean("https://shop.example.com/key-of-the-shop"); got != "https://shop.example.com/[REDACTED]" {
		t.Errorf("got %q", got)
	}
}
