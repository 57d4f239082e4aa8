package models

import (
	"bytes"
	"cmp"
	"reflect"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

type chatChunk struct {
	Error       jsontext.Value `json:"error"`
	Object      string         `json:"object"`
	Fingerprint jsontext.Value `json:"system_fingerprint"`
	Choices     []chatChoice   `json:"choices"`
	Usage       struct {
		PromptTokens     int `json:"prompt_tokens"`
		CompletionTokens int `json:"completion_tokens"`
		TotalTokens      int `json:"total_tokens"`
		CacheHitTokens   int `json:"prompt_cache_hit_tokens"` // DeepSeek
		Details          struct {
			CachedTokens     int `json:"cached_tokens"`
			CacheWriteTokens int `json:"cache_write_tokens"`
		} `json:"prompt_tokens_details"`
		Cost jsontext.Value `json:"cost"` // OpenRouter
	} `json:"usage"`
}

type chatChoice struct {
	Delta        chatDelta      `json:"delta"`
	Message      *chatDelta     `json:"message"`
	FinishReason string         `json:"finish_reason"`
	Error        jsontext.Value `json:"error"`
}

type chatDelta struct {
	Content   chatContent     `json:"content"`
	Refusal   string          `json:"refusal"`
	ToolCalls []chatCallDelta `json:"tool_calls"`
	chatReasoning
}

// chatContent is a string, or a list of parts as Mistral and others send.
type chatContent struct{ text, reasoning string }

// UnmarshalJSON sorts the parts into text and reasoning, and skips those of other types.
func (c *chatContent) UnmarshalJSON(raw []byte) error {
	if raw[0] != '[' && raw[0] != '{' {
		return unmarshal(raw, &c.text)
	}
	for _, part := range gjson.ParseBytes(raw).Array() {
		if kind := part.Get("type").Str; strings.HasPrefix(kind, "think") || strings.HasPrefix(kind, "reasoning") || part.Get("thought").Bool() {
			c.reasoning += partText(part)
		} else {
			c.text += partText(part)
		}
	}
	return nil
}

// partText returns the text in a part, or in the parts that it holds.
func partText(part gjson.Result) (text string) {
	if !part.IsObject() {
		return part.Str
	}
	for _, field := range []string{"text", "refusal", "thinking", "reasoning", "summary"} {
		for _, inner := range part.Get(field).Array() {
			text += cmp.Or(inner.Str, inner.Get("text").Str)
		}
	}
	return text
}

func detailsText(details []jsontext.Value) (text string) {
	for _, detail := range details {
		text += partText(gjson.ParseBytes(detail))
	}
	return text
}

// chatCollector builds a reply from Chat Completions chunks.
type chatCollector struct {
	to     Request
	chunks chunkDecoder

	text strings.Builder
	// thoughts is the readable reasoning, whichever field it came in.
	thoughts strings.Builder
	calls    callCollector
	finish   host.Finish
	refused  bool
	// ollama says that the server has named itself as Ollama.
	ollama  bool
	usage   protocol.Usage
	written int
	kept    int

	reasoningContent *strings.Builder
	reasoning        strings.Builder
	details          []*reasoningDetail
	extraContent     jsontext.Value
}

func (c *chatCollector) size() int { return c.kept + c.calls.kept }

func (c *chatCollector) add(data []byte) (last bool, err error) {
	if bytes.Equal(data, []byte("[DONE]")) {
		return true, nil
	}
	chunk, err := c.chunks.decode(data)
	if err != nil {
		return false, err
	}
	c.ollama = c.ollama || string(chunk.Fingerprint) == `"fp_ollama"`
	// Each count is a running total, so the last one holds.
	if u := chunk.Usage; u.PromptTokens > 0 || u.CompletionTokens > 0 {
		c.usage = protocol.Usage{
			InputTokens: u.PromptTokens, OutputTokens: u.CompletionTokens, CachedTokens: cmp.Or(u.Details.CachedTokens, u.CacheHitTokens),
		}
		if u.PromptTokens > 0 { // Gemini counts reasoning only in the total.
			c.usage.OutputTokens = max(u.CompletionTokens, u.TotalTokens-u.PromptTokens)
		}
		c.usage.USD, _ = strconv.ParseFloat(string(u.Cost), 64)
		c.written = u.Details.CacheWriteTokens
	}
	if present(chunk.Error) || chunk.Object == "error" {
		return false, classify(0, data)
	}
	if len(chunk.Choices) == 0 {
		return false, nil
	}
	choice := &chunk.Choices[0]
	if present(choice.Error) {
		return false, classify(0, []byte(`{"error":`+string(choice.Error)+`}`))
	}
	c.addDelta(&choice.Delta)
	if choice.Message != nil && c.size() == 0 {
		c.addDelta(choice.Message)
	}
	return false, c.end(choice.FinishReason)
}

func present(value jsontext.Value) bool { return len(value) > 0 && value.Kind() != 'n' }

func (c *chatCollector) addDelta(d *chatDelta) {
	thought := cmp.Or(*cmp.Or(d.ReasoningContent, new("")), d.Reasoning, d.Content.reasoning, detailsText(d.ReasoningDetails))
	c.thoughts.WriteString(thought)
	c.to.Reasoning(thought)
	c.kept += len(d.Content.reasoning)

	piece := d.Content.text + d.Refusal
	c.refused = c.refused || d.Refusal != ""
	c.text.WriteString(piece)
	c.to.Text(piece)
	for i := range d.ToolCalls {
		c.calls.add(&d.ToolCalls[i])
	}

	c.reasoning.WriteString(d.Reasoning)
	c.kept += len(piece) + len(d.Reasoning)
	if d.ReasoningContent != nil {
		c.reasoningContent = cmp.Or(c.reasoningContent, new(strings.Builder))
		c.reasoningContent.WriteString(*d.ReasoningContent)
		c.kept += len(*d.ReasoningContent)
	}
	for _, detail := range d.ReasoningDetails {
		c.addDetail(detail)
	}
	if present(d.ExtraContent) {
		c.extraContent = d.ExtraContent
	}
}

func (c *chatCollector) end(reason string) error {
	switch reason = strings.ToLower(reason); {
	case reason == "":
	case reason == "error", reason == "abort", reason == "insufficient_system_resource", strings.Contains(reason, "malformed"):
		return transient("the server gave up on the reply, with the finish reason %q", reason)
	case reason == "model_context_window_exceeded", reason == "model_length":
		return windowFull()
	case strings.Contains(reason, "length"), reason == "max_tokens":
		c.finish = host.FinishLength
	case strings.HasPrefix(reason, "content_filter"), reason == "safety", reason == "recitation", reason == "refusal":
		c.finish = host.FinishRefusal
	default:
		// A later "stop" does not undo a cut.
		c.finish = cmp.Or(c.finish, host.FinishDone)
	}
	return nil
}

func (c *chatCollector) reply() (Reply, int) {
	reply := Reply{Text: c.text.String(), Reasoning: c.thoughts.String(), Calls: c.calls.list(), Finish: c.finish, Usage: c.usage}
	if c.refused && c.finish != "" {
		reply.Finish = host.FinishRefusal
	}
	reasoning := chatReasoning{Reasoning: c.reasoning.String(), ExtraContent: c.extraContent}
	if c.reasoningContent != nil {
		reasoning.ReasoningContent = new(c.reasoningContent.String())
	}
	for _, detail := range c.details {
		reasoning.ReasoningDetails = append(reasoning.ReasoningDetails, detail.whole())
	}
	reply.Opaque = opaqueText(reasoning)
	return reply, c.written
}

// opaqueText returns "" for a value with nothing in it.
func opaqueText[T any](value T) string {
	if reflect.ValueOf(&value).Elem().IsZero() {
		return ""
	}
	data, err := json.Marshal(value, lenient, json.Deterministic(true))
	if err != nil || string(data) == "{}" {
		return ""
	}
	return string(data)
}

// reasoningDetail is one of OpenRouter's blocks of reasoning. Its text comes in
// pieces, and its signature holds only for the whole.
type reasoningDetail struct {
	fields map[string]jsontext.Value
	// textField is "text" or "summary", or "" for a block that comes whole.
	textField string
	text      strings.Builder
}

func (c *chatCollector) addDetail(raw jsontext.Value) {
	fields := parseOpaque[map[string]jsontext.Value](string(raw))
	if fields == nil {
		return
	}
	kind := strings.TrimPrefix(argumentText(fields["type"]), "reasoning.")
	if kind != "text" && kind != "summary" {
		c.details = append(c.details, &reasoningDetail{fields: fields})
		c.kept += len(raw)
		return
	}
	piece := argumentText(fields[kind])
	if n := len(c.details); n == 0 || !c.details[n-1].continues(kind, fields["index"], piece) {
		c.details = append(c.details, &reasoningDetail{fields: fields, textField: kind})
		c.kept += len(raw) - len(piece)
	}
	detail := c.details[len(c.details)-1]
	detail.text.WriteString(piece)
	c.kept += len(piece)
	for name, value := range fields {
		if argumentText(detail.fields[name]) == "" && present(value) {
			c.kept += len(value) - len(detail.fields[name])
			detail.fields[name] = value
		}
	}
}

func (d *reasoningDetail) continues(kind string, index jsontext.Value, piece string) bool {
	signed := argumentText(d.fields["signature"]) != ""
	return d.textField == kind && (index == nil || bytes.Equal(d.fields["index"], index)) && (!signed || piece == "")
}

func (d *reasoningDetail) whole() jsontext.Value {
	if d.text.Len() > 0 {
		d.fields[d.textField] = protocol.Marshal(d.text.String())
	}
	return jsontext.Value(cmp.Or(opaqueText(d.fields), "{}"))
}
