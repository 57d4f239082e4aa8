package models

import (
	"iter"
	"strings"

	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

// instructions joins the system messages at the start, and returns how many they are.
func instructions(messages []host.Message) (text string, count int) {
	var texts []string
	for count < len(messages) && messages[count].Role == host.RoleSystem {
		texts = append(texts, messages[count].Text)
		count++
	}
	return strings.Join(texts, "\n\n"), count
}

// turns yields the messages after the instructions, with their indexes, in the
// order that the strictest servers want: the user speaks first, last, and
// between two messages of the assistant. A later system message is left in
// its place, for the caller to send in the user's voice: moving it to the
// front would spoil the provider's cache, and chat templates refuse it elsewhere.
func turns(messages []host.Message, from int) iter.Seq2[int, *host.Message] {
	return func(yield func(int, *host.Message) bool) {
		prompt := host.User("Continue.")
		usersTurn := true
		for i := from; i < len(messages); i++ {
			assistant := messages[i].Role == host.RoleAssistant
			if assistant && usersTurn && !yield(i, &prompt) || !yield(i, &messages[i]) {
				return
			}
			usersTurn = assistant
		}
		if usersTurn {
			yield(len(messages), &prompt)
		}
	}
}

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }

// resultText returns a tool's result for an API that has no flag for an error.
func resultText(m *host.Message) string {
	if m.IsError {
		return "Error: " + m.Text
	}
	return m.Text
}

// messageParts deals out an assistant's text and calls, to put its reasoning back between them.
type messageParts struct {
	text  string
	calls []host.Call
}

func (p *messageParts) takeText(bytes int) (piece string) {
	piece = protocol.Cut(p.text, max(bytes, 0))
	p.text = p.text[len(piece):]
	return piece
}

func (p *messageParts) takeCalls(count int) (calls []host.Call) {
	count = min(count, len(p.calls))
	calls, p.calls = p.calls[:count], p.calls[count:]
	return calls
}
