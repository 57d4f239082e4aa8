package e2e

import (
	"os"
	"testing"

	"github.com/skein/skein/client"
	"github.com/skein/skein/internal/testsupport/standin"
)

func TestOldThreadsLoseWhatTheirAgentLoses(t *testing.T) {
	t.Parallel()
	const agent = "[agents.support]\n"
	write := standin.Call{Name: "write_file", Arguments: `{"path": "a.txt", "content": "a"}`}
	for name, c := range map[string]struct{ config, told, outcomes string }{
		"denied":    {agent + "permissions = { 'write_*' = 'deny' }", "may no longer use it", "denied denied denied"},
		"narrowed":  {agent + "actions = ['read_file']", "may no longer use it", "denied not_found not_found"},
		"workspace": {agent + "workspace = 'work/inner'\npermissions = { write_file = 'allow' }", "workspace", "denied ok ok"},
		"removed":   {"", "no longer exists", "denied denied denied"},
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t, agent)
			s.Write("work/inner/README.md", "")
			ended, waiting := s.submit(client.Goal{ID: "ended", Agent: "support"}), s.submit(client.Goal{ID: "waiting", Agent: "support"})
			ended.finish()
			waiting.asked().call(write)
			approval := waiting.approval()

			s.configure(c.config)
			s.crash()
			s.ok(s.c.Approve(s.ctx, approval.ID, "the test"))
			contains(t, waiting.finish().text("tool"), c.told)
			s.ok(s.c.Send(s.ctx, ended.id, "Write it."))
			ended.asked().call(write)
			ended.finish()
			s.ok(s.c.Fork(s.ctx, client.Fork{ID: ended.id, At: 1, NewID: "fork", Live: true}))
			fork := &thread{s: s, id: "fork", turns: ended.turns}
			fork.asked().call(write)
			fork.finish()
			equal(t, "outcomes", waiting.outcomes()+" "+ended.outcomes()+" "+fork.outcomes(), c.outcomes)
			if _, err := os.Stat(s.Path("work/a.txt")); err == nil {
				t.Error("the file was written in the old workspace")
			}
			s.replays()
		})
	}
}

func TestAPermissionCountsOnlyWhileTheRunAndItsAgentBothHaveIt(t *testing.T) {
	s := start(t, "[agents.was]\npermissions = { lab__guarded = 'allow' }\n[agents.is]")
	was, is := s.submit(client.Goal{ID: "was", Agent: "was"}), s.submit(client.Goal{ID: "is", Agent: "is"})
	turns := []*turn{was.asked(), is.asked()}
	s.reload("[agents.was]\n[agents.is]\npermissions = { lab__guarded = 'allow' }")
	for i, th := range []*thread{was, is} {
		turns[i].call(tool("guarded", "pay"))
		th.approval()
	}
	s.lab.saw("")
}

func TestAForksWritesAskUnlessItIsLive(t *testing.T) {
	s := start(t, "")
	s.run("a")
	s.ok(s.c.Fork(s.ctx, client.Fork{ID: "a", At: 1, NewID: "careful"}))
	equal(t, "the action", (&thread{s: s, id: "careful"}).approval().Action, "lab__write")
	s.lab.saw("a")
	equal(t, "the answer", s.Skein("fork", "a", "--at", "1", "--live"), "Done.\n")
	s.lab.saw("a a")
	equal(t, "keys", len(s.lab.keys()), 2)
}
