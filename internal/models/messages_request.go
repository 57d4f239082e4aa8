package models

import (
	"cmp"
	"maps"
	"regexp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

const anthropicURL = "https://api.anthropic.com"

// messagesAPI is Anthropic's Messages.
func messagesAPI() *api {
	return &api{
		path: "/v1/messages", tools: toolCache[jsontext.Value]{make: messagesTools}, encode: (*server).encodeMessages,
		collect: func(r Request) collector { return &messagesCollector{to: r} },
	}
}

const (
	// defaultOutputTokens is for an API that requires a limit.
	defaultOutputTokens = 32_000
	leastThinkingBudget = 1024
	cacheMark           = `{"type":"ephemeral"}`
)

type turn struct {
	Role    host.Role `json:"role"`
	Content []block   `json:"content"`
}

// block is a piece of a turn, of any type.
type block struct {
	Type string `json:"type"`
	Text string `json:"text,omitzero"`

	Thinking  *string `json:"thinking,omitzero"`
	Signature *string `json:"signature,omitzero"`
	Data      string  `json:"data,omitzero"`

	ID    string         `json:"id,omitzero"`
	Name  string         `json:"name,omitzero"`
	Input jsontext.Value `json:"input,omitzero"`

	ToolUseID string  `json:"tool_use_id,omitzero"`
	Content   []block `json:"content,omitzero"`
	IsError   bool    `json:"is_error,omitzero"`

	Source *source `json:"source,omitzero"`
	// Chat Completions has these in place of Source.
	ImageURL *chatFile `json:"image_url,omitzero"`
	File     *chatFile `json:"file,omitzero"`

	Cache jsontext.Value `json:"cache_control,omitzero"`
}

// layoutBlock is a block in a reply's opaque data. Thinking must go back in its
// place among the text and the calls, so those are there too, without content.
type layoutBlock struct {
	block
	TextBytes int `json:"text_bytes,omitzero"`
}

// textBlock replaces blank text, which the API refuses.
func textBlock(text string) block {
	if isBlank(text) {
		text = "(empty)"
	}
	return block{Type: "text", Text: text}
}

func (s *server) encodeMessages(r Request, q quirks) body {
	limit := s.outputLimit(r, cmp.Or(s.MaxOutputTokens, min(cmp.Or(s.profile().outputTokens, defaultOutputTokens), defaultOutputTokens)))
	system, from := instructions(r.Messages)
	b := body{fields: map[string]any{
		"model": s.Name, "stream": true, "max_tokens": limit, "messages": messagesTurns(r, from, s.opaqueReader(r.Messages, q)),
	}}
	if !isBlank(system) {
		b.fields["system"] = []block{{Type: "text", Text: system, Cache: jsontext.Value(cacheMark)}}
	}
	if r.Actions.Len() > 0 {
		b.tools = s.usual.tools.get(r.Actions)
	} else if called := calledActions(r.Messages); len(called) > 0 {
		// Calls in the history need their tools declared, even if none may be used now.
		b.tools, b.fields["tool_choice"] = messagesTools(called), jsontext.Value(`{"type":"none"}`)
	}

	config := map[string]any{}
	thinking, effort := s.thinking(q, limit)
	if thinking != nil {
		b.fields["thinking"] = thinking
	}
	if effort != "" {
		config["effort"] = effort
	}
	if r.format.schema != nil {
		config["format"] = map[string]any{"type": "json_schema", "schema": r.format.schema}
	}
	if len(config) > 0 {
		b.fields["output_config"] = config
	}
	return b
}

// thinking returns the request's thinking field and effort. Either may be empty.
func (s *server) thinking(q quirks, limit int) (field map[string]any, effort string) {
	switch effort = (q | noMinimal).effort(s.Thinking); {
	case effort == "" && !s.profile().thinksByDefault:
		return nil, ""
	case effort == "none" && q&offBetweenTools != 0:
		return map[string]any{"type": "between_tools"}, ""
	case effort == "none":
		return map[string]any{"type": "disabled"}, ""
	case q&thinkingBudget == 0 && q&noSummary != 0:
		return map[string]any{"type": "adaptive"}, effort
	case q&thinkingBudget == 0:
		// Without display, current models send a signature and no text.
		return map[string]any{"type": "adaptive", "display": "summarized"}, effort
	case q&forgetReasoning != 0 || limit <= leastThinkingBudget || effort == "":
		// These models cannot think in a turn whose earlier thinking is gone.
		return nil, ""
	}
	// Each effort doubles the budget.
	budget := leastThinkingBudget << max(slices.Index(efforts, s.Thinking)-1, 0)
	return map[string]any{"type": "enabled", "budget_tokens": max(min(budget, limit*3/4), leastThinkingBudget)}, ""
}

func messagesTurns(r Request, from int, stored opaqueReader) []turn {
	var out []turn
	for i, m := range turns(r.Messages, from) {
		if m.Role == host.RoleAssistant {
			out = append(out, turn{host.RoleAssistant, assistantBlocks(m, parseOpaque[[]layoutBlock](stored.read(i, m.Opaque)))})
			continue
		}
		blocks := messagesBlocks(m.Text, r.filesOf(i))
		if m.Role == host.RoleTool {
			blocks = []block{{Type: "tool_result", ToolUseID: m.CallID, Content: blocks, IsError: m.IsError}}
		}
		if n := len(out); n > 0 && out[n-1].Role == host.RoleUser {
			out[n-1].Content = append(out[n-1].Content, blocks...)
		} else {
			out = append(out, turn{host.RoleUser, blocks})
		}
	}
	// The last mark writes the cache. The one before it is where the last
	// request wrote, which the server would not find from far away.
	for i := len(out) - 1; i >= max(len(out)-3, 0); i -= 2 {
		out[i].Content[len(out[i].Content)-1].Cache = jsontext.Value(cacheMark)
	}
	return out
}

func assistantBlocks(m *host.Message, layout []layoutBlock) (blocks []block) {
	rest := messageParts{m.Text, m.Calls}
	addText := func(size int) {
		if piece := rest.takeText(size); !isBlank(piece) {
			blocks = append(blocks, textBlock(piece))
		}
	}
	addCalls := func(count int) {
		for _, call := range rest.takeCalls(count) {
			blocks = append(blocks, block{Type: "tool_use", ID: call.ID, Name: call.Name, Input: jsontext.Value(cmp.Or(call.Arguments, "{}"))})
		}
	}
	for _, p := range layout {
		switch p.Type {
		case "text":
			addText(p.TextBytes)
		case "tool_use":
			addCalls(1)
		case "thinking", "redacted_thinking":
			blocks = append(blocks, block{Type: p.Type, Thinking: p.Thinking, Signature: p.Signature, Data: p.Data})
		}
	}
	addText(len(m.Text))
	addCalls(len(m.Calls))
	if n := len(blocks); n == 0 || blocks[n-1].Type != "text" && blocks[n-1].Type != "tool_use" {
		blocks = append(blocks, textBlock(""))
	}
	return blocks
}

func calledActions(messages []host.Message) (actions []host.Action) {
	names := map[string]bool{}
	for i := range messages {
		for _, call := range messages[i].Calls {
			names[call.Name] = true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		actions = append(actions, host.Action{Name: name})
	}
	return actions
}

func messagesTools(actions []host.Action) jsontext.Value {
	allowed := regexp.MustCompile(`^[a-zA-Z0-9_.-]{1,64}$`)
	tools := make([]tool, len(actions))
	for i, action := range actions {
		tools[i].Name = action.Name
		tools[i].InputSchema, tools[i].Description = offer(action, allowed.MatchString)
	}
	tools[len(tools)-1].Cache = jsontext.Value(cacheMark)
	return protocol.Marshal(tools)
}
