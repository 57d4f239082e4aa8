package console

import (
	"cmp"
	"slices"
	"strings"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/replay"
	"github.com/skein/skein/internal/text/display"
	"github.com/skein/skein/internal/text/narration"
	"github.com/skein/skein/protocol"
)

const (
	entriesPerPage = 60
	// spokenBytes is how much a page holds of a message, or of a turn that is not an answer.
	spokenBytes = 32 << 10
)

// transcript is one page of a thread's story, with each call beside its result.
type transcript struct {
	Entries []*entry
	// Earlier and Later are events on the pages on either side, or 0.
	Earlier, Later int
	Spawned        bool
	// Model is the provider's name for the one that replied last.
	Model string
	narration.Narrator

	// calls holds the latest entry for each narration.Step.Index, and answers the entry for each answer's seq.
	calls, answers map[int]*entry
}

// entry is a step, or a call with what became of it.
type entry struct {
	narration.Step
	// Status is the latest word on it, and Output a call's result.
	Status, Output string
	Current        bool
	// Number counts the thread's entries from 0.
	Number int
	// Event began the entry. Outcome is a call's result.
	Event, Outcome events.Event
	// Answer is the seq of the run_ended event, if the text is an answer. Score is that answer's.
	Answer int
	Score  *events.AnswerScored
	// Unread says why the model has not been given a message.
	Unread string
}

// Class is the entry's layout: "user", "model", "call" or "note".
func (e *entry) Class() string {
	if e.Answer > 0 {
		return "model"
	}
	return cmp.Or(map[narration.Kind]string{narration.Goal: "user", narration.Message: "user", narration.Turn: "model", narration.Call: "call"}[e.Kind], "note")
}

// Heading is the title as the page shows it.
func (e *entry) Heading() string {
	switch {
	case e.Kind == narration.Call:
		return e.Title
	case e.Kind == narration.Message:
		return "Message"
	case e.Answer > 0:
		return "Answer"
	default:
		return capitalised(e.Title)
	}
}

// Seq is the event that stands for the entry.
func (e *entry) Seq() int { return cmp.Or(e.Outcome.Seq, e.Event.Seq) }

// Said is its text, or a call's arguments. An answer is whole.
func (e *entry) Said() passage {
	address := eventAddress(e.Event)
	switch {
	case e.Answer > 0:
		return passage{Text: e.Text, Markdown: true}
	case e.Kind == narration.Turn && e.Problem == "":
		p := cutPassage(address, e.Text, spokenBytes)
		p.Markdown = true
		return p
	case e.Class() == "user":
		text := e.Text
		for _, file := range e.Files() {
			text = strings.Replace(text, file.Reference(), "", 1)
		}
		return cutPassage(address, text, spokenBytes)
	case e.Kind == narration.Call && len(e.Text) <= shownBytes:
		return excerpt(address, display.Indented(e.Text))
	}
	return excerpt(address, e.Text)
}

// Files are those of a goal, a message or a call's result.
func (e *entry) Files() []protocol.Attachment {
	if e.Class() == "user" {
		return e.Event.Attachments()
	}
	return e.Outcome.Attachments()
}

// Thought is the reasoning before a reply.
func (e *entry) Thought() passage { return excerpt(eventAddress(e.Event), e.Reasoning) }

// Returned is a call's output.
func (e *entry) Returned() passage {
	if result, ok := e.Outcome.Body.(*events.ActionFinished); ok && result.Whole != "" {
		return excerpt("/threads/"+e.Outcome.Thread+"/outputs/"+result.Whole, e.Output)
	}
	return excerpt(eventAddress(e.Outcome), e.Output)
}

// tell returns the page that holds the event at. Now is the thread at the end of its log.
func tell(log []events.Event, now replay.Moment, at int) *transcript {
	t := &transcript{calls: map[int]*entry{}, answers: map[int]*entry{}}
	for _, e := range log {
		for _, step := range t.Next(e) {
			t.take(e, step)
		}
	}
	t.markUnread(now.Unread, now.Thread)
	all := t.Entries
	current := slices.IndexFunc(all, func(e *entry) bool { return e.Outcome.Seq == at })
	if current < 0 {
		after, _ := slices.BinarySearchFunc(all, at+1, func(e *entry, seq int) int { return e.Event.Seq - seq })
		current = after - 1
	}
	all[current].Current = at < len(log)
	// Pages are counted from the start, so that they stay the same as the thread grows. The last is at least half a page.
	last := max(len(all)-entriesPerPage/2, 0) / entriesPerPage * entriesPerPage
	start, end := min(current/entriesPerPage*entriesPerPage, last), len(all)
	if start < last {
		end = start + entriesPerPage
		t.Later = all[end].Seq()
	}
	if t.Entries = all[start:end]; start > 0 {
		t.Earlier = all[start-1].Seq()
	}
	return t
}

// markUnread leaves out the messages that the model has replied to during a wait.
func (t *transcript) markUnread(inbox []host.Message, thread protocol.Thread) {
	why := "queued"
	if thread.Status.Final() {
		why = "never read"
	}
	for _, message := range slices.Backward(inbox) {
		if message.Role == host.RoleAssistant {
			return
		}
		i, found := slices.BinarySearchFunc(t.Entries, message.Seq, func(e *entry, seq int) int { return e.Event.Seq - seq })
		if found && t.Entries[i].Kind == narration.Message {
			t.Entries[i].Unread = why
		}
	}
}

// take finds a call for each progress or result, since the log has been folded without error.
func (t *transcript) take(e events.Event, step narration.Step) {
	switch body := e.Body.(type) {
	case *events.StatusChanged:
		if body.Status == host.StatusRunning || body.Status == host.StatusWaiting {
			return // the event before it says that
		}
	case *events.ModelReplied:
		t.Model = cmp.Or(body.Model, t.Model)
	case *events.AnswerScored:
		if answer := t.answers[body.Answer]; answer != nil && body.Replaces(answer.Score) {
			answer.Score = body
		}
	case *events.RunEnded:
		if body.Status == host.StatusCompleted && body.Answer != "" {
			t.takeAnswer(e, body.Answer, step)
			return
		}
	}
	switch call := t.calls[step.Index]; step.Kind {
	case narration.Progress:
		call.Tone, call.Status, call.Thread = step.Tone, strings.TrimPrefix(step.Title, call.Title+" "), cmp.Or(step.Thread, call.Thread)
		t.Spawned = t.Spawned || step.Thread != ""
	case narration.Result:
		call.Outcome, call.Output, call.Tone, call.Status, call.Took, call.Usage = e, step.Text, step.Tone, step.Problem, step.Took, step.Usage
	case narration.Call:
		t.calls[step.Index] = t.add(e, step)
	default:
		t.add(e, step)
	}
}

// takeAnswer marks the last turn as the answer, if it has just said the same.
func (t *transcript) takeAnswer(e events.Event, text string, step narration.Step) {
	answer := t.Entries[len(t.Entries)-1]
	if answer.Kind != narration.Turn || strings.TrimSpace(answer.Text) != strings.TrimSpace(text) {
		step.Text = text
		answer = t.add(e, step)
	}
	answer.Answer, t.answers[e.Seq] = e.Seq, answer
}

func (t *transcript) add(e events.Event, step narration.Step) *entry {
	added := &entry{Step: step, Status: cmp.Or(step.Problem, step.Detail), Number: len(t.Entries), Event: e}
	t.Entries = append(t.Entries, added)
	return added
}
