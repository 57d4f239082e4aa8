package cli

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/skein/skein/internal/testsupport/standin"
)

// project is a folder whose model is a stand-in.
type project struct {
	t         *testing.T
	dir, data string
}

func newProject(t *testing.T, replies ...standin.Reply) *project {
	return newProjectOf(t, standin.InOrder(replies...))
}

func newProjectOf(t *testing.T, model standin.Handler) *project {
	t.Parallel()
	p := &project{t: t, dir: t.TempDir(), data: t.TempDir()}
	url := standin.Start(t, model).BaseURL(standin.OpenAI)
	p.write("skein.toml", fmt.Sprintf("[model]\nprovider = 'openai'\nname = 'stand-in'\nbase_url = %q\n", url))
	return p
}

func (p *project) write(name, text string) {
	if err := os.WriteFile(filepath.Join(p.dir, name), []byte(text), 0o666); err != nil {
		p.t.Fatal(err)
	}
}

func (p *project) read(name string) string {
	data, _ := os.ReadFile(filepath.Join(p.dir, name))
	return string(data)
}

func (p *project) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(p.t.Context(), "skein", args...)
	cmd.Dir, cmd.Env = p.dir, []string{"PATH=" + os.Getenv("PATH"), "SKEIN_DATA=" + p.data, "TERM=xterm", "GORACE=atexit_sleep_ms=0"}
	return cmd
}

func (p *project) piped(args ...string) string {
	p.t.Helper()
	out, err := p.command(args...).Output()
	if err != nil {
		p.t.Fatalf("skein %v: %v", args, err)
	}
	return string(out)
}

// terminal is a command on a pseudo-terminal.
type terminal struct {
	t      *testing.T
	cmd    *exec.Cmd
	keys   io.Writer
	closed chan struct{}

	mu     sync.Mutex
	output string
	// seen is how much of the output expect has passed.
	seen int
}

func (p *project) terminal(args ...string) *terminal {
	p.t.Helper()
	term := &terminal{t: p.t, cmd: p.command(args...), closed: make(chan struct{})}
	master, err := pty.StartWithSize(term.cmd, &pty.Winsize{Cols: 80, Rows: 24})
	if err != nil {
		p.t.Fatal(err)
	}
	term.keys = master
	go func() {
		_, _ = io.Copy(term, master) // ends in an error when the command has gone
		master.Close()
		close(term.closed)
	}()
	return term
}

func (term *terminal) Write(p []byte) (int, error) {
	term.mu.Lock()
	defer term.mu.Unlock()
	term.output += string(p)
	return len(p), nil
}

func (term *terminal) raw() string {
	term.mu.Lock()
	defer term.mu.Unlock()
	return term.output
}

var colours = regexp.MustCompile(`\x1b\[\d+m`)

// expect waits for text to be written, after what the last call found.
func (term *terminal) expect(text string) {
	term.t.Helper()
	for start := time.Now(); ; time.Sleep(5 * time.Millisecond) {
		output := colours.ReplaceAllString(term.raw(), "")
		if i := strings.Index(output[term.seen:], text); i >= 0 {
			term.seen += i + len(text)
			return
		}
		if time.Since(start) > patience {
			term.t.Fatalf("no %q in %q", text, output)
		}
	}
}

func (term *terminal) press(keys string) {
	if _, err := io.WriteString(term.keys, keys); err != nil {
		term.t.Fatal(err)
	}
}

// exits waits for that status, and returns what is left on the screen.
func (term *terminal) exits(status int) string {
	term.t.Helper()
	<-term.closed
	if _ = term.cmd.Wait(); term.cmd.ProcessState.ExitCode() != status {
		term.t.Fatalf("%v, want status %d:\n%s", term.cmd.ProcessState, status, term.raw())
	}
	erase := regexp.MustCompile(`^\r\x1b\[(\d+)A\x1b\[J`)
	var lines []string
	for line := range strings.Lines(colours.ReplaceAllString(term.raw(), "")) {
		if match := erase.FindStringSubmatch(strings.TrimLeft(line, "^C")); match != nil {
			var n int
			_, _ = fmt.Sscan(match[1], &n) // the pattern matched digits
			lines, line = lines[:len(lines)-n], line[strings.Index(line, "[J")+2:]
		}
		lines = append(lines, line)
	}
	screen := strings.ReplaceAll(strings.Join(lines, ""), "\r\n", "\n")
	if strings.ContainsAny(screen, "\x1b\a\r\u009b\u202e") {
		term.t.Errorf("text reached the terminal as codes: %q", screen)
	}
	return screen
}

func call(name, arguments string) standin.Reply {
	return standin.Reply{Calls: []standin.Call{{Name: name, Arguments: arguments}}}
}

func TestTextStreamsAndIsReset(t *testing.T) {
	broken, whole := make(chan struct{}), make(chan struct{})
	p := newProject(t,
		standin.Reply{Chunks: standin.Data(`{"choices":[{"index":0,"delta":{"content":"False start"}}]}`, `{"error":{"message":"overloaded"}}`), Hold: broken, HoldAfter: 1},
		standin.Reply{Text: "Second attempt is the answer.", Hold: whole, HoldAfter: 3},
	)
	term := p.terminal("run", "hello")
	term.expect("│ False start")
	close(broken)
	term.expect("│ Second")
	close(whole)
	if screen := term.exits(0); strings.Contains(screen, "False") || strings.Count(screen, "Second") != 1 || !strings.HasSuffix(screen, "\nSecond attempt is the answer.\n") {
		t.Errorf("want the answer once, at the end:\n%s", screen)
	}
}

func TestApprovalsAreAskedInPlace(t *testing.T) {
	p := newProject(t,
		call("write_file", `{"path":"a.txt","content":"new\n"}`), call("write_file", `{"path":"b.txt","content":"b"}`),
		call("write_file", `{"path":"c.txt","content":"c"}`), call("write_file", `{"path":"d.txt","content":"d"}`),
	)
	p.write("a.txt", "old\n")
	term := p.terminal("run", "--id", "a", "write")
	term.expect("│ -old")
	term.expect("│ +new")
	for _, keys := range []string{"\n", "yes but not there\n", "y\n", "no, wrong file\n"} {
		term.expect("Allow write_file?")
		term.press(keys)
	}
	term.expect("wrong file")
	term.expect("Allow write_file?")
	p.piped("approve", "--by", "a colleague", regexp.MustCompile(`a\.\d+`).FindString(p.piped("approvals")))
	term.expect("approved by a colleague")
	term.expect("Allow write_file?")
	term.press("later\n")
	if screen := term.exits(3); !strings.Contains(screen, "skein approve a.") {
		t.Errorf("no word on what to type:\n%s", screen)
	}
	if got := p.read("a.txt") + p.read("b.txt") + p.read("c.txt") + p.read("d.txt"); got != "new\nc" {
		t.Errorf("the files hold %q", got)
	}
}

func TestEditAndAlwaysAtThePrompt(t *testing.T) {
	write := func(path string) standin.Reply { return call("write_file", `{"path":"`+path+`","content":"theirs "}`) }
	p := newProject(t, write("a.txt"), write("b.txt"), write("c.txt"), standin.Reply{Text: "Done."})
	term := p.terminal("run", "write")
	term.expect(`"Always" also approves write_file on any file`)
	for _, step := range [][2]string{
		{"e", "on one line"}, {"e {", "one JSON object"}, {`e {"path":"a.txt"}`, "do not fit"},
		{`e {"path":"a.txt","content":"mine "}`, "with other arguments"}, {"a", "for the rest of the thread"},
	} {
		term.expect("Allow write_file?")
		term.press(step[0] + "\n")
		term.expect(step[1])
	}
	term.exits(0)
	if got := p.read("a.txt") + p.read("b.txt") + p.read("c.txt"); got != "mine theirs theirs " {
		t.Errorf("the files hold %q", got)
	}
}

func TestANodeShowsTheAdminsLinkToAPerson(t *testing.T) {
	p := newProject(t, standin.Reply{})
	p.write("skein.toml", "listen = '127.0.0.1:0'\nconsole = '127.0.0.1:0'")
	term := p.terminal("node")
	term.expect("/?token=")
	term.press("\x03")
	term.exits(0)
}

func TestInterruptLeavesTheThreadResumable(t *testing.T) {
	p := newProject(t, standin.Reply{Text: "Thinking it over", Hold: make(chan struct{}), HoldAfter: 2}, standin.Reply{Text: "Done."})
	term := p.terminal("run", "--id", "a", "hello")
	term.expect("Thinking")
	term.press("\x03")
	term.expect("skein resume a")
	term.exits(130)

	if screen := p.terminal("watch", "a").exits(3); !strings.Contains(screen, "Nothing is running thread a") {
		t.Errorf("watch shows:\n%s", screen)
	}
	if answer := p.piped("resume", "a"); answer != "Done.\n" {
		t.Errorf("resume printed %q", answer)
	}
}

func TestSecondInterruptCutsActionsOff(t *testing.T) {
	p := newProject(t, call("shell", `{"command":"sleep 600"}`), standin.Reply{Text: "Done."})
	term := p.terminal("run", "--id", "a", "hello")
	term.expect("Allow shell?")
	term.press("y\n")
	term.expect("running shell")
	term.press("\x03")
	term.expect("Ctrl-C again")
	term.press("\x03")
	term.exits(130)

	p.piped("resume", "a")
	if story := p.piped("show", "a"); !strings.Contains(story, "shell: outcome_unknown") {
		t.Errorf("show prints:\n%s", story)
	}
}

func TestNoCommandPassesOnEscapeCodes(t *testing.T) {
	const hostile = "x\x1b]0;owned\a\x1b[2J\u009b1m\u202ey\rz"
	const encoded = `x\u001b]0;owned\u0007\u001b[2J\u009b1m` + "\u202e" + `y\rz`
	p := newProject(t,
		standin.Reply{Text: hostile, Calls: []standin.Call{{Name: "read_file", Arguments: `{"path":"hostile.txt"}`}}},
		call("write_file", `{"path":"out.txt","content":"`+encoded+`"}`), standin.Reply{Text: hostile},
	)
	p.write("hostile.txt", hostile)
	term := p.terminal("run", "--id", "a", "--label", "k="+hostile, hostile)
	term.expect("Allow write_file?")
	term.press("l\n")
	term.exits(3)
	p.terminal("approvals").exits(0)
	p.terminal("deny", "--by", hostile, "--reason", hostile, regexp.MustCompile(`a\.\d+`).FindString(p.piped("approvals"))).exits(0)
	p.piped("memory", "add", "--type", "note", "--title", hostile, "word "+hostile)

	for _, args := range []string{"show a", "show a --full", "show a --json", "events a", "watch a", "resume a", "threads", "stats --by label:k", "memory search word"} {
		if screen := p.terminal(strings.Fields(args)...).exits(0); !strings.Contains(screen, "]0;") {
			t.Errorf("skein %s does not show the text:\n%s", args, screen)
		}
	}
	p.terminal(hostile).exits(2)
	if answer := p.piped("resume", "a"); answer != hostile+"\n" {
		t.Errorf("a pipe got %q, not the exact answer", answer)
	}
}

func TestAChildsApprovalCarriesItsParentOn(t *testing.T) {
	p := newProjectOf(t, func(r standin.Request) standin.Reply {
		switch {
		case r.Turn() > 0:
			return standin.Reply{Text: "Done."}
		case strings.Contains(r.Last().Text, "delegate"):
			return call("spawn_thread", `{"goal":"write"}`)
		}
		return call("write_file", `{"path":"a.txt","content":"a"}`)
	})
	p.write("skein.toml", p.read("skein.toml")+"[actions.spawn_thread]\npermission = 'allow'\n")
	term := p.terminal("run", "delegate")
	term.expect("Allow write_file?")
	term.press("y\n")
	if screen := term.exits(0); strings.Count(screen, "Allow") != 1 || p.read("a.txt") != "a" {
		t.Errorf("want one question and the file:\n%s", screen)
	}

	term = p.terminal("run", "delegate")
	term.expect("Allow write_file?")
	term.press("\x04")
	approval := regexp.MustCompile(`skein approve (\S+)`).FindStringSubmatch(term.exits(3))[1]
	if answer, open := p.piped("approve", approval), p.piped("threads", "--ids", "--status", "waiting"); answer != "Done.\n" || open != "" {
		t.Errorf("approve printed %q, and these still wait: %q", answer, open)
	}
}

func TestCommandsNameASuspendedHolder(t *testing.T) {
	hold := make(chan struct{})
	p := newProject(t, standin.Reply{Text: "Thinking it over", Hold: hold, HoldAfter: 2})
	holder := p.terminal("run", "--id", "a", "hello")
	holder.expect("Thinking")
	connected := p.terminal("watch", "a")
	connected.expect("hello")
	if err := holder.cmd.Process.Signal(syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	late, node := p.terminal("threads"), p.terminal("node")
	for _, term := range []*terminal{connected, late, node} {
		term.expect(fmt.Sprint("kill -CONT ", holder.cmd.Process.Pid))
	}
	node.press("\x03")
	node.exits(0)
	if err := holder.cmd.Process.Signal(syscall.SIGCONT); err != nil {
		t.Fatal(err)
	}
	late.exits(0)
	close(hold)
	holder.exits(0)
	connected.exits(0)
}
