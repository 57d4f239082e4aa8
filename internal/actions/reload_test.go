package actions

import (
	"testing"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
)

func TestAReloadKeepsUnchangedServersAndEndsTheOthers(t *testing.T) {
	l := startLab(t, "stdio", map[string]Rule{"lab__*": {Permission: events.Deny}})
	first := l.servers.all[0]
	conn, err := first.connected(t.Context())
	must(t, err)
	current := l.Catalog
	reload := func(server MCP) {
		old := current
		current = newCatalog(t, Config{Dir: l.dir, MCP: []MCP{server}, Previous: old})
		current.Prepare(t.Context())
		old.Retire(func() *Catalog { return current })
	}

	reload(l.server)
	if now, err := current.servers.all[0].connected(t.Context()); err != nil || now != conn {
		t.Fatalf("the server was started again: %v", err)
	}
	if !current.View(events.Grant{}).Offer().Surface.Has("lab__echo") {
		t.Error("the old rule still denies the tool")
	}

	stale := current
	l.server.Env = map[string]string{roleVariable: "mcp", "CHANGED": "1"}
	reload(l.server)
	if first.lifetime.Err() == nil {
		t.Fatal("the replaced server still runs")
	}
	<-conn.usable.Done()
	if got := stale.Run(t.Context(), invoke("lab__echo", object{})); got.Error != "" {
		t.Errorf("a call that was handed to the old catalog got %+v", got)
	}
}

func TestAReloadReplacesTheConditionsOnAnUnchangedServer(t *testing.T) {
	l := startLab(t, "stdio", map[string]Rule{"lab__echo": {AllowIf: "n <= 5"}})
	for _, test := range []struct {
		allowIf, arguments string
		ask                bool
	}{{"", `{"n":1}`, true}, {"n <= 9", `{"n":7}`, false}} {
		next := newCatalog(t, Config{Dir: l.dir, MCP: []MCP{l.server}, Rules: map[string]Rule{"lab__echo": {AllowIf: test.allowIf}}, Previous: l.Catalog})
		if got := next.View(events.Grant{}).Rule(host.Call{Name: "lab__echo", Arguments: test.arguments}, nil); got.Refusal != "" || got.Ask != test.ask {
			t.Errorf("with allow_if = %q, %s got %+v", test.allowIf, test.arguments, got)
		}
	}
}
