package standin

import (
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

type chatRequest struct {
	Model         string        `json:"model"`
	Messages      []chatMessage `json:"messages"`
	Stream        bool          `json:"stream"`
	StreamOptions *struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
	Tools []struct {
		Type     string `json:"type"`
		Function struct {
			Name       string     `json:"name"`
			Parameters wireSchema `json:"parameters"`
		} `json:"function"`
	} `json:"tools"`
	Format struct {
		Schema *outputFormat `json:"json_schema"`
	} `json:"response_format"`
	Rest map[string]jsontext.Value `json:",embed"` //nolint:staticcheck // the linter knows an older name of this option
}

type chatMessage struct {
	Role       string `json:"role"`
	Content    blocks `json:"content"`
	Reasoning  string `json:"reasoning_content"`
	ToolCallID string `json:"tool_call_id"`
	ToolCalls  []struct {
		ID       string `json:"id"`
		Type     string `json:"type"`
		Function struct {
			Name      string `json:"name"`
			Arguments string `json:"arguments"`
		} `json:"function"`
	} `json:"tool_calls"`
}

// ParseOpenAI reads the body of a Chat Completions request, or says why a
// strict server would answer 400. Beside OpenAI's rules it has those of common
// chat templates: one system message, at the start, and roles that alternate.
func ParseOpenAI(body []byte) (Request, error) {
	var wire chatRequest
	if err := json.Unmarshal(body, &wire); err != nil {
		return Request{API: OpenAI}, err
	}
	r := Request{API: OpenAI, Model: wire.Model, Stream: wire.Stream, Body: body}
	r.wantsUsage = wire.StreamOptions != nil && wire.StreamOptions.IncludeUsage
	switch {
	case wire.Tools != nil && len(wire.Tools) == 0:
		return r, errors.New("tools may not be an empty list")
	case wire.Tools == nil && wire.Rest["tool_choice"] != nil:
		return r, errors.New("tool_choice needs tools")
	case wire.StreamOptions != nil && !wire.Stream:
		return r, errors.New("stream_options needs stream")
	}
	names := map[string]bool{}
	for _, tool := range wire.Tools {
		if tool.Type != "function" {
			return r, fmt.Errorf("the tool type %q is not known", tool.Type)
		}
		if err := r.addTool(names, tool.Function.Name, tool.Function.Parameters); err != nil {
			return r, err
		}
	}
	previous := ""
	for i, m := range wire.Messages {
		if err := m.check(previous); err != nil {
			return r, fmt.Errorf("messages[%d]: %w", i, err)
		}
		files, err := m.Content.files(OpenAI)
		if len(files) > 0 && m.Role != "user" {
			err = errors.New("only a message of role user may hold an image or a file")
		}
		if err != nil {
			return r, fmt.Errorf("messages[%d]: %w", i, err)
		}
		message := Message{Role: m.Role, Files: files, Text: m.Content.text(), CallID: m.ToolCallID, Reasoning: m.Reasoning}
		for _, call := range m.ToolCalls {
			message.Calls = append(message.Calls, Call{ID: call.ID, Name: call.Function.Name, Arguments: call.Function.Arguments})
		}
		r.Messages, previous = append(r.Messages, message), m.Role
	}
	if previous == "assistant" && len(r.Last().Calls) == 0 {
		return r, errors.New("the last message may not be the assistant's")
	}
	return r, errors.Join(checkConversation(r), wire.Format.Schema.checkOpenAI(), checkFields(wire.Rest, `max_tokens max_completion_tokens reasoning_effort temperature top_p
		seed stop tool_choice parallel_tool_calls user metadata store service_tier verbosity prompt_cache_key
		frequency_penalty presence_penalty`))
}

func (m chatMessage) check(previous string) error {
	switch {
	case m.Role != "system" && m.Role != "user" && m.Role != "assistant" && m.Role != "tool":
		return fmt.Errorf("the role %q is not known", m.Role)
	case m.Role == "system" && previous != "":
		return errors.New("a system message must be at the beginning")
	case m.Role == previous && m.Role != "tool", m.Role == "assistant" && (previous == "" || previous == "system"):
		return errors.New("the roles user and assistant must alternate, starting with user")
	case m.ToolCalls != nil && (len(m.ToolCalls) == 0 || m.Role != "assistant"):
		return errors.New("tool_calls must be a list that is not empty, in an assistant message")
	case m.Content == nil && m.ToolCalls == nil, m.Content.text() == "" && m.ToolCalls == nil && m.Role != "tool":
		return errors.New("the message has no content")
	}
	for _, call := range m.ToolCalls {
		if call.Type != "function" {
			return fmt.Errorf("the call type %q is not known", call.Type)
		}
	}
	return nil
}
