package cli

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/skein/skein/internal/testsupport/standin"
)

// say types at the next prompt. The editor draws the prompt, and then moves the cursor behind it.
func (term *terminal) say(keys string) {
	term.t.Helper()
	term.expect("> \x1b[3G")
	term.press(keys)
}

// answer types at the next approval.
func (term *terminal) answer(keys string) {
	term.t.Helper()
	term.expect("Allow write_file? \x1b[")
	term.press(keys)
}

// leaves waits for a chat's end, and checks that it gave the terminal back.
func (term *terminal) leaves(status int) {
	term.t.Helper()
	<-term.closed
	if _ = term.cmd.Wait(); term.cmd.ProcessState.ExitCode() != status || !strings.Contains(term.raw(), "\x1b[?2004l") {
		term.t.Fatalf("%v, want status %d:\n%q", term.cmd.ProcessState, status, term.raw())
	}
}

func TestChatSendsWhatWasTypedOrPasted(t *testing.T) {
	p := newProjectOf(t, func(r standin.Request) standin.Reply {
		return standin.Reply{Text: fmt.Sprintf("Got %+q.", r.Last().Text)}
	})
	term := p.terminal("chat", "--id", "a")
	for _, step := range [][2]string{
		{"dropped\x03helo\x1b[Dl\x1b[15~\x1bOF 世\r", `"hello \u4e16"`},
		{"\x1b[A!\r", `"hello \u4e16!"`},
		{"see \x1b[200~one\r\n\ttwo\r/exit\x1b[201~\x1b\rend\r", `"see one\n\ttwo\n/exit\nend"`},
		{"unmarked\rpaste\r", `"unmarked\npaste"`},
		{"\x1b[200~" + strings.Repeat("x", 3<<20) + "\x1b[201~/etc/hosts\r", `"/etc/hosts"`},
	} {
		term.say(step[0])
		term.expect("Got " + step[1] + ".\r\n")
	}
	term.say("\x04")
	term.expect("skein chat a")
	term.leaves(0)

	term = p.terminal("chat", "--continue")
	term.expect("> unmarked")
	term.expect(`Got "/etc/hosts".`)
	p.piped("send", "a", "from elsewhere")
	term.expect("> from elsewhere")
	term.expect(`Got "from elsewhere".`)
	if err := term.cmd.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	term.leaves(143)
}

func TestChatStreamsAndCtrlCStopsOnlyTheTurn(t *testing.T) {
	hold := make(chan struct{})
	piece := func(text string) string { return fmt.Sprintf(`{"choices":[{"index":0,"delta":{"content":%q}}]}`, text) }
	p := newProject(t,
		standin.Reply{Chunks: standin.Data(piece("First line\nSecond"), piece(" line"), `{"choices":[{"index":0,"delta":{},"finish_reason":"stop"}]}`, "[DONE]"), Hold: hold, HoldAfter: 1},
		standin.Reply{Text: "Thinking it over", Hold: make(chan struct{}), HoldAfter: 2},
		call("sleep", `{"duration":"3h"}`), call("ask_user", `{"question":"Which one?"}`), standin.Reply{Text: "Done."},
	)
	p.write("skein.toml", "listen = '127.0.0.1:0'\nconsole = ''\n"+p.read("skein.toml"))
	node := p.terminal("node")
	node.expect("ready")
	term := p.terminal("chat")
	term.say("hello\r")
	term.expect("First line\r\n")
	term.expect("Second")
	close(hold)
	term.expect("Second line")
	term.say("more\r")
	term.expect("Thinking")
	term.press("\x03")
	term.expect("Stopped.")
	term.say("/retry\r")
	term.expect("The agent waits until")
	term.say("\x03")
	term.expect("Stopped.")
	term.say("ask me\r")
	term.expect("│ Which one?")
	term.say("the red one\r")
	term.expect("Done.")
	term.say("/exit\r")
	term.leaves(0)
	if n := strings.Count(term.raw(), "First line"); n != 1 {
		t.Errorf("a complete line was drawn %d times", n)
	}
	node.press("\x03")
	node.exits(0)
}

func TestChatAsksAboutCallsInPlace(t *testing.T) {
	const hostile = `\u001b]0;owned\u0007\u009b1m\u202e`
	write := func(path string) standin.Reply {
		return call("write_file", `{"path":"`+path+`","content":"`+hostile+`theirs"}`)
	}
	first, hold := write("a.txt"), make(chan struct{})
	first.Text, first.Hold, first.HoldAfter = "Writing \x1b]0;owned\a it\n", hold, 2
	p := newProject(t, first, write("stopped.txt"), write("b.txt"), write("c.txt"), write("d.txt"), standin.Reply{Text: "Done."})
	p.write("a.txt", "old\n")
	term := p.terminal("chat")
	term.say("write\r")
	term.expect("Writing")
	term.press("y\r")
	close(hold)
	term.expect("│ -old")
	term.answer("n wrong file\r")
	term.answer("\x03")
	term.expect("Stopped.")
	term.answer("e\r") // the "y" that was typed ahead has become a message
	term.answer("\x02\x02 and mine\r")
	term.answer("a\r")
	term.expect("Done.")
	term.say("\x04")
	term.leaves(0)
	if p.read("a.txt")+p.read("stopped.txt") != "old\n" || !strings.HasSuffix(p.read("b.txt"), "theirs and mine") || !strings.HasSuffix(p.read("d.txt"), "theirs") {
		t.Errorf("the files hold %q, %q, %q and %q", p.read("a.txt"), p.read("stopped.txt"), p.read("b.txt"), p.read("d.txt"))
	}
	if raw := term.raw(); strings.Contains(raw, "\x1b]") || strings.ContainsAny(raw, "\a\u009b\u202e") {
		t.Errorf("text reached the terminal as codes: %q", raw)
	}
}
