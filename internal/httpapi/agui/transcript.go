package agui

import (
	"slices"
	"strings"

	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

const roleReasoning = "reasoning"

// transcript is the client's list of messages, and makes the events that change it. It sends nothing that the client has.
type transcript struct {
	messages []message
	// open is the message whose text is arriving. Of its text, the client had known before this run, and seen has arrived.
	open    *message
	known   string
	seen    []byte
	started bool
	// parentID is the message that the next calls belong to, or "".
	parentID string
	out      []Event
}

func newTranscript(messages []message) transcript {
	return transcript{messages: append([]message{}, messages...)}
}

func (t *transcript) emit(events ...Event) { t.out = append(t.out, events...) }

func (t *transcript) take() (out []Event) {
	out, t.out = t.out, nil
	return out
}

// find returns the message with an id, which it adds if there is none. The pointer holds until the next is added.
func (t *transcript) find(id, role string) *message {
	for i := range slices.Backward(t.messages) {
		if t.messages[i].ID == id {
			return &t.messages[i]
		}
	}
	t.messages = append(t.messages, message{ID: id, Role: role})
	return &t.messages[len(t.messages)-1]
}

func (t *transcript) write(id, role, text string) {
	if t.open == nil || t.open.ID != id {
		t.close()
		t.open = t.find(id, role)
		t.known = t.open.text()
	}
	before := len(t.seen)
	t.seen = append(t.seen, text...)
	if shared := min(len(t.known), len(t.seen)); before < shared && t.known[before:shared] != string(t.seen[before:shared]) {
		whole := string(t.seen) // the client has part of another try
		t.withdraw(id)
		t.write(id, role, whole)
		return
	}
	if t.parentID = ""; role == string(host.RoleAssistant) {
		t.parentID = id
	}
	if len(t.seen) <= len(t.known) {
		return
	}
	kind := t.kind()
	if !t.started {
		if t.started = true; role == roleReasoning {
			t.emit(Event{Type: "REASONING_START", MessageID: id})
		}
		t.emit(Event{Type: kind + "_START", MessageID: id, Role: role})
	}
	t.emit(Event{Type: kind + "_CONTENT", MessageID: id, Delta: string(t.seen[max(before, len(t.known)):])})
}

func (t *transcript) kind() string {
	if t.open.Role == roleReasoning {
		return "REASONING_MESSAGE"
	}
	return "TEXT_MESSAGE"
}

func (t *transcript) close() {
	if t.started {
		t.open.Content = protocol.Marshal(string(t.seen))
		if t.emit(Event{Type: t.kind() + "_END", MessageID: t.open.ID}); t.open.Role == roleReasoning {
			t.emit(Event{Type: "REASONING_END", MessageID: t.open.ID})
		}
	}
	t.open, t.known, t.seen, t.started = nil, "", nil, false
}

// withdraw removes the messages whose ids start with a prefix. The protocol can do that only with a snapshot of all others.
func (t *transcript) withdraw(prefix string) {
	t.close()
	t.messages = slices.DeleteFunc(t.messages, func(m message) bool { return strings.HasPrefix(m.ID, prefix) && m.Role != roleReasoning })
	for i, m := range t.messages {
		if strings.HasPrefix(m.ID, prefix) { // reasoning is emptied, since a client keeps what a snapshot without any leaves out
			t.messages[i].Content = protocol.Marshal("")
		}
	}
	t.parentID = ""
	t.emit(Event{Type: "MESSAGES_SNAPSHOT", Messages: append([]message{}, t.messages...)})
}

// call adds a call to the reply before it or, if that had no text, to a message with this id.
func (t *transcript) call(id string, call protocol.Call) {
	if t.close(); t.parentID == "" {
		t.parentID = id
	}
	isCall := func(c toolCall) bool { return c.ID == call.ID }
	if slices.ContainsFunc(t.messages, func(m message) bool { return slices.ContainsFunc(m.ToolCalls, isCall) }) {
		return
	}
	parent := t.find(t.parentID, string(host.RoleAssistant))
	parent.ToolCalls = append(slices.Clip(parent.ToolCalls), toolCall{ID: call.ID, Type: "function", Function: function{call.Action, call.Arguments}})
	t.emit(
		Event{Type: "TOOL_CALL_START", ToolCallID: call.ID, ToolCallName: call.Action, ParentMessageID: parent.ID},
		Event{Type: "TOOL_CALL_ARGS", ToolCallID: call.ID, Delta: call.Arguments},
		Event{Type: "TOOL_CALL_END", ToolCallID: call.ID},
	)
}

func (t *transcript) result(id string, result protocol.CallResult) {
	t.close()
	t.parentID = ""
	if m := t.find(id, string(host.RoleTool)); m.ToolCallID == "" {
		m.ToolCallID, m.Content = result.CallID, protocol.Marshal(result.Output)
		t.emit(Event{Type: "TOOL_CALL_RESULT", MessageID: id, ToolCallID: result.CallID, Content: &result.Output, Role: m.Role})
	}
}
