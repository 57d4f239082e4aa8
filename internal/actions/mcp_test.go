package actions

import (
	"context"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
)

// lab is a server's process and a catalog that uses it.
type lab struct {
	*Catalog
	dir    string
	server MCP
	// restart replaces a process that has exited, where that is not the catalog's job.
	restart func()
}

func startLab(t *testing.T, transport string, rules map[string]Rule) *lab {
	self, err := os.Executable()
	must(t, err)
	l := &lab{dir: folder(t, nil), restart: func() {}}
	t.Setenv("LAB_CREDENTIAL", labToken)
	l.server = MCP{Name: "lab", Command: []string{self}, Env: map[string]string{roleVariable: "mcp"}, SecretEnv: []string{"LAB_CREDENTIAL"}}
	if transport != "stdio" {
		listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		must(t, err)
		file, err := listener.File()
		must(t, err)
		t.Cleanup(func() { listener.Close(); file.Close() })
		l.server = MCP{Name: "lab", URL: "http://" + listener.Addr().String(), BearerTokenEnv: "LAB_CREDENTIAL", Headers: map[string]string{"X-Team": "blue"}}
		l.restart = func() {
			cmd := exec.Command(self)
			cmd.Dir, cmd.Env, cmd.ExtraFiles = l.dir, []string{roleVariable + "=mcp", "LAB_HTTP=" + transport}, []*os.File{file}
			must(t, cmd.Start())
			t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
		}
		l.restart()
	}
	l.Catalog = newCatalog(t, Config{Dir: l.dir, MCP: []MCP{l.server}, Rules: rules})
	l.Prepare(t.Context())
	if problem := l.Servers()[0].Error; problem != "" {
		t.Fatal(problem)
	}
	return l
}

func eachTransport(t *testing.T, test func(*testing.T, *lab)) {
	for _, transport := range []string{"stdio", "sessions", "stateless"} {
		t.Run(transport, func(t *testing.T) { test(t, startLab(t, transport, nil)) })
	}
}

func (l *lab) offered() host.Surface { return l.View(events.Grant{}).Offer().Surface }

func TestMCPTools(t *testing.T) {
	eachTransport(t, func(t *testing.T, l *lab) {
		// The lab lists one tool a page.
		if status := l.Servers()[0]; status.Tools != 15 || len(status.Skipped) != 1 || !strings.Contains(status.Skipped[0], "misdescribed") {
			t.Errorf("status: %+v", status)
		}
		called := map[string]bool{}
		for _, action := range l.offered().List() {
			if !validName(action.Name) {
				t.Errorf("offered as %q", action.Name)
			}
			if strings.HasPrefix(action.Name, "lab__long") || strings.HasPrefix(action.Name, "lab__a_b") {
				called[run(t, l.Catalog, action.Name, nil).Output] = true
			}
			if want := `{"properties":{"a":{"type":"string"},"b":{"type":"integer"}},"type":"object"}`; action.Name == "lab__choice" && action.Parameters != want {
				t.Errorf("a choice is offered as %s", action.Parameters)
			}
		}
		if got := slices.Sorted(maps.Keys(called)); !slices.Equal(got, []string{"a.b", "a_b", longTool + "1", longTool + "2"}) {
			t.Errorf("the renamed tools were called as %v", got)
		}
		wantOutput(t, run(t, l.Catalog, "lab__notes_add", nil), "notes.add")
		wantOutput(t, run(t, l.Catalog, "lab__a_b", nil), "a_b")
		wantOutput(t, run(t, l.Catalog, "lab__choice", object{"b": 1}), "choice")
		wantResult(t, run(t, l.Catalog, "lab__choice", object{"a": "x", "b": 1}), host.ActionInvalid, "oneOf")
		if ruling := l.View(events.Grant{}).Rule(host.Call{Name: "lab__echo"}, nil); !ruling.Ask || ruling.Effect != host.EffectWrite {
			t.Errorf("the server's read-only hint was believed: %+v", ruling)
		}

		wantOutput(t, run(t, l.Catalog, "lab__echo", object{"n": 9007199254740993}), `{"n":9007199254740993} key-1 map[customer:Zoë] zoë@example.com`)
		wantResult(t, run(t, l.Catalog, "lab__fails", nil), host.ActionFailed, "out of reagent")
		wantResult(t, run(t, l.Catalog, "lab__rejects", nil), host.ActionFailed, "no such sample")
		wantOutput(t, run(t, l.Catalog, "lab__structured", nil), labNumbers)
		wantOutput(t, run(t, l.Catalog, "lab__image", nil), "A plot.\n[An image, not shown: image/png, 5 bytes.]")
		if got := run(t, l.Catalog, "lab__final", nil); !reflect.DeepEqual(got, Result{Output: "done", Terminate: true}) {
			t.Errorf("final: %+v", got)
		}

		view := l.View(events.Grant{})
		view.Offer()
		wantOutput(t, run(t, l.Catalog, "lab__change", nil), "change")
		eventually(t, "the actions follow the list", func() bool {
			surface := view.Offer().Surface
			return surface.Has("lab__added") && !surface.Has("lab__image")
		})
		wantOutput(t, run(t, l.Catalog, "lab__added", nil), "added")
	})
}

func TestMCPServerExitsDuringAWrite(t *testing.T) {
	eachTransport(t, func(t *testing.T, l *lab) {
		before, pid := l.offered().ID(), content(l.dir, "pid")
		result := make(chan Result)
		go func() { result <- run(t, l.Catalog, "lab__append", object{"then": "exit"}) }()
		eventually(t, "the line is written", func() bool { return content(l.dir, "lines") != "" })
		l.restart()
		wantResult(t, <-result, host.ActionUnknown, "outcome of lab__append is unknown")
		wantOutput(t, run(t, l.Catalog, "lab__notes_add", nil), "notes.add")
		wantFile(t, l.dir, "lines", "line\n")
		if l.offered().ID() != before || content(l.dir, "pid") == pid {
			t.Error("want a new process with the same actions")
		}
	})
}

func TestMCPWriteIsCutOff(t *testing.T) {
	eachTransport(t, func(t *testing.T, l *lab) {
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		result := make(chan Result)
		for i, cut := range []func(){stop, l.Close} {
			go func() {
				result <- l.Run([]context.Context{ctx, t.Context()}[i], invoke("lab__append", object{"then": "block"}))
			}()
			eventually(t, "the line is written", func() bool { return strings.Count(content(l.dir, "lines"), "\n") > i })
			cut()
			wantResult(t, <-result, host.ActionUnknown, "unknown")
		}
		wantFile(t, l.dir, "lines", "line\nline\n")
		wantResult(t, run(t, l.Catalog, "lab__echo", nil), host.ActionFailed, "shut down")
		if l.server.URL == "" {
			waitUntilGone(t, processIn(t, l.dir, "pid"))
		}
	})
}

func TestMCPServerForgetsTheSession(t *testing.T) {
	l := startLab(t, "sessions", nil)
	response, err := http.Get(l.server.URL + "/forget")
	must(t, err)
	response.Body.Close()
	wantOutput(t, run(t, l.Catalog, "lab__append", nil), "append")
	wantFile(t, l.dir, "lines", "line\n")
}

func TestMCPServerIsDown(t *testing.T) {
	l := startLab(t, "stdio", nil)
	broken := filepath.Join(l.dir, "broken")
	must(t, os.WriteFile(broken, nil, 0o644))
	wantResult(t, run(t, l.Catalog, "lab__append", object{"then": "exit"}), host.ActionUnknown, "unknown")
	wantResult(t, run(t, l.Catalog, "lab__echo", nil), host.ActionFailed, "the lab is broken")
	if status := l.Servers()[0]; !strings.Contains(status.Error, "exit status 1") || !l.offered().Has("lab__echo") {
		t.Errorf("want a report, and the last known tools: %+v", status)
	}

	fresh := &lab{Catalog: newCatalog(t, Config{Dir: l.dir, MCP: []MCP{l.server}})}
	fresh.Prepare(t.Context())
	wantResult(t, run(t, fresh.Catalog, "lab__echo", nil), host.ActionNotFound, "the MCP server lab is down")
	must(t, os.Remove(broken))
	eventually(t, "the server is tried again", func() bool { return fresh.offered().Has("lab__echo") && fresh.Servers()[0].Error == "" })
}

func TestMCPServersThatCannotStart(t *testing.T) {
	l := startLab(t, "sessions", nil)
	elsewhere := httptest.NewServer(http.RedirectHandler(l.server.URL, http.StatusTemporaryRedirect))
	defer elsewhere.Close()
	c := newCatalog(t, Config{MCP: []MCP{
		{Name: "missing", Command: []string{"no-such-mcp-server"}},
		{Name: "unset", URL: l.server.URL, BearerTokenEnv: "UNSET_CREDENTIAL"},
		{Name: "stranger", URL: l.server.URL},
		{Name: "moved", URL: elsewhere.URL, BearerTokenEnv: l.server.BearerTokenEnv, Headers: l.server.Headers},
		l.server,
	}})
	c.Prepare(t.Context())
	for i, want := range []string{"executable file not found", "UNSET_CREDENTIAL is not set", "Unauthorized", "outside the origin"} {
		if status := c.Servers()[i]; !strings.Contains(status.Error, want) {
			t.Errorf("%+v: want %q", status, want)
		}
	}
	wantOutput(t, run(t, c, "lab__notes_add", nil), "notes.add")
}

func TestMCPEnvironmentAndRules(t *testing.T) {
	t.Setenv("NODE_VARIABLE", "guarded")
	l := startLab(t, "stdio", map[string]Rule{"lab__*": {Permission: events.Allow}, "lab__notes.add": {Permission: events.Deny}})
	got := run(t, l.Catalog, "lab__environment", nil)
	if wantResult(t, got, "", "LAB_CREDENTIAL=[REDACTED]"); strings.Contains(got.Output, "guarded") || !strings.Contains(got.Output, "PATH=") {
		t.Errorf("the server's environment: %s", got.Output)
	}
	wantResult(t, run(t, l.Catalog, "lab__notes_add", nil), host.ActionDenied, "policy")
}
