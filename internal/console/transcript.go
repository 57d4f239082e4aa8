package console

import (
	"cmp"
	"slices"
	"strings"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/text/narration"
)

const entriesPerPage = 60

// transcript is one page of a thread's story, with each call beside its result.
type transcript struct {
	Entries []*entry
	// Earlier and Later are events on the pages on either side, or 0.
	Earlier, Later int
	Spawned        bool
	narration.Narrator

	// calls holds the latest entry for each narration.Step.Index.
	calls map[int]*entry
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
}

// Class is the entry's layout: "user", "model", "call" or "note".
func (e *entry) Class() string {
	return cmp.Or(map[narration.Kind]string{narration.Goal: "user", narration.Message: "user", narration.Turn: "model", narration.Call: "call"}[e.Kind], "note")
}

// Heading is the title as the page shows it.
func (e *entry) Heading() string {
	switch e.Kind {
	case narration.Call:
		return e.Title
	case narration.Message:
		return "Message"
	default:
		return capitalised(e.Title)
	}
}

// Seq is the event that stands for the entry.
func (e *entry) Seq() int { return cmp.Or(e.Outcome.Seq, e.Event.Seq) }

// Said is its text, or a call's arguments.
func (e *entry) Said() passage {
	if e.Kind == narration.Call && len(e.Text) <= shownBytes {
		return excerpt(eventAddress(e.Event), indented(e.Text))
	}
	return excerpt(eventAddress(e.Event), e.Text)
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

// tell returns the page that holds an event. Pages are counted from the end, where a live thread grows.
func tell(log []events.Event, at int) *transcript {
	t := &transcript{calls: map[int]*entry{}}
	for _, e := range log {
		for _, step := range t.Next(e) {
			t.take(e, step)
		}
	}
	all := t.Entries
	current := slices.IndexFunc(all, func(e *entry) bool { return e.Outcome.Seq == at })
	if current < 0 {
		after, _ := slices.BinarySearchFunc(all, at+1, func(e *entry, seq int) int { return e.Event.Seq - seq })
		current = after - 1
	}
	all[current].Current = true
	end := len(all) - (len(all)-1-current)/entriesPerPage*entriesPerPage
	start := max(end-entriesPerPage, 0)
	if t.Entries = all[start:end]; start > 0 {
		t.Earlier = all[start-1].Seq()
	}
	if end < len(all) {
		t.Later = all[end].Seq()
	}
	return t
}

// take finds a call for each progress or result, since the log has been folded without error.
func (t *transcript) take(e events.Event, step narration.Step) {
	if changed, ok := e.Body.(*events.StatusChanged); ok && changed.Status == host.StatusRunning {
		return // the decision or the signal before it says that
	}
	switch call := t.calls[step.Index]; step.Kind {
	case narration.Progress:
		call.Tone, call.Status, call.Thread = step.Tone, strings.TrimPrefix(step.Title, call.Title+" "), cmp.Or(step.Thread, call.Thread)
		t.Spawned = t.Spawned || step.Thread != ""
	case narration.Result:
		call.Outcome, call.Output, call.Tone, call.Status, call.Took, call.Usage = e, step.Text, step.Tone, step.Problem, step.Took, step.Usage
	default:
		if step.Kind == narration.RunEnd && strings.TrimSpace(t.Entries[len(t.Entries)-1].Text) == strings.TrimSpace(step.Text) {
			step.Text = "" // the last turn has just said it
		}
		added := &entry{Step: step, Status: cmp.Or(step.Problem, step.Detail), Number: len(t.Entries), Event: e}
		t.Entries = append(t.Entries, added)
		if step.Kind == narration.Call {
			t.calls[step.Index] = added
		}
	}
}
