// Package lineedit reads lines from a person at a terminal. The editing is go-readline-ny's. This package adds
// reads that can be cancelled, pastes and line breaks, and keeps what is typed between reads.
package lineedit

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"unicode"
	"unicode/utf8"

	"github.com/nyaosorg/go-readline-ny"
	"github.com/nyaosorg/go-readline-ny/keys"
	"github.com/nyaosorg/go-readline-ny/moji"
	"github.com/nyaosorg/go-readline-ny/simplehistory"
	"golang.org/x/term"
)

// The library edits a single row, so while a text is edited these noncharacters stand for its line breaks and tabs.
const newline, tab = "\ufdd0", "\ufdd1"

var (
	fromStandIns = strings.NewReplacer(newline, "\n", tab, "\t")
	showStandIns = strings.NewReplacer(newline, "↵", tab, "⇥")
)

// The ways in which a Read can end early, besides io.EOF and the end of its context.
var (
	ErrInterrupted = errors.New("interrupted by Ctrl-C")
	ErrTooLong     = errors.New("the pasted text is too long")

	errResized = errors.New("the terminal was resized")
)

// Editor keeps a terminal in raw mode from Open to Close. Only one of its methods may run at a time.
type Editor struct {
	in, out *os.File
	cooked  *term.State
	limit   int
	history simplehistory.Container
	// keys is closed when the input ends.
	keys    chan key
	resized chan os.Signal
	// ahead holds the keys that were typed while no line was being read.
	ahead []key
}

// Open takes over a terminal. A paste may have up to limit bytes.
func Open(in, out *os.File, limit int) (*Editor, error) {
	cooked, err := term.MakeRaw(int(in.Fd()))
	if err != nil {
		return nil, err
	}
	moji.SurrogatePairOk, moji.AmbiguousIsWide = true, false // the defaults are for old Windows consoles
	e := &Editor{in: in, out: out, cooked: cooked, limit: limit, keys: make(chan key), resized: make(chan os.Signal, 1)}
	signal.Notify(e.resized, syscall.SIGWINCH)
	go func() {
		defer close(e.keys)
		for reader := bufio.NewReader(in); ; {
			pressed, err := readKey(reader, limit)
			if err != nil {
				return
			}
			e.keys <- pressed
		}
	}()
	_, _ = out.WriteString("\x1b[?2004h") // asks the terminal to mark pastes; Read notices if it has gone
	return e, nil
}

// Close puts the terminal back as it was. That fails only if it has gone.
func (e *Editor) Close() {
	signal.Stop(e.resized)
	_, _ = e.out.WriteString("\x1b[?2004l")
	_ = term.Restore(int(e.in.Fd()), e.cooked)
}

// AwaitInterrupt reports whether Ctrl-C is pressed before ctx ends. Other keys are kept for the next message.
func (e *Editor) AwaitInterrupt(ctx context.Context) bool {
	for {
		select {
		case pressed, open := <-e.keys:
			if !open {
				return false
			}
			if pressed.code == keys.CtrlC {
				e.ahead = nil
				return true
			}
			e.ahead = append(e.ahead, pressed)
		case <-ctx.Done():
			return false
		}
	}
}

// Prompt describes a line to read.
type Prompt struct {
	// Label comes before the line. It is written as it is.
	Label string
	// Text is what the line holds at first.
	Text string
	// Message says that the line has a history, and takes the keys that were typed ahead.
	// A question must not: those keys were typed before it could be read.
	Message bool
}

// Read returns a text once Enter is pressed, and leaves its row empty. With an error it returns the text so far.
func (e *Editor) Read(ctx context.Context, prompt Prompt) (string, error) {
	line := toStandIns.Replace(prompt.Text)
	cursor := utf8.RuneCountInString(line)
	for {
		input := &input{Editor: e, ctx: ctx, takesAhead: prompt.Message}
		editor := &readline.Editor{
			Tty: input, Default: line, Cursor: cursor,
			Out:            bufio.NewWriterSize(display{e.out}, 64<<10), // a row fits, so no character is split
			PromptWriter:   func(w io.Writer) (int, error) { return io.WriteString(w, prompt.Label) },
			LineFeedWriter: func(readline.Result, io.Writer) (int, error) { return 0, nil },
			AfterCommand: func(b *readline.Buffer) {
				showMarks(b)
				line, cursor = b.String(), b.Cursor
			},
		}
		editor.BindKey(pasteStart, readline.AnonymousCommand(func(_ context.Context, b *readline.Buffer) readline.Result {
			b.InsertAndRepaint(toStandIns.Replace(input.pasted))
			return readline.CONTINUE
		}))
		if prompt.Message {
			editor.History = &e.history
		}
		_, err := editor.ReadLine(ctx)
		if _, failed := e.out.WriteString("\r\x1b[K"); failed != nil {
			return "", failed
		}
		if err == nil && prompt.Message && line != "" {
			e.history.Add(line)
		}
		if !errors.Is(err, errResized) {
			return fromStandIns.Replace(line), err
		}
	}
}

// showMarks has accents and vowel signs drawn on their letters. The library would show their codes.
func showMarks(b *readline.Buffer) {
	changed := false
	for i, cell := range b.Buffer {
		if code, escaped := cell.Moji.(moji.EscCodePoint); escaped && unicode.IsMark(rune(code)) {
			b.Buffer[i].Moji, changed = moji.RawCodePoint(code), true
		}
	}
	if changed {
		b.RepaintAfterPrompt()
	}
}

// display is the terminal as the library writes to it.
type display struct{ out io.Writer }

func (d display) Write(p []byte) (int, error) {
	_, err := showStandIns.WriteString(d.out, string(p))
	return len(p), err
}
