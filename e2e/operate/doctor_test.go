package operate

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"testing"

	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/internal/standin"
)

func TestDoctor(t *testing.T) {
	w := newWorld(t)
	node := w.node(t, "")
	exits(node, 0, "ok      model: stand-in (openai) answered", "doctor")
	equal(t, "requests", len(w.Requests()), 1)
	if _, err := os.Stat(node.Path("data")); err == nil {
		t.Error("it made the data folder")
	}
	exits(node, 0, `{"check":"shell","health":`, "doctor", "--json")
	node.Start()
	exits(node, 0, "1 node running", "doctor")
	node.Stop()

	locked := standin.Start(t, standin.InOrder(standin.Error(http.StatusUnauthorized, "invalid_api_key", "no")))
	down := standin.Start(t, standin.InOrder(standin.Error(http.StatusServiceUnavailable, "overloaded", "down")))
	taken := rig.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer taken.Close()
	model := func(server *standin.Server) string {
		return fmt.Sprintf("{name = 'm', base_url = %q}\n", server.BaseURL(standin.OpenAI))
	}
	for _, test := range []struct {
		config string
		status int
		says   string
	}{
		{"modl = 1", 2, `did you mean "model"`},
		{"", 1, "no model"},
		{"model = " + model(locked), 1, "Put a valid key"},
		{"models.local = " + model(down) + w.config(), 1, "problem model local"},
		{"mcp = [{name = 'lab', command = ['./missing']}]\n" + w.config(), 1, "problem mcp lab"},
		{fmt.Sprintf("listen = %q\n%s", taken.Addr(), w.config()), 0, "choose another address"},
	} {
		node.Configure(test.config)
		exits(node, test.status, test.says, "doctor")
	}
	exits(node, 1, "cannot be written", "doctor", "--data", "skein.toml/data")
}
