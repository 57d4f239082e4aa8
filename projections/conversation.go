package projections

import (
	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

// Converse applies an event, and appends what it adds to the conversation. With calls, that includes calls and results.
func (f *Feed) Converse(messages []protocol.Message, e events.Event, calls bool) []protocol.Message {
	f.Apply(e)
	for _, event := range f.Take() {
		message := protocol.Message{Seq: e.Seq, Role: host.RoleAssistant}
		switch {
		case event.Type == protocol.StreamMessage:
			message = *event.Message
		case event.Type == protocol.StreamText && !blank(event.Text):
			message.Text = event.Text
		case event.Type == protocol.StreamWait && event.Wait.Question != "":
			// A child's question is logged again each time that its parent wakes.
			if message.Text = event.Wait.Question; len(messages) > 0 && messages[len(messages)-1].Text == message.Text {
				continue
			}
		case event.Type == protocol.StreamCall && calls:
			message.Call = event.Call
		case event.Type == protocol.StreamResult && calls:
			message.Role, message.Text, message.Result = host.RoleTool, event.Result.Output, event.Result
		default:
			continue
		}
		messages = append(messages, message)
	}
	return messages
}
