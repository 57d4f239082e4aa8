package examples

import (
	"os"
	"strings"
	"testing"

	"github.com/skein/skein/e2e/rig"
)

func TestRouter(t *testing.T) {
	t.Parallel()
	node := rig.NewNode(t, "router", string(rig.Must(os.ReadFile("router/skein.toml"))))
	for _, script := range []string{"front.json", "specialist.json"} {
		node.Write(script, string(rig.Must(os.ReadFile("router/"+script))))
	}
	node.Skein("run", "--agent", "front", "--id", "ask", "Why was I charged twice for invoice 17?")
	child := node.Skein("threads", "--parent", "ask", "--agent", "billing", "--json")
	if !strings.Contains(child, `"completed"`) || !strings.Contains(node.Skein("events", "ask", "--json"), "charged once, for 25.00 EUR") {
		t.Errorf("billing's answer did not reach the router; the child is %s", child)
	}
}
