package main

import (
	"testing"

	"github.com/skein/skein/internal/actions"
	"github.com/skein/skein/natsconf"
)

func TestChargesOncePerKey(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir := t.TempDir()
	server, err := natsconf.Start(t.Context(), natsconf.Config{Dir: dir, Listen: "127.0.0.1:0"})
	must(err)
	defer server.Close()
	tool, err := serve(natsconf.ContextPath(dir, natsconf.Tool))
	must(err)
	defer tool.Close()
	node, err := server.NodeConn()
	must(err)
	defer node.Close()
	catalog, err := actions.New(actions.Config{Conn: node, Services: []actions.Service{{Name: "charge", Subject: "tools.charge"}}})
	must(err)
	defer catalog.Close()

	for _, step := range []struct{ key, customer, want string }{
		{"a", "c42", "Receipt 1: charged c42 500 cents."},
		{"a", "c42", "Receipt 1: charged c42 500 cents."},
		{"b", "c42", "Receipt 2: charged c42 500 cents."},
		{"c", "", `the goal has no label "customer" (code 400)`},
	} {
		call := actions.Invocation{Action: "charge", Arguments: `{"cents": 500}`, Key: step.key, Labels: map[string]string{"customer": step.customer}}
		if got := catalog.Run(t.Context(), call).Output; got != step.want {
			t.Errorf("key %s: got %q, want %q", step.key, got, step.want)
		}
	}
}
