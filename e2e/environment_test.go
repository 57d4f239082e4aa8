package e2e

import (
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/skein/skein/client"
	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/events"
)

func TestEachRunIsToldItsEnvironment(t *testing.T) {
	s := start(t, "[agents.support]\nactions = ['read']")
	s.Write("work/AGENTS.md", "Count in dozens.\n")
	th := s.begin("a")
	th.asked().call(tool("guarded", "a"))
	approval := th.approval()

	// A run keeps what it started with, through an edit and a restart.
	s.Write("work/AGENTS.md", "Count in scores.\n"+strings.Repeat("And so on.\n", 20_000))
	s.crash()
	s.ok(s.c.Approve(s.ctx, approval.ID, "the test"))
	system := th.finish().text("system")
	contains(t, system, "Count in dozens.", s.Path("work"), runtime.GOOS, th.log()[1].Time.Format(time.DateOnly))

	followUp := func() string {
		s.ok(s.c.Send(s.ctx, th.id, "More."))
		return th.finish().text("system")
	}
	system = followUp()
	contains(t, system, "Count in scores.", "read AGENTS.md for the rest")
	equal(t, "a long file is cut", len(system) < 40_000, true)
	contains(t, followUp(), "Count in scores.")
	equal(t, "times that it was logged", len(bodies[events.AgentsMDRead](th.log())), 2)

	system = s.submit(client.Goal{ID: "b", Agent: "support"}).finish().text("system")
	if !strings.Contains(system, "Today is") || strings.Contains(system, "Count in") || strings.Contains(system, s.Path("work")) {
		t.Errorf("an agent with no file action is told %.2000q", system)
	}

	s.Write("work/.env", "PASSWORD=swordfish\n")
	rig.Check(t, os.Remove(s.Path("work/AGENTS.md")))
	rig.Check(t, os.Symlink(".env", s.Path("work/AGENTS.md")))
	if system = followUp(); strings.Contains(system, "swordfish") || strings.Contains(system, "Count in") {
		t.Errorf("with a link to .env, the model is told %.2000q", system)
	}
	s.replays()
}
