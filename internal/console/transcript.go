package console

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/text/display"
	"github.com/skein/skein/projections"
	"github.com/skein/skein/protocol"
)

const entriesPerPage = 60

// transcript is one page of a thread's story, with each call beside its result.
type transcript struct {
	Entries []*entry
	// Earlier and Later are events on the pages on either side, or 0.
	Earlier, Later int
	Turns, Calls   int
	Spawned        bool

	clock projections.Clock
	batch []*entry
	code  *entry
	aside bool
}

// entry keeps its events and puts them in words only if it is shown.
type entry struct {
	// Kind is "user", "model", "call" or "note". Tone is "", "good", "bad", "wait" or "busy".
	Kind, Tone    string
	Title, Status string
	Text, Output  string
	// Link is a thread that the entry speaks of.
	Link    string
	Current bool
	// Number counts the thread's entries from 0.
	Number int
	// Event began the entry. Outcome is a call's result.
	Event, Outcome events.Event
	took           time.Duration
	usage          protocol.Usage
}

// Seq is the event that stands for the entry.
func (e *entry) Seq() int { return cmp.Or(e.Outcome.Seq, e.Event.Seq) }

// Facts are its time and cost.
func (e *entry) Facts() string {
	if e.took == 0 {
		return display.Spending(e.usage)
	}
	return display.Dotted(display.Elapsed(e.took), display.Spending(e.usage))
}

// Said is its text, or a call's arguments.
func (e *entry) Said() passage {
	if e.Kind == "call" && len(e.Text) <= shownBytes {
		return excerpt(eventAddress(e.Event), indented(e.Text))
	}
	return excerpt(eventAddress(e.Event), e.Text)
}

// Returned is a call's output.
func (e *entry) Returned() passage {
	if result, ok := e.Outcome.Body.(*events.ActionFinished); ok && result.Whole != "" {
		return excerpt("/threads/"+e.Outcome.Thread+"/outputs/"+result.Whole, e.Output)
	}
	return excerpt(eventAddress(e.Outcome), e.Output)
}

// tell returns the page that holds an event. Pages are counted from the end, where a live thread grows.
func tell(log []events.Event, at int) *transcript {
	t := &transcript{}
	for _, e := range log {
		t.clock.Tick(e)
		t.take(e)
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

func (t *transcript) add(e events.Event, kind, tone, title, text string) *entry {
	added := &entry{Number: len(t.Entries), Event: e, Kind: kind, Tone: tone, Title: title, Text: text}
	t.Entries = append(t.Entries, added)
	return added
}

func (t *transcript) take(e events.Event) {
	switch body := e.Body.(type) {
	case *events.ThreadCreated:
		t.add(e, "user", "", "Goal", body.Goal.Text)
	case *events.ThreadForked:
		t.add(e, "note", "busy", fmt.Sprintf("Forked at event %d of", body.At), "").Link = body.From
	case *events.RunStarted:
		if run := t.add(e, "note", "", fmt.Sprintf("Run on version %d", body.Version), ""); body.Cause != events.CauseGoal {
			run.Status = string(body.Cause)
		}
	case *events.RunEnded:
		t.runEnded(e, body)
	case *events.StatusChanged:
		if body.Status != host.StatusRunning { // the decision or the signal before it says that
			t.add(e, "note", toneOf(body.Status), "Thread "+string(body.Status), body.Detail).Status = string(body.Reason)
		}
	case *events.SignalReceived:
		if body.Signal == protocol.SignalInject {
			t.add(e, "user", "", "Message", body.Text)
		} else {
			t.add(e, "note", "busy", "Signal: "+string(body.Signal), body.Text)
		}
	case *events.ModelRequested:
		t.aside = body.Aside
	case *events.ModelReplied:
		t.modelReplied(e, body)
	case *events.DocsRetrieved:
		for _, doc := range body.Docs {
			t.add(e, "note", "", "Recalled "+doc.Title, "").Status = doc.Type
		}
	case *events.NoteEmitted:
		t.add(e, "note", "", body.Name, body.Text)
	case *events.CodeStarted:
		t.code = t.add(e, "call", "busy", "code step", body.Code)
	case *events.CodeFinished:
		t.code.finish(e, body.Stdout+cmp.Or(body.Error, body.Return), t.code.Event.Time, body.Error != "")
	default:
		t.takeCall(e)
	}
}

// takeCall may index the batch, since the log has been folded without error.
func (t *transcript) takeCall(e events.Event) {
	switch body := e.Body.(type) {
	case *events.ActionsRequested:
		t.batch = t.batch[:0]
		for _, call := range body.Calls {
			t.Calls++
			t.batch = append(t.batch, t.add(e, "call", "", call.Name, call.Arguments))
		}
	case *events.ApprovalRequested:
		t.batch[body.Index].Tone, t.batch[body.Index].Status = "wait", "needs approval"
	case *events.ApprovalDecided:
		tone, title := "bad", "Denied"
		if body.Approved {
			tone, title = "good", "Approved"
		}
		t.add(e, "note", tone, title, body.Reason).Status = body.By
	case *events.ActionStarted:
		call := t.batch[body.Index]
		call.Tone, call.Status, call.Link = "busy", "running", body.Child
		t.Spawned = t.Spawned || body.Child != ""
	case *events.ChildWaiting:
		t.batch[body.Index].Tone, t.batch[body.Index].Status = "wait", "its child waits"
	case *events.ActionFinished:
		call := t.batch[body.Index]
		began, _ := t.clock.Started(body.Index)
		call.finish(e, body.Output, began, body.Error != "")
		if call.Status = string(body.Error); body.Spent != nil {
			call.usage = body.Spent.Usage
		}
	}
}

func (e *entry) finish(outcome events.Event, output string, began time.Time, failed bool) {
	if e.Outcome, e.Output, e.Tone = outcome, output, "good"; failed {
		e.Tone = "bad"
	}
	if !began.IsZero() {
		e.took = outcome.Time.Sub(began)
	}
}

func (t *transcript) modelReplied(e events.Event, reply *events.ModelReplied) {
	title := "Aside"
	if !t.aside {
		t.Turns++
		title = "Turn " + strconv.Itoa(t.Turns)
	}
	turn := t.add(e, "model", "", title, cmp.Or(reply.Detail, reply.Text))
	turn.took, turn.usage = e.Time.Sub(t.clock.Asked), reply.Usage
	switch {
	case reply.Error != "":
		turn.Tone, turn.Status = "bad", string(reply.Error)
	case reply.Finish == host.FinishLength || reply.Finish == host.FinishRefusal:
		turn.Tone, turn.Status = "wait", "ended by "+string(reply.Finish)
	}
}

func (t *transcript) runEnded(e events.Event, run *events.RunEnded) {
	title, text := "Run "+string(run.Status), cmp.Or(run.Detail, run.Answer)
	if run.Next == events.CauseRescue {
		title = fmt.Sprintf("Version %d faulted", run.Version)
	}
	if strings.TrimSpace(t.Entries[len(t.Entries)-1].Text) == strings.TrimSpace(text) {
		text = ""
	}
	t.add(e, "note", toneOf(run.Status), title, text).Status = string(run.Reason)
}

func toneOf(status host.Status) string {
	return map[host.Status]string{
		host.StatusCompleted: "good", host.StatusFailed: "bad", host.StatusWaiting: "wait", host.StatusSuspended: "wait",
	}[status]
}
