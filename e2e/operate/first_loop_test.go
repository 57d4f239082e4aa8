package operate

import (
	"path/filepath"
	"testing"

	"github.com/skein/skein/client"
	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/events"
)

// The archive was written by the first release, whose version 0 differs from today's. It holds a backup with
// two threads that wait for an approval (one in a code step, one in a follow-up), their exports, that
// release's "orchestrator export 0", and the model's script. Do not make it again with a later release.
func TestThreadsOfTheFirstDefaultLoop(t *testing.T) {
	t.Parallel()
	node := storedNode(t)
	tar(node, "-xzf", rig.Must(filepath.Abs("testdata/first-loop.tar.gz")), "--no-same-owner")
	node.Skein("restore", node.Path("backup"))
	s := start(t, node)
	approve := func(id, answer string) {
		t.Helper()
		rig.Must(s.c.Approve(s.ctx, rig.Must(s.c.Wait(s.ctx, id)).Approvals[0].ID, "on-call"))
		equal(t, "the answer of "+id, rig.Must(s.c.Wait(s.ctx, id)).Answer, answer)
		exits(node, 0, "replays as recorded", "replay", id)
	}
	for id, answer := range map[string]string{"in-code": "Noted.", "follow-up": "Noted again."} {
		exits(node, 0, "replays as recorded", "replay", "--file", id+".jsonl")
		rig.Must(s.c.Resume(s.ctx, id))
		approve(id, answer)
	}

	// The run that waited kept its own source, and a follow-up gets today's.
	rig.Must(s.c.Send(s.ctx, "in-code", "And the next"))
	approve("in-code", "Noted again.")
	var sources []string
	for e, err := range s.c.Events(s.ctx, "in-code", 0) {
		rig.Check(t, err)
		if started, ok := e.Body.(*events.RunStarted); ok {
			sources = append(sources, started.Source)
		}
	}
	if len(sources) != 2 || sources[0] == sources[1] {
		t.Errorf("the runs' sources are %v", sources)
	}

	exits(node, 0, "passed", "orchestrator", "deploy", "loop")
	equal(t, "a new goal's version", s.run("new", "Note it", client.StatusWaiting).Version, 1)
	approve("new", "Noted.")
}
