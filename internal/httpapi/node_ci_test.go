//go:build ci

package httpapi_test

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/internal/testsupport/standin"
	"github.com/skein/skein/internal/testsupport/testport"
)

func TestMain(m *testing.M) { rig.Main(m) }

// model answers by the last message.
type model struct {
	// hold keeps back the second half of a count.
	hold     chan struct{}
	stumbled atomic.Bool
}

func (m *model) reply(r standin.Request) standin.Reply {
	switch last := r.Last(); {
	case last.Role == "tool":
		return standin.Reply{Text: "That is done."}
	case len(last.Files) > 0:
		return standin.Reply{Text: "A picture."}
	case last.Text == "Write it.":
		return standin.Reply{Text: "Writing.", Calls: []standin.Call{{Name: "write_file", Arguments: `{"path":"a.txt","content":"proposed"}`}}}
	case last.Text == "Ask me.":
		return standin.Reply{Calls: []standin.Call{{Name: "ask_user", Arguments: `{"question":"Which colour?"}`}}}
	case last.Text == "Count.":
		return standin.Reply{Text: "One two three four.", Hold: m.hold, HoldAfter: 3}
	case last.Text == "Stumble." && !m.stumbled.Swap(true):
		return standin.Reply{Chunks: standin.Data(`{"choices": [{"index": 0, "delta": {"content": "Wrong"}}]}`), Break: true}
	case last.Text == "Fail.":
		return standin.Error(http.StatusUnauthorized, "invalid_api_key", "The key is wrong.")
	default:
		return standin.Reply{Reasoning: "Be brief.", Text: "Hello there."}
	}
}

// startNode runs a node whose HTTP address outlasts a restart.
func startNode(t *testing.T, top string) (*rig.Node, *model) {
	m := &model{hold: make(chan struct{})}
	node := rig.NewNode(t, "the node", fmt.Sprintf(`console = %q
workspace = "work"
%s
[model]
provider = "openai"
name = "gpt-4o"
api = "chat"
base_url = %q
[actions.write_file]
permission = "ask"
`, testport.Address(), top, standin.Start(t, m.reply).BaseURL(standin.OpenAI)))
	node.Write("work/README.md", "")
	node.Start()
	return node, m
}
