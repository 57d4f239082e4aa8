package cli

import (
	"strings"

	"github.com/skein/skein/client"
	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/text/narration"
)

// conversation prints a thread's events for a chat: messages and replies in full, and the rest as its story would.
type conversation struct {
	*story
	// sent is the message that was typed last. It is on the screen already, so its event prints nothing.
	sent string
	// streamed is the start of the reply to the event streamedSeq, as far as it has been printed.
	streamed    string
	streamedSeq int
	// asked is the latest model_requested event, and reply the text of the latest reply.
	asked int
	aside bool
	reply string
	// afterStep says that the last line is a call's or another step's.
	afterStep bool
	// inCode says that the reply being printed is inside a fenced block.
	inCode bool
}

func (c *conversation) tell(event client.Event) {
	if request, isRequest := event.Body.(*events.ModelRequested); isRequest {
		c.asked, c.aside = event.Seq, request.Aside && !request.Waiting
	}
	for _, step := range c.Next(event) {
		if !c.converse(event, step) && c.shorten(event, &step) {
			c.print(event, step)
			c.afterStep = true
		}
	}
}

// converse prints a step that a chat shows in its own way, and reports whether the step is one.
func (c *conversation) converse(event client.Event, step narration.Step) bool {
	switch body := event.Body.(type) {
	case *events.ModelReplied:
		if body.Error != "" {
			c.streamed = ""
			return true // if the turn fails of it, the chat says why
		}
		if !c.aside {
			c.finishReply(body.Text)
		}
		if step.Tone == narration.Waiting { // it was cut off or refused
			c.screen.line(yellow.of(step.Title))
		}
	case *events.RunEnded:
		if body.Status == host.StatusCompleted && !strings.Contains(c.reply, strings.TrimSpace(body.Answer)) {
			c.finishReply(body.Answer)
		}
		return body.Next != events.CauseRescue
	case *events.RunStarted:
		return step.Tone != narration.Waiting // only a rescue is news
	case *events.StatusChanged, *events.AgentsMDRead:
	default:
		if step.Kind != narration.Goal && step.Kind != narration.Message {
			return false
		}
		if step.Text != c.sent {
			c.screen.line()
			printMessage(c.screen, step.Text)
		}
		c.sent, c.afterStep = "", false
	}
	return true
}

// stream prints the lines of a draft that are complete, and returns the rest.
func (c *conversation) stream(seq int, draft string) (rest string) {
	if seq != c.asked { // the events before it have yet to be printed
		return ""
	}
	rest = c.unprinted(draft)
	whole := strings.LastIndexByte(rest, '\n') + 1
	c.printReply(rest[:whole])
	c.streamed += rest[:whole]
	return rest[whole:]
}

func (c *conversation) finishReply(text string) {
	if rest := c.unprinted(text); strings.TrimSpace(rest) != "" {
		c.printReply(rest)
	}
	c.streamed, c.reply = "", text
}

// unprinted begins a reply if need be, and returns what is new in its text.
// If the text does not go on from what was printed, all of it is.
func (c *conversation) unprinted(text string) string {
	if c.afterStep && text != "" {
		c.screen.line()
		c.afterStep = false
	}
	if c.streamedSeq != c.asked {
		c.streamed, c.streamedSeq = "", c.asked
	}
	printed := strings.TrimSpace(c.streamed)
	rest, goesOn := strings.CutPrefix(text, c.streamed)
	switch {
	case printed == strings.TrimSpace(text) && printed != "":
		return ""
	case !goesOn && printed != "":
		c.screen.note("The reply starts again.")
		fallthrough
	case !goesOn, c.streamed == "":
		c.streamed, c.inCode = "", false
	}
	return rest
}

// printReply wraps prose between words. Code is left for the terminal to wrap, so that it can be copied.
func (c *conversation) printReply(text string) {
	columns, _ := c.screen.size()
	for line := range strings.Lines(text) {
		if strings.HasPrefix(strings.TrimSpace(line), "```") {
			c.inCode = !c.inCode
		}
		if c.inCode {
			c.screen.exact(line)
			continue
		}
		for row := range rows(line, columns-1) {
			c.screen.line(plain.of(row))
		}
	}
}

// messageRows is how much of a long message, such as a pasted file, is shown.
const messageRows = 20

func printMessage(s *screen, text string) {
	columns, _ := s.size()
	shown := 0
	for row, line := range rows(text, columns-3) {
		if shown++; shown > messageRows {
			s.note("> … %s", count(strings.Count(text, "\n")+1-line, "more line"))
			break
		}
		s.line(cyan.of("> "), bold.of(row))
	}
	s.line()
}
