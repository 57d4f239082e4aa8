package models

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

const openAIURL = "https://api.openai.com/v1"

// chatAPI is OpenAI's Chat Completions, which most other servers speak too.
func chatAPI() api {
	return api{
		keyEnv: "OPENAI_API_KEY", urlEnv: "OPENAI_BASE_URL", ownURL: openAIURL,
		defaultName: "gpt-5.4", suffixes: []string{"/chat/completions"},
		path: "/chat/completions", authorize: bearer, tools: chatTools, encode: (*server).encodeChat,
		collect: func(text func(string)) collector { return &chatCollector{live: text} },
	}
}

func bearer(header http.Header, key string) {
	if key != "" {
		header.Set("Authorization", "Bearer "+key)
	}
}

type chatMessage struct {
	Role host.Role `json:"role"`
	// Content is never null, which several servers refuse.
	Content    string     `json:"content"`
	ToolCalls  []chatCall `json:"tool_calls,omitempty"`
	ToolCallID string     `json:"tool_call_id,omitzero"`
	chatReasoning
}

// chatReasoning goes back in the fields that it came in.
type chatReasoning struct {
	ReasoningContent *string          `json:"reasoning_content,omitzero"`  // DeepSeek, llama.cpp
	Reasoning        string           `json:"reasoning,omitzero"`          // Ollama, vLLM, OpenRouter
	ReasoningDetails []jsontext.Value `json:"reasoning_details,omitempty"` // OpenRouter
	ExtraContent     jsontext.Value   `json:"extra_content,omitempty"`     // Gemini
}

type chatCall struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
	chatSignature
}

// chatSignature is where Gemini, and proxies for it, sign a call.
type chatSignature struct {
	ExtraContent     jsontext.Value `json:"extra_content,omitempty"`
	ThoughtSignature string         `json:"thought_signature,omitzero"`
}

// unsigned is what Gemini takes in place of a signature, for a call that it did not make.
const unsigned = `{"google":{"thought_signature":"skip_thought_signature_validator"}}`

func (s *server) encodeChat(r Request, h habits) body {
	b := body{fields: map[string]any{"model": s.Name, "stream": true, "messages": s.chatMessages(r.Messages, h)}}
	if r.Actions.Len() > 0 {
		b.tools = s.tools.get(r.Actions)
	}
	if h&noStreamOptions == 0 {
		b.fields["stream_options"] = jsontext.Value(`{"include_usage":true}`)
	}
	switch {
	case s.MaxOutputTokens == 0:
	case h&completionTokens != 0 || s.BaseURL == s.api.ownURL:
		b.fields["max_completion_tokens"] = s.MaxOutputTokens
	default:
		b.fields["max_tokens"] = s.MaxOutputTokens
	}
	// An effort that the user set is not quietly given up.
	if s.Thinking == "off" || s.Thinking == "" && h&noEffort != 0 {
		b.fields["reasoning_effort"] = "none"
	} else if s.Thinking != "" {
		b.fields["reasoning_effort"] = s.Thinking
	}
	return b
}

func (s *server) chatMessages(messages []host.Message, h habits) []chatMessage {
	out := make([]chatMessage, 0, len(messages)+1)
	system, from := instructions(messages)
	if from > 0 {
		out = append(out, chatMessage{Role: host.RoleSystem, Content: system})
	}
	sealed := s.unsealer(messages, h)
	// Some chat templates refuse two user messages in a row.
	var said []string
	flush := func() {
		if len(said) > 0 {
			out = append(out, chatMessage{Role: host.RoleUser, Content: strings.Join(said, "\n\n")})
			said = said[:0]
		}
	}
	for i, m := range turns(messages, from) {
		switch m.Role {
		case host.RoleAssistant:
			flush()
			out = append(out, chatAssistant(m, i, sealed, h))
		case host.RoleTool:
			text := m.Text
			if m.IsError {
				text = "Error: " + text
			}
			out = append(out, chatMessage{Role: host.RoleTool, Content: text, ToolCallID: m.CallID})
		default:
			said = append(said, m.Text)
		}
	}
	flush()
	return out
}

func chatAssistant(m *host.Message, index int, sealed unsealer, h habits) chatMessage {
	out := chatMessage{Role: host.RoleAssistant, Content: m.Text, chatReasoning: parseOpaque[chatReasoning](sealed.open(index, m.Opaque))}
	if h&fillReasoning != 0 && (out.ReasoningContent == nil || *out.ReasoningContent == "") {
		out.ReasoningContent = new(" ")
	}
	for i, call := range m.Calls {
		c := chatCall{ID: call.ID, Type: "function", chatSignature: parseOpaque[chatSignature](sealed.open(index, call.Opaque))}
		c.Function.Name, c.Function.Arguments = call.Name, cmp.Or(call.Arguments, "{}")
		if h&fillSignatures != 0 && i == 0 && c.ExtraContent == nil {
			c.ExtraContent = jsontext.Value(unsigned)
		}
		out.ToolCalls = append(out.ToolCalls, c)
	}
	return out
}

// parseOpaque returns nothing for data that an orchestrator has damaged.
func parseOpaque[T any](data string) (zero T) {
	if data == "" {
		return zero
	}
	var parsed T
	if json.Unmarshal([]byte(data), &parsed, lenient) != nil {
		return zero
	}
	return parsed
}

// tool is an action as either API takes it.
type tool struct {
	Name        string         `json:"name"`
	Description string         `json:"description,omitzero"`
	Parameters  jsontext.Value `json:"parameters,omitzero"`
	InputSchema jsontext.Value `json:"input_schema,omitzero"`
	Cache       jsontext.Value `json:"cache_control,omitzero"`
}

func chatTools(actions []host.Action) jsontext.Value {
	type function struct {
		Type     string `json:"type"`
		Function tool   `json:"function"`
	}
	tools := make([]function, len(actions))
	for i, action := range actions {
		tools[i] = function{"function", tool{Name: action.Name}}
		tools[i].Function.Parameters, tools[i].Function.Description = offer(action, func(string) bool { return true })
	}
	return protocol.Marshal(tools)
}
