package cli

import (
	"bufio"
	"context"
	"fmt"
	"math"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/term"

	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/replay"
)

const (
	enterFullScreen = "\x1b[?1049h\x1b[?25l"
	leaveFullScreen = "\x1b[?25h\x1b[?1049l"
	walkHelp        = "q quit  ←→ event  [] model call  ↑↓ scroll  r state  gG ends"
)

// walker shows one event of a replayed thread at a time.
type walker struct {
	*replaying
	screen *screen
	thread *replay.Thread
	report replay.Report

	seq, scroll int
	showRequest bool
}

// walk starts at an event that the thread has, or by default where the replay diverged.
func (r *replaying) walk(ctx context.Context, a *app, thread *replay.Thread, report replay.Report, from *int) error {
	w := &walker{replaying: r, screen: a.out, thread: thread, report: report, seq: 1}
	if from != nil {
		w.move(*from)
	} else if i := slices.IndexFunc(report.Runs, func(run replay.Result) bool { return run.Seq > 0 }); i >= 0 {
		w.move(report.Runs[i].Seq)
	}
	if err := w.loop(ctx); err != nil {
		return err
	}
	if printVerdict(a.out, report); !report.Same {
		return statusFailed
	}
	return nil
}

func (w *walker) loop(ctx context.Context) error {
	stdin := int(os.Stdin.Fd())
	cooked, err := term.MakeRaw(stdin)
	if err != nil {
		return err
	}
	defer term.Restore(stdin, cooked) //nolint:errcheck // it fails only if the terminal has gone
	w.screen.write(enterFullScreen, 0)
	defer w.screen.write(leaveFullScreen, 0)

	resized := make(chan os.Signal, 1)
	signal.Notify(resized, syscall.SIGWINCH)
	defer signal.Stop(resized)
	keys := bufio.NewReader(os.Stdin)
	listen := func() <-chan outcome[string] { return inBackground(func() (string, error) { return readKey(keys) }) }
	for pressed := listen(); ; {
		w.draw(ctx)
		select {
		case key := <-pressed:
			if key.err != nil || !w.press(key.value) {
				return key.err
			}
			pressed = listen()
		case <-resized:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// readKey returns a character, or the name of an arrow.
func readKey(keys *bufio.Reader) (string, error) {
	key, err := keys.ReadByte()
	if key != '\x1b' || keys.Buffered() < 2 {
		return string(rune(key)), err
	}
	sequence, _ := keys.Peek(2) // they are buffered
	name := map[byte]string{'A': "up", 'B': "down", 'C': "right", 'D': "left"}[sequence[1]]
	_, err = keys.Discard(2)
	return name, err
}

// press reports false for a key that quits.
func (w *walker) press(key string) bool {
	switch key {
	case "q", "\x1b", "\x03", "\x04":
		return false
	case "right", "n", "l", " ", "\r":
		w.move(w.seq + 1)
	case "left", "p", "h", "b":
		w.move(w.seq - 1)
	case "]":
		w.moveToRequest(1)
	case "[":
		w.moveToRequest(-1)
	case "g":
		w.move(1)
	case "G":
		w.move(len(w.thread.Log))
	case "down", "j":
		w.scroll++
	case "up", "k":
		w.scroll--
	case "r":
		w.showRequest, w.scroll = !w.showRequest, 0
	}
	return true
}

// move scrolls to the end of a request, where its new messages are.
func (w *walker) move(seq int) {
	w.seq, w.scroll = max(1, min(seq, len(w.thread.Log))), 0
	parts := slices.ContainsFunc(w.report.Runs, func(run replay.Result) bool { return run.Seq == w.seq })
	if w.isRequest(w.seq) && !parts && !w.showRequest {
		w.scroll = math.MaxInt32
	}
}

func (w *walker) isRequest(seq int) bool {
	_, is := w.thread.Log[seq-1].Body.(*events.ModelRequested)
	return is
}

func (w *walker) moveToRequest(direction int) {
	for seq := w.seq + direction; seq >= 1 && seq <= len(w.thread.Log); seq += direction {
		if w.isRequest(seq) {
			w.move(seq)
			return
		}
	}
}

func (w *walker) draw(ctx context.Context) {
	columns, height := w.screen.size()
	event := w.thread.Log[w.seq-1]
	top := []span{bold.of(fmt.Sprintf("%s · event %d of %d · %s", w.thread.ID, w.seq, len(w.thread.Log), event.Body.Type()))}
	var result replay.Result
	if run := w.thread.RunAt(w.seq); run != nil {
		result = w.report.Runs[slices.Index(w.thread.Runs, run)]
		if position := w.position(result); position != "" {
			top = append(append(top, cyan.of(position)), w.sourceAround(ctx, run, position, min(3, height/8))...)
		}
	}
	top = append(top, dim.of(strings.Repeat("─", columns)))

	var body []span
	for _, part := range w.body(result) {
		for row := range rows(part.text, columns) {
			body = append(body, part.style.of(row))
		}
	}
	room := max(height-len(top)-1, 1)
	w.scroll = max(0, min(w.scroll, len(body)-room))
	help := walkHelp
	if len(body) > room {
		help = fmt.Sprintf("%d/%d  %s", w.scroll+room, len(body), help)
	}
	page := make([]span, room)
	copy(page, body[w.scroll:])

	var lines []string
	for _, line := range slices.Concat(top, page, []span{dim.of(help)}) {
		lines = append(lines, "\x1b[K"+w.screen.render(line.style.of(clip(printable(line.text), columns))))
	}
	w.screen.write("\x1b[H"+strings.Join(lines[:min(len(lines), height)], "\r\n"), 0)
}

// position returns the source line of the host call that the event belongs to, as far as the replay got.
func (w *walker) position(result replay.Result) string {
	if result.Seq > 0 && w.seq > result.Seq {
		return ""
	}
	for seq := w.seq; seq > result.Run; seq-- {
		if position, isCall := result.Positions[seq]; isCall {
			return position
		}
		if _, ended := w.thread.Log[seq-1].Body.(*events.RunEnded); ended || seq == result.Seq {
			break
		}
	}
	return ""
}

func (w *walker) body(result replay.Result) []span {
	at, _ := w.thread.At(w.seq) // move keeps to the thread's events
	if w.showRequest {
		return []span{plain.of(momentText(at))}
	}
	var parts []span
	for _, printed := range result.Printed {
		if printed.Before == w.seq {
			parts = append(parts, dim.of("printed just before:"), cyan.of(printed.Text))
		}
	}
	if result.Seq == w.seq {
		parts = append(parts, divergenceSummary(result))
		for line := range strings.Lines(result.Diff) {
			parts = append(parts, map[byte]style{'+': green, '-': red}[line[0]].of(line))
		}
		return parts
	}
	if w.isRequest(w.seq) {
		return append(parts, plain.of(at.Request.String()))
	}
	return append(parts, plain.of(replay.Describe(w.thread.Log[w.seq-1].Body)))
}
