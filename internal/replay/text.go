package replay

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/kernel/hostcall"
	"github.com/skein/skein/protocol"
)

// diff shows a recorded event against the call that was made in its place.
func (t *Thread) diff(recorded events.Event, call hostcall.Call) string {
	made := recorded
	made.Body = eventOf(call)
	before, after := t.expand(recorded, made.Body), t.expand(made, recorded.Body)
	if before == after {
		// They differ only in what the kernel repairs or leaves out.
		before, after = before+string(protocol.Marshal(recorded.Body))+"\n", after+string(protocol.Marshal(made.Body))+"\n"
	}
	return udiff.Unified("recorded", "new", before, after)
}

// expand describes an event that stands, or could have stood, in the log. A
// request is spelled out only if it is to be compared with another.
func (t *Thread) expand(e events.Event, other events.Body) string {
	if _, isRequest := e.Body.(*events.ModelRequested); !isRequest {
		return Describe(e.Body)
	}
	title := e.Body.Type() + "\n"
	if state := t.stateAt(e.Seq - 1); other != nil && other.Type() == e.Body.Type() && state.Apply(e) == nil {
		return title + t.request(state).String()
	}
	return title
}

// Describe returns an event's type and fields as lines that people can read and compare.
func Describe(body events.Body) string {
	var b strings.Builder
	switch body := body.(type) {
	case nil:
		return "a call that only a code step may make\n"
	case *events.RunEnded:
		fmt.Fprintf(&b, "%s: %s\n", body.Type(), body.Status)
		field(&b, "answer", body.Answer)
		field(&b, "reason", string(body.Reason))
		field(&b, "detail", body.Detail)
	case *events.ActionsRequested:
		b.WriteString(body.Type() + "\n")
		writeCalls(&b, body.Calls)
	default:
		b.WriteString(body.Type() + "\n")
		writeFields(&b, protocol.Marshal(body))
	}
	return b.String()
}

// writeFields writes a JSON object that skein has encoded, so reading it cannot fail.
func writeFields(b *strings.Builder, object []byte) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(object))
	for _, _ = decoder.ReadToken(); decoder.PeekKind() == '"'; {
		token, _ := decoder.ReadToken()
		name := token.String()
		value, _ := decoder.ReadValue()
		var text string
		if protocol.Unmarshal(value, &text) != nil {
			value = value.Clone()
			_ = value.Indent(jsontext.WithIndent("  "))
			text = string(value)
		}
		field(b, name, text)
	}
}

func field(b *strings.Builder, name, text string) {
	switch {
	case strings.Contains(text, "\n"):
		fmt.Fprintf(b, "  %s:\n", name)
		indent(b, "    ", text)
	case text != "":
		fmt.Fprintf(b, "  %s: %s\n", name, text)
	}
}

// indent adds a margin to text, so that none of its lines can pass for a heading.
func indent(b *strings.Builder, margin, text string) {
	for line := range strings.SplitSeq(text, "\n") {
		b.WriteString(margin + line + "\n")
	}
}

func writeCalls(b *strings.Builder, calls []host.Call) {
	for _, call := range calls {
		indent(b, "  ", strings.TrimSpace(fmt.Sprintf("→ %s(%s) %s", call.Name, call.Arguments, call.ID)))
	}
}

// String returns the request for people to read: the names of its actions, then each message under its role.
func (r *Request) String() string {
	var b strings.Builder
	if r.Aside {
		b.WriteString("[aside]\n")
	}
	if len(r.Actions) > 0 {
		b.WriteString("[actions]\n")
	}
	for _, action := range r.Actions {
		indent(&b, "  ", action.Name)
	}
	for _, m := range r.Messages {
		heading := strings.TrimSpace(string(m.Role) + " " + m.CallID)
		if m.IsError {
			heading += ", an error"
		}
		b.WriteString("[" + heading + "]\n")
		if m.Text != "" {
			indent(&b, "  ", m.Text)
		}
		writeCalls(&b, m.Calls)
	}
	return b.String()
}
