package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/skein/skein/client"
	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/text/narration"
	"github.com/skein/skein/projections"
)

// depth is how many lines of a text a story prints.
type depth int

const (
	glance depth = 3
	digest depth = 8
	whole  depth = 0
)

func digestOrWhole(full bool) depth {
	if full {
		return whole
	}
	return digest
}

// story prints a thread's events as lines for people. Each line starts with
// its event's seq, which is what fork and events take.
type story struct {
	screen *screen
	depth  depth
	narration.Narrator
	// end is the seq of an ending that the caller prints in full, if there is one.
	end int
	// held is a reply with no calls. It is left out if it turns out to be the answer, which is printed anyway.
	held string
}

const margin = "       "

func (s *story) tell(event client.Event) {
	for _, step := range s.Next(event) {
		if s.shorten(event, &step) {
			s.release()
			s.print(event, step)
		}
	}
}

// shorten takes out of a step what is printed elsewhere, and reports whether the step is worth a line.
func (s *story) shorten(event client.Event, step *narration.Step) bool {
	switch body := event.Body.(type) {
	case *events.ThreadCreated:
		if s.depth == glance {
			step.Text = ""
		}
	case *events.RunStarted:
		return s.depth != glance || body.Cause != events.CauseGoal || body.Version != 0
	case *events.RunEnded:
		if body.Status == host.StatusCompleted && (s.depth == glance || strings.TrimSpace(s.held) == strings.TrimSpace(body.Answer)) {
			s.held = ""
		}
		if body.Next == "" && (s.depth == glance || event.Seq == s.end) {
			step.Text = ""
		}
	case *events.StatusChanged:
		step.Text = ""
		if s.depth == glance && s.Replying && body.Status == host.StatusWaiting {
			s.held = "" // the command prints the reply as its output
		}
	case *events.ActionStarted:
		return body.Child != ""
	}
	return true
}

func (s *story) print(event client.Event, step narration.Step) {
	say := func(spans ...span) {
		s.screen.line(append([]span{dim.of(fmt.Sprintf("%5d  ", event.Seq))}, spans...)...)
	}
	title, style := oneLine(step.Title, 200), toneStyle(step.Tone)
	problem, facts := red.of(suffix(": ", step.Problem)), dim.of(suffix(" · ", dotted(oneLine(step.Detail, 200), step.Facts())))
	switch step.Kind {
	case narration.Goal:
		say(plain.of("thread "), bold.of(event.Thread), facts)
		s.quote(plain, step.Text)
	case narration.Turn:
		say(cmp.Or(style, bold).of(title), problem, facts)
		if step.Reasoning != "" {
			s.quote(dim, "reasoning: "+step.Reasoning)
		}
		s.held = step.Text
		if reply, _ := event.Body.(*events.ModelReplied); reply.Error != "" || len(reply.Calls) > 0 {
			s.release()
		}
	case narration.Call:
		if step.Index == narration.CodeStep {
			say(cyan.of("→ " + title))
			s.quote(plain, step.Text)
		} else {
			say(cyan.of("→ "+title+" "), plain.of(s.inline(step.Text, len(title)+3)))
		}
	case narration.Progress:
		if step.Thread != "" {
			say(plain.of("spawned thread "), bold.of(step.Thread))
		} else {
			say(style.of("? "+title), facts)
		}
	case narration.Result:
		mark := "← "
		if step.Tone == narration.Bad {
			mark = "✗ "
		}
		say(style.of(mark+title), problem, facts)
		s.quote(dim, step.Text)
	case narration.Decision:
		say(style.of(title + suffix(": ", oneLine(step.Text, 200))))
	case narration.Note:
		say(dim.of(s.inline(dotted(step.Title, step.Text), 0)))
	default:
		say(style.of(title), problem, facts)
		s.quote(plain, step.Text)
	}
}

// release prints the reply that was held back.
func (s *story) release() {
	s.quote(plain, s.held)
	s.held = ""
}

// activity says what the thread is doing now.
func (s *story) activity() string {
	switch running := s.Running(); {
	case len(running) > 0:
		return "running " + strings.Join(running, ", ")
	case s.Doing == projections.InModel:
		return "asking the model"
	}
	return "working"
}

// breakdown is the thread's time, and its shares.
func (s *story) breakdown() string {
	var shares []string
	for doing := projections.InModel; doing < projections.InLoop; doing++ {
		if spent := s.Spent[doing]; spent > 0 {
			shares = append(shares, doing.String()+" "+elapsed(spent))
		}
	}
	return dotted(elapsed(s.Total()), strings.Join(shares, ", "))
}

// room is how many columns a line has after the margin and so many more.
func (s *story) room(used int) int {
	columns, _ := s.screen.size()
	return max(min(columns, 160)-len(margin)-used, 20)
}

func (s *story) inline(text string, used int) string {
	if s.depth == whole {
		return strings.ReplaceAll(printable(text), "\n", " ")
	}
	return oneLine(text, s.room(used))
}

// quote prints text behind a bar, so that it cannot pass for the story's own lines.
func (s *story) quote(style style, text string) {
	text = strings.Trim(text, "\r\n")
	columns, shown := s.room(2), 0
	if s.depth == whole {
		columns, _ = s.screen.size()
		columns -= len(margin) + 2
	}
	for row, line := range rows(text, columns) {
		if shown++; s.depth != whole && shown > int(s.depth) {
			s.screen.note("%s│ … %s", margin, count(strings.Count(text, "\n")+1-line, "more line"))
			return
		}
		s.screen.line(dim.of(margin+"│ "), style.of(row))
	}
}

func toneStyle(tone narration.Tone) style {
	return map[narration.Tone]style{narration.Good: green, narration.Bad: red, narration.Busy: cyan, narration.Waiting: yellow}[tone]
}

func statusSpan(status host.Status) span {
	return toneStyle(narration.ToneOf(status)).of(string(status))
}

// suffix is the separator and the text, or nothing if there is no text.
func suffix(separator, text string) string {
	if text == "" {
		return ""
	}
	return separator + text
}
