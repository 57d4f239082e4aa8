package cli

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/skein/skein/client"
	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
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

// story turns a thread's events into lines for people. Each line starts with
// its event's seq, which is what fork and events take.
type story struct {
	screen *screen
	depth  depth
	clock
	// turns is counted only if the story began at the first event.
	turns, calls int
	fromStart    bool
	aside        bool
	// end is the seq of an ending that the caller prints in full, if there is one.
	end int
	// held is a reply with no calls. It is left out if it turns out to be the answer, which is printed anyway.
	held string
}

const margin = "       "

func (s *story) tell(event client.Event) {
	s.Tick(event)
	say := func(spans ...span) {
		s.release()
		s.screen.line(append([]span{dim.of(fmt.Sprintf("%5d  ", event.Seq))}, spans...)...)
	}
	switch body := event.Body.(type) {
	case *events.ThreadCreated:
		s.fromStart = true
		say(plain.of("thread "), bold.of(event.Thread), dim.of(suffix(" · agent ", oneLine(body.Settings.Agent, 40))))
		if s.depth != glance {
			s.quote(plain, body.Goal.Text)
		}
	case *events.ThreadForked:
		say(cyan.of(fmt.Sprintf("forked from %s at event %d", body.From, body.At)))
	case *events.ThreadDeleted:
		say(plain.of("deleted"))
	case *events.RunStarted:
		s.runStarted(say, body)
	case *events.RunEnded:
		s.runEnded(say, body, body.Next == "" && (s.depth == glance || event.Seq == s.end))
	case *events.StatusChanged:
		say(statusSpan(body.Status), red.of(suffix(": ", string(body.Reason))))
	case *events.SignalReceived:
		say(cyan.of("signal " + string(body.Signal)))
		s.quote(plain, body.Text)
	case *events.ModelRequested:
		s.aside = body.Aside
	case *events.ModelReplied:
		s.modelReplied(say, event.Time, body)
	case *events.ActionsRequested:
		for _, call := range body.Calls {
			s.calls++
			name := oneLine(call.Name, 64)
			say(cyan.of("→ "+name+" "), plain.of(s.inline(call.Arguments, len(name)+3)))
		}
	case *events.ApprovalRequested:
		say(yellow.of("? "+body.Action+" needs approval"), dim.of(" · "+protocol.ApprovalID(event.Thread, event.Seq)))
	case *events.ApprovalDecided:
		say(decided(body))
	case *events.ActionStarted:
		if body.Child != "" {
			say(plain.of("spawned thread "), bold.of(body.Child))
		}
	case *events.ChildWaiting:
		say(yellow.of("? a child waits for " + count(len(body.Approvals), "approval")))
	case *events.ActionFinished:
		s.actionFinished(say, event.Time, body)
	case *events.CodeStarted:
		say(cyan.of("→ code step"))
		s.quote(plain, body.Code)
	case *events.CodeFinished:
		if body.Error != "" {
			say(red.of("✗ code step"))
		} else {
			say(green.of("← code step"))
		}
		s.quote(dim, body.Stdout+cmp.Or(body.Error, body.Return))
	case *events.DocsRetrieved:
		for _, doc := range body.Docs {
			say(dim.of("recalled " + s.inline(doc.Type+": "+doc.Title, 9)))
		}
	case *events.NoteEmitted:
		say(dim.of("note " + s.inline(dotted(body.Name, body.Text), 5)))
	}
}

func (s *story) runStarted(say func(...span), run *events.RunStarted) {
	version := "version " + strconv.Itoa(run.Version)
	switch {
	case run.Cause == events.CauseRescue:
		say(yellow.of("rescued: " + version + " carries on"))
	case run.Cause != events.CauseGoal:
		say(plain.of("new run on "+version), dim.of(" · "+string(run.Cause)))
	case s.depth != glance || run.Version != 0:
		say(dim.of("run on " + version))
	}
}

// runEnded leaves out the answer or the cause if that is reported after the story.
func (s *story) runEnded(say func(...span), run *events.RunEnded, reported bool) {
	if run.Status == host.StatusCompleted && (s.depth == glance || strings.TrimSpace(s.held) == strings.TrimSpace(run.Answer)) {
		s.held = ""
	}
	if run.Next == events.CauseRescue {
		say(red.of(fmt.Sprintf("version %d faulted", run.Version)))
	} else {
		say(statusSpan(run.Status), red.of(suffix(": ", string(run.Reason))))
	}
	if !reported {
		s.quote(plain, cmp.Or(run.Detail, run.Answer))
	}
}

func (s *story) modelReplied(say func(...span), at time.Time, reply *events.ModelReplied) {
	name := "model"
	if s.aside {
		name = "aside"
	} else if s.turns++; s.fromStart {
		name = "turn " + strconv.Itoa(s.turns)
	}
	took := ""
	if !s.Asked.IsZero() {
		took = elapsed(at.Sub(s.Asked))
	}
	facts := dim.of(suffix(" · ", dotted(took, spending(reply.Usage))))
	switch {
	case reply.Error != "":
		say(red.of(name+": "+string(reply.Error)), facts)
		s.quote(plain, reply.Detail)
		return
	case reply.Finish == host.FinishLength || reply.Finish == host.FinishRefusal:
		say(bold.of(name), yellow.of(" ended by "+string(reply.Finish)), facts)
	default:
		say(bold.of(name), facts)
	}
	if s.held = reply.Text; len(reply.Calls) > 0 {
		s.release()
	}
}

func (s *story) actionFinished(say func(...span), at time.Time, result *events.ActionFinished) {
	var took string
	if start, started := s.Started(result.Index); started {
		took = " · " + elapsed(at.Sub(start))
	}
	if name := oneLine(result.Action, 64); result.Error != "" {
		say(red.of("✗ "+name+": "+string(result.Error)), dim.of(took))
	} else {
		say(green.of("← "+name), dim.of(took))
	}
	s.quote(dim, result.Output)
}

// release prints the reply that was held back.
func (s *story) release() {
	s.quote(plain, s.held)
	s.held = ""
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

func decided(decision *events.ApprovalDecided) span {
	rest := suffix(" by ", oneLine(decision.By, 60)) + suffix(": ", oneLine(decision.Reason, 200))
	if decision.Approved {
		return green.of("approved" + rest)
	}
	return red.of("denied" + rest)
}

func statusSpan(status host.Status) span {
	styles := map[host.Status]style{
		host.StatusCompleted: green, host.StatusFailed: red, host.StatusRunning: cyan, host.StatusWaiting: yellow, host.StatusSuspended: yellow,
	}
	return styles[status].of(string(status))
}

// suffix is the separator and the text, or nothing if there is no text.
func suffix(separator, text string) string {
	if text == "" {
		return ""
	}
	return separator + text
}
