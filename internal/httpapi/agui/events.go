package agui

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

// Event is any of the protocol's events that skein sends.
type Event struct {
	Type            string         `json:"type"`
	ThreadID        string         `json:"threadId,omitzero"`
	RunID           string         `json:"runId,omitzero"`
	MessageID       string         `json:"messageId,omitzero"`
	Role            string         `json:"role,omitzero"`
	Delta           string         `json:"delta,omitzero"`
	ToolCallID      string         `json:"toolCallId,omitzero"`
	ToolCallName    string         `json:"toolCallName,omitzero"`
	ParentMessageID string         `json:"parentMessageId,omitzero"`
	Content         *string        `json:"content,omitzero"`
	Messages        []message      `json:"messages,omitzero"`
	Result          jsontext.Value `json:"result,omitzero"`
	Outcome         *outcome       `json:"outcome,omitzero"`
	Message         string         `json:"message,omitzero"`
	Code            string         `json:"code,omitzero"`
}

type outcome struct {
	Type       string      `json:"type"`
	Interrupts []interrupt `json:"interrupts,omitempty"`
}

// Started returns the first event of a run.
func (r *Run) Started() Event {
	return Event{Type: "RUN_STARTED", ThreadID: r.input.ThreadID, RunID: r.input.RunID}
}

// Failed returns the last event of a run that cannot go on.
func Failed(err error) Event {
	refusal := protocol.AsError(err)
	return Event{Type: "RUN_ERROR", Message: refusal.Message, Code: string(refusal.Code)}
}

func (r *Run) messageID(seq int, kind string) string {
	return r.idPrefix + strconv.Itoa(seq) + "-" + kind
}

// Translate returns the protocol's events for one of the thread's, and whether they end the run.
func (r *Run) Translate(event protocol.StreamEvent) (_ []Event, done bool) {
	switch event.Type {
	case protocol.StreamText:
		r.write(r.messageID(event.Reply, "text"), string(host.RoleAssistant), event.Text)
	case protocol.StreamReasoning:
		r.write(r.messageID(event.Reply, roleReasoning), roleReasoning, event.Text)
	case protocol.StreamReset:
		r.withdraw(r.messageID(event.Reply, ""))
	case protocol.StreamMessage:
		// The client has the user's messages, unless it has opened the thread with none.
		if r.after == 0 || event.Message.Role != host.RoleUser {
			r.write(r.messageID(event.Seq, "message"+event.ID), string(event.Message.Role), event.Message.Text)
		}
		r.close()
		r.parentID = ""
	case protocol.StreamCall:
		r.call(r.messageID(event.Seq, "calls"), *event.Call)
	case protocol.StreamResult:
		r.result(r.messageID(event.Seq, "result"), *event.Result)
	case protocol.StreamWait:
		r.noteWait(event)
	case protocol.StreamSettled:
		r.close()
		done = r.finish(*event.Thread)
	case protocol.StreamNotice, protocol.StreamDecision:
	}
	return r.take(), done
}

// finish ends the run, unless the thread will go on without the user: after a sleep, an event or a late result.
func (r *Run) finish(thread protocol.Thread) (done bool) {
	last := Event{Type: "RUN_FINISHED", ThreadID: r.input.ThreadID, RunID: r.input.RunID, Outcome: &outcome{Type: "success"}}
	switch open := r.interrupts(thread); {
	case thread.Status == host.StatusFailed:
		last = Event{Type: "RUN_ERROR", Message: cmp.Or(thread.Detail, string(thread.Reason)), Code: string(thread.Reason)}
	case thread.Status == host.StatusStopped:
		if last.Outcome = nil; r.input.ProtocolVersion != "" { // older clients refuse this outcome
			last.Outcome = &outcome{Type: "cancelled"}
		}
	case len(open) > 0:
		last.Outcome = &outcome{Type: "interrupt", Interrupts: open}
	case thread.Status == host.StatusCompleted:
		if strings.TrimSpace(string(thread.Output)) != "null" {
			last.Result = thread.Output
		}
	case thread.WaitingFor != protocol.WaitMessage:
		return false
	}
	r.emit(last)
	return true
}
