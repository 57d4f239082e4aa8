package cli

import (
	"fmt"
	"math"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/skein/skein/protocol"
)

// style is the parameter of a terminal's "select graphic rendition".
type style string

const (
	plain  style = ""
	bold   style = "1"
	dim    style = "2"
	red    style = "31"
	green  style = "32"
	yellow style = "33"
	cyan   style = "36"
)

// span is text of one style.
type span struct {
	style style
	text  string
}

func (s style) of(text string) span { return span{s, text} }

// screen is stdout or stderr. It makes all text printable, so the only escape
// codes that reach a terminal are its own. It is safe for concurrent use.
type screen struct {
	file *os.File
	// terminal says that a person reads it, and smart that its cursor can move.
	terminal, smart, colour bool
	// over is the screen whose live lines must go before this one writes.
	over *screen
	// raw says that the terminal is in raw mode, where a new line does not return the cursor.
	raw atomic.Bool

	mu        sync.Mutex
	liveLines int
	err       error
}

func newScreen(file *os.File, over *screen) *screen {
	s := &screen{file: file, over: over, terminal: isTerminal(file)}
	s.smart = s.terminal && os.Getenv("TERM") != "dumb"
	s.colour = s.smart && os.Getenv("NO_COLOR") == ""
	return s
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// size is boundless if the screen is no terminal.
func (s *screen) size() (columns, height int) {
	if !s.terminal {
		return math.MaxInt32 / 32, math.MaxInt32
	}
	columns, height, err := term.GetSize(int(s.file.Fd()))
	if err != nil || columns == 0 {
		return 80, 24
	}
	return columns, height
}

// write replaces the live lines with text, whose last so many lines are live.
func (s *screen) write(text string, liveLines int) {
	if s.over != nil {
		s.over.live(nil)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.liveLines > 0 {
		text = fmt.Sprintf("\r\x1b[%dA\x1b[J", s.liveLines) + text
	}
	if s.liveLines = liveLines; s.raw.Load() {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	if text != "" && s.err == nil {
		_, s.err = s.file.WriteString(text)
	}
}

// failure returns the first error in writing. A long list stops at one.
func (s *screen) failure() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}

func (s *screen) render(spans ...span) string {
	var b strings.Builder
	for _, part := range spans {
		if text := printable(part.text); s.colour && part.style != plain && text != "" {
			fmt.Fprintf(&b, "\x1b[%sm%s\x1b[0m", part.style, text)
		} else {
			b.WriteString(text)
		}
	}
	return b.String()
}

func (s *screen) line(spans ...span) { s.write(s.render(spans...)+"\n", 0) }

func (s *screen) printf(format string, args ...any) { s.line(plain.of(fmt.Sprintf(format, args...))) }

func (s *screen) note(format string, args ...any) { s.line(dim.of(fmt.Sprintf(format, args...))) }

// prompt leaves the cursor after the text.
func (s *screen) prompt(spans ...span) { s.write(s.render(spans...), 0) }

// Write takes a logger's lines.
func (s *screen) Write(p []byte) (int, error) {
	s.write(printable(string(p)), 0)
	return len(p), nil
}

// live shows lines until the next write. Only a smart screen shows them.
func (s *screen) live(lines []span) {
	if !s.smart {
		return
	}
	columns, _ := s.size()
	var b strings.Builder
	for _, line := range lines {
		// A line that wrapped would be counted wrongly.
		flat := strings.NewReplacer("\n", " ", "\t", " ").Replace(printable(line.text))
		b.WriteString(s.render(line.style.of(clip(flat, columns-1))) + "\n")
	}
	s.write(b.String(), len(lines))
}

// exact prints text that a program may read, ending in a newline. Only a terminal gets it made printable.
func (s *screen) exact(text string) {
	if s.terminal {
		text = printable(text)
	}
	if !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	s.write(text, 0)
}

// diff prints all of a unified diff, or of any other text, after a margin.
func (s *screen) diff(margin, text string) {
	styles := map[byte]style{'+': green, '-': red, '@': cyan}
	columns, _ := s.size()
	for line := range strings.Lines(text) {
		// The rest of a long line is set in, so that it cannot pass for a line of its own.
		start := margin
		for row := range rows(line, columns-utf8.RuneCountInString(margin)-2) {
			s.line(dim.of(start), styles[line[0]].of(row))
			start = margin + "↳ "
		}
	}
}

func printJSON[T any](s *screen, value T) { s.write(printableJSON(protocol.Marshal(value))+"\n", 0) }
