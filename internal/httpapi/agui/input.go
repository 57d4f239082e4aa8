// Package agui speaks AG-UI, the protocol of chat front ends. It turns a run's input into operations of package
// service, and a thread's stream into the protocol's events. It keeps nothing between runs, so any node can serve the next.
package agui

import (
	"cmp"
	"encoding/base64"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

// input is the part of RunAgentInput that skein uses. The protocol allows fields that a server does not know.
type input struct {
	ThreadID        string    `json:"threadId"`
	RunID           string    `json:"runId"`
	ProtocolVersion string    `json:"protocolVersion"`
	Messages        []message `json:"messages"`
	Context         []struct {
		Description string `json:"description"`
		Value       string `json:"value"`
	} `json:"context"`
	Resume []resumeEntry `json:"resume"`
}

type message struct {
	ID   string `json:"id"`
	Role string `json:"role"`
	// Content is a string or, from a user, may be a list of parts.
	Content    jsontext.Value `json:"content,omitzero"`
	ToolCalls  []toolCall     `json:"toolCalls,omitempty"`
	ToolCallID string         `json:"toolCallId,omitzero"`
	Others     jsontext.Value `json:",embed"` //nolint:staticcheck // the linter knows an older name of this option
}

type toolCall struct {
	ID       string   `json:"id"`
	Type     string   `json:"type"`
	Function function `json:"function"`
}

type function struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

type part struct {
	Type   string `json:"type"`
	Text   string `json:"text"`
	Source struct {
		Type  string `json:"type"`
		Value string `json:"value"`
	} `json:"source"`
	// Data and Filename are those of a "binary" part, from before version 1 of the protocol.
	Data     string `json:"data"`
	Filename string `json:"filename"`
}

type resumeEntry struct {
	InterruptID string         `json:"interruptId"`
	Status      string         `json:"status"`
	Payload     jsontext.Value `json:"payload"`
}

// maxIDBytes bounds the ids that the events of a run repeat.
const maxIDBytes = 1024

func parseInput(body []byte) (in input, err error) {
	if err := protocol.CheckDepth("request", body); err != nil {
		return in, err
	}
	if err := protocol.Unmarshal(body, &in); err != nil {
		return in, protocol.ErrInvalid.Errorf("the request is not an AG-UI RunAgentInput: %v", err)
	}
	if in.ThreadID == "" || in.RunID == "" {
		return in, protocol.ErrInvalid.Errorf("the request lacks threadId or runId; an AG-UI client sets both")
	}
	if max(len(in.ThreadID), len(in.RunID)) > maxIDBytes {
		return in, protocol.ErrTooLarge.Errorf("threadId and runId are each limited to %d bytes", maxIDBytes)
	}
	return in, nil
}

// threadID is the front end's own, if a thread can have that.
func (in input) threadID() string {
	if protocol.CheckID(in.ThreadID) != nil {
		return events.Hash([]byte(in.ThreadID))
	}
	return in.ThreadID
}

func (m message) from(role host.Role) bool { return m.Role == string(role) }

func (m message) parts() (parts []part) {
	var text string
	if protocol.Unmarshal(m.Content, &text) == nil {
		return []part{{Type: "text", Text: text}}
	}
	_ = protocol.Unmarshal(m.Content, &parts) // other content has no text, and the service refuses an empty message
	return parts
}

func (m message) text() string {
	var texts []string
	for _, part := range m.parts() {
		if part.Type == "text" {
			texts = append(texts, part.Text)
		}
	}
	return strings.Join(texts, "\n")
}

func (m message) attachments() (attachments []protocol.Attachment, err error) {
	for _, part := range m.parts() {
		if part.Type == "text" {
			continue
		}
		data, err := base64.StdEncoding.DecodeString(cmp.Or(part.Data, part.Source.Value))
		if err != nil || part.Data == "" && part.Source.Type != "data" {
			return nil, protocol.ErrInvalid.Errorf("message %.80q has a file that is not data in base64; a node fetches no address", m.ID)
		}
		attachments = append(attachments, protocol.Attachment{Name: part.Filename, Data: data})
	}
	return attachments, nil
}

// goal makes the last message from the user the goal, and those before it the history.
func (in input) goal(agent string, mayInstruct bool) (goal protocol.Goal, err error) {
	goal = protocol.Goal{ID: in.threadID(), Agent: agent}
	last := len(in.Messages) - 1
	for last >= 0 && !in.Messages[last].from(host.RoleUser) {
		last--
	}
	if last < 0 {
		return goal, protocol.ErrInvalid.Errorf("there is no thread %.140q, and no message from the user to start it with", in.ThreadID)
	}
	var instructions []string
	for i, m := range in.Messages {
		switch text := m.text(); {
		case strings.TrimSpace(text) == "":
		case m.from(host.RoleSystem) || m.Role == "developer":
			instructions = append(instructions, text)
		case i < last && (m.from(host.RoleUser) || m.from(host.RoleAssistant)):
			goal.History = append(goal.History, protocol.Turn{Role: host.Role(m.Role), Text: text})
		}
	}
	for _, context := range in.Context {
		instructions = append(instructions, context.Description+": "+context.Value)
	}
	if mayInstruct {
		goal.Instructions = strings.Join(instructions, "\n\n")
	}
	goal.Text = in.Messages[last].text()
	// History holds only text, so the goal takes the files of every message that has had no reply.
	for i := last; i >= 0 && !in.Messages[i].from(host.RoleAssistant); i-- {
		files, err := in.Messages[i].attachments()
		if err != nil {
			return goal, err
		}
		goal.Attachments = append(files, goal.Attachments...)
	}
	return goal, nil
}
