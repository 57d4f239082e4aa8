package standin

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const maxCacheMarks = 4

type messagesRequest struct {
	Model     string `json:"model"`
	MaxTokens int    `json:"max_tokens"`
	Stream    bool   `json:"stream"`
	System    blocks `json:"system"`
	Messages  []struct {
		Role    string `json:"role"`
		Content blocks `json:"content"`
	} `json:"messages"`
	Tools []struct {
		Name        string         `json:"name"`
		Description string         `json:"description"`
		InputSchema wireSchema     `json:"input_schema"`
		Cache       jsontext.Value `json:"cache_control"`
	} `json:"tools"`
	ToolChoice *struct {
		Type string `json:"type"`
	} `json:"tool_choice"`
	Thinking struct {
		Type    string `json:"type"`
		Budget  int    `json:"budget_tokens"`
		Display string `json:"display"`
	} `json:"thinking"`
	Output struct {
		Effort string        `json:"effort"`
		Format *outputFormat `json:"format"`
	} `json:"output_config"`
	Rest map[string]jsontext.Value `json:",embed"` //nolint:staticcheck // the linter knows an older name of this option
}

type block struct {
	Type        string         `json:"type"`
	Text        string         `json:"text"`
	Thinking    *string        `json:"thinking"`
	Signature   string         `json:"signature"`
	Data        string         `json:"data"`
	ID          string         `json:"id"`
	Name        string         `json:"name"`
	Input       jsontext.Value `json:"input"`
	ToolUseID   string         `json:"tool_use_id"`
	Content     blocks         `json:"content"`
	Annotations jsontext.Value `json:"annotations"`
	IsError     bool           `json:"is_error"`
	Cache       jsontext.Value `json:"cache_control"`
	fileFields
}

// blocks is content, which the APIs take as a string or as a list.
type blocks []block

func (b *blocks) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if decoder.PeekKind() != '"' {
		return json.UnmarshalDecode(decoder, (*[]block)(b))
	}
	*b = blocks{{Type: "text"}}
	return json.UnmarshalDecode(decoder, &(*b)[0].Text)
}

func (b blocks) text() string {
	var texts []string
	for _, block := range b {
		texts = append(texts, block.Text)
	}
	return strings.Join(texts, "")
}

// ParseAnthropic reads the body of a Messages request, or says why Anthropic's
// strictest model would answer 400. It also insists on a stream, the only form
// in which the stand-in answers this API.
func ParseAnthropic(body []byte) (Request, error) {
	var wire messagesRequest
	if err := json.Unmarshal(body, &wire, json.RejectUnknownMembers(true)); err != nil {
		return Request{API: Anthropic}, err
	}
	r := Request{API: Anthropic, Model: wire.Model, Stream: wire.Stream, Body: body}
	if err := wire.checkSettings(); err != nil {
		return r, err
	}
	names, marks := map[string]bool{}, 0
	for _, tool := range wire.Tools {
		if err := r.addTool(names, tool.Name, tool.InputSchema); err != nil {
			return r, err
		}
		marks += min(len(tool.Cache), 1)
	}
	if wire.ToolChoice != nil && wire.ToolChoice.Type == "none" {
		r.Tools = nil
	}
	add := func(role string, content blocks) error {
		for i, b := range content {
			if err := b.check(role); err != nil {
				return fmt.Errorf("content.%d: %w", i, err)
			}
			if b.Type == "tool_use" && len(wire.Tools) == 0 {
				return errors.New("a request with tool_use blocks must define tools")
			}
			marks += min(len(b.Cache), 1)
		}
		messages, err := content.messages(role)
		r.Messages = append(r.Messages, messages...)
		return err
	}
	if err := add("system", wire.System); err != nil {
		return r, fmt.Errorf("system.%w", err)
	}
	for i, m := range wire.Messages {
		switch {
		case m.Role != []string{"user", "assistant"}[i%2]:
			return r, fmt.Errorf("messages.%d: the roles user and assistant must alternate, starting with user", i)
		case len(m.Content) == 0:
			return r, fmt.Errorf("messages.%d: the content is empty", i)
		case strings.HasSuffix(m.Content[len(m.Content)-1].Type, "thinking"):
			return r, fmt.Errorf("messages.%d: the final block may not be thinking", i)
		}
		if err := add(m.Role, m.Content); err != nil {
			return r, fmt.Errorf("messages.%d.%w", i, err)
		}
	}
	if marks > maxCacheMarks {
		return r, fmt.Errorf("at most %d blocks may have cache_control, not %d", maxCacheMarks, marks)
	}
	if err := checkConversation(r); err != nil {
		return r, err
	}
	if r.Last().Role == "assistant" {
		return r, errors.New("the conversation must end with a user message")
	}
	return r, nil
}

func (wire messagesRequest) checkSettings() error {
	switch {
	case wire.MaxTokens < 1:
		return errors.New("max_tokens is required")
	case !wire.Stream:
		return errors.New("the stand-in only streams")
	case wire.ToolChoice != nil && len(wire.Tools) == 0:
		return errors.New("tool_choice needs tools")
	case !slices.Contains([]string{"", "enabled", "disabled", "between_tools", "adaptive"}, wire.Thinking.Type):
		return fmt.Errorf("thinking.type %q is not known", wire.Thinking.Type)
	case wire.Thinking.Type == "enabled" && (wire.Thinking.Budget < 1024 || wire.Thinking.Budget >= wire.MaxTokens):
		return errors.New("thinking.budget_tokens must be at least 1024, and less than max_tokens")
	}
	return errors.Join(wire.Output.Format.checkAnthropic(), checkFields(wire.Rest, "temperature top_p top_k stop_sequences metadata service_tier cache_control"))
}

func (b block) check(role string) error {
	roles := map[string]string{"text": role, "tool_use": "assistant", "thinking": "assistant", "redacted_thinking": "assistant", "tool_result": "user"}
	if role == "user" || role == "tool" {
		roles["image"], roles["document"] = role, role
	}
	switch {
	case roles[b.Type] != role:
		return fmt.Errorf("a block of type %q may not be in a message of role %s", b.Type, role)
	case b.Type == "text" && strings.TrimSpace(b.Text) == "":
		return errors.New("a text block must hold more than white space")
	case b.Type == "thinking" && (b.Thinking == nil || b.Signature != Sign(*b.Thinking)):
		return errors.New("invalid `signature` in `thinking` block")
	case b.Type == "redacted_thinking" && b.Data == "":
		return errors.New("invalid `data` in `redacted_thinking` block")
	case strings.HasSuffix(b.Type, "thinking") && b.Cache != nil:
		return errors.New("cache_control may not be set on thinking")
	case b.IsError && slices.ContainsFunc(b.Content, func(inner block) bool { return inner.Type != "text" }):
		return errors.New("all content must be of type text if is_error is true")
	case b.IsError && len(b.Content) == 0:
		return errors.New("a result with is_error needs content")
	}
	for _, inner := range b.Content {
		if err := inner.check("tool"); err != nil {
			return err
		}
	}
	return nil
}

// messages returns a turn in the form that all the APIs share.
func (b blocks) messages(role string) (messages []Message, _ error) {
	whole := Message{Role: role, Text: b.text()}
	files, err := b.files(Anthropic)
	if err != nil {
		return nil, err
	}
	for _, block := range b {
		switch {
		case block.Source != nil:
		case block.Type == "tool_result":
			inner, err := block.Content.files(Anthropic)
			if err != nil {
				return nil, err
			}
			messages = append(messages, Message{Role: "tool", Text: block.Content.text(), CallID: block.ToolUseID, Files: inner})
		case block.Type == "tool_use":
			whole.Calls = append(whole.Calls, Call{ID: block.ID, Name: block.Name, Arguments: string(block.Input)})
		case block.Type == "thinking":
			whole.Reasoning += *block.Thinking
		case role != "assistant":
			messages = append(messages, Message{Role: role, Text: block.Text})
		}
	}
	if role == "assistant" {
		return []Message{whole}, nil
	}
	if len(messages) == 0 && len(files) > 0 {
		messages = []Message{{Role: role}}
	}
	if len(files) > 0 {
		messages[len(messages)-1].Files = append(messages[len(messages)-1].Files, files...)
	}
	return messages, nil
}
