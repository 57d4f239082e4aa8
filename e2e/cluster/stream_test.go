package cluster

import (
	"slices"
	"testing"

	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/internal/testsupport/standin"
	"github.com/skein/skein/protocol"
)

func TestAStreamGoesOnAtAnyNode(t *testing.T) {
	hold := make(chan struct{})
	model := standin.Start(t, standin.InOrder(
		standin.Reply{Text: "One two three four.", Hold: hold, HoldAfter: 3},
		standin.Reply{Text: "Cut off here.", Hold: make(chan struct{}), HoldAfter: 2},
		standin.Reply{Text: "Written again."},
	))
	nodes := members(t, func(string) string {
		return "[model]\nprovider = 'openai'\nname = 'standin'\nbase_url = '" + model.BaseURL(standin.OpenAI) + "'\n"
	})
	for _, n := range nodes {
		n.Configure("console = '127.0.0.1:0'\n" + n.Read("skein.toml")[len("console = ''\n"):])
	}
	startAll(nodes...)
	owner := ownerOf(awaitEven(nodes...), "chat")
	i := slices.IndexFunc(nodes, func(n *rig.Node) bool { return n.Name == owner })
	nodes[0], nodes[i] = nodes[i], nodes[0]
	key := nodes[0].Key("client")
	expect := func(events []protocol.StreamEvent, want string) {
		t.Helper()
		rig.Check(t, rig.Unless(rig.Show(events) == want, "got %q, want %q", rig.Show(events), want))
	}

	rig.Ask[protocol.Thread](nodes[1].API(key), "POST /v1/threads", `{"id": "chat", "goal": "Count."}`)
	stream := nodes[0].API(key).Stream("chat", "", "")
	seen := stream.Until(protocol.StreamText)
	stream.Close()
	nodes[1].API(key).Stream("chat", "", stream.LastID).Close()
	stream = nodes[2].API(key).Stream("chat", "?follow=true", stream.LastID)
	close(hold)
	expect(append(seen, stream.Until(protocol.StreamSettled)...), "message:Count. | text:One two three four. | settled:completed")

	rig.Ask[protocol.Thread](nodes[1].API(key), "POST /v1/threads/chat/signals", `{"signal": "inject", "text": "More."}`)
	expect(stream.Until(protocol.StreamText), "message:More. | text:Cut ")
	nodes[0].Kill()
	for seen = nil; len(seen) == 0 || seen[len(seen)-1].Type != protocol.StreamSettled; {
		if event, open := stream.Next(); open {
			seen = append(seen, event)
			continue
		}
		rig.Must(nodes[1].Client().Thread(rig.Patient(t), "chat")) // it has an owner again
		stream = nodes[1].API(key).Stream("chat", "", stream.LastID)
	}
	expect(seen, "reset: | text:Written again. | settled:completed")
}
