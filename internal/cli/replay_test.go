package cli

import (
	"testing"

	"github.com/skein/skein/internal/testsupport/standin"
)

func TestStepWalksBothWaysBesideTheSource(t *testing.T) {
	p := newProject(t, standin.Reply{Text: "Hello."})
	p.piped("run", "--id", "a", "Greet me")

	term := p.terminal("replay", "a", "--step")
	term.expect("event 1 of")
	term.press("]")
	term.expect("model_requested")
	term.expect("LLMComplete")
	term.expect("Greet me")
	term.press("\x1b[D")
	term.expect("actions_listed")
	term.expect("GetActions")
	term.press("Gr")
	term.expect("answer     Hello.")
	term.press("q")
	term.expect(leaveFullScreen)
	term.expect("replays as recorded")
	if err := term.cmd.Wait(); err != nil {
		t.Error(err)
	}
}
