package models

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

const responsesPath = "/responses"

// responsesAPI is OpenAI's Responses API. It is used without state on the
// server: each request carries the whole conversation, with its encrypted reasoning.
func responsesAPI() *api {
	return &api{
		path: responsesPath, tools: toolCache[jsontext.Value]{make: responsesTools}, encode: (*server).encodeResponses,
		collect: func(r Request) collector { return &responsesCollector{to: r} },
	}
}

// inputItem is an item of a request's input, of any type.
type inputItem struct {
	Type string `json:"type"`

	Role   host.Role `json:"role,omitzero"`
	Phase  string    `json:"phase,omitzero"`
	Status string    `json:"status,omitzero"`
	// Content is a message's text, or the list of parts that a message with an ID must have.
	Content any `json:"content,omitzero"`

	CallID    string `json:"call_id,omitzero"`
	Name      string `json:"name,omitzero"`
	Arguments string `json:"arguments,omitzero"`
	// Output is text, or a list of parts if there are files.
	Output any `json:"output,omitzero"`

	ID        string         `json:"id,omitzero"`
	Summary   jsontext.Value `json:"summary,omitzero"`
	Encrypted string         `json:"encrypted_content,omitzero"`
}

// layoutItem is an item in a reply's opaque data. Like a layoutBlock, it holds
// reasoning whole, and only the place of a message or a call.
type layoutItem struct {
	inputItem
	TextBytes int `json:"text_bytes,omitzero"`
}

func (s *server) encodeResponses(r Request, q quirks) body {
	system, from := instructions(r.Messages)
	b := body{fields: map[string]any{
		"model": s.Name, "stream": true, "store": false, "input": responsesInput(r, from, s.opaqueReader(r.Messages, q)),
	}}
	if system != "" {
		b.fields["instructions"] = system
	}
	if r.Actions.Len() > 0 {
		b.tools = s.responses.tools.get(r.Actions)
	}
	if limit := s.outputLimit(r, s.MaxOutputTokens); limit > 0 {
		b.fields["max_output_tokens"] = limit
	}
	if r.Thread != "" && q&noCacheHints == 0 {
		b.fields["prompt_cache_key"] = cacheKey(r.Thread)
	}
	if q&noEncrypted == 0 {
		b.fields["include"] = jsontext.Value(`["reasoning.encrypted_content"]`)
	}
	reasoning, effort := map[string]any{}, q.effort(s.Thinking)
	if effort != "" && (effort != "none" || q&noEncrypted == 0) {
		reasoning["effort"] = effort
	}
	if effort != "none" && q&(noSummary|noEncrypted) == 0 {
		reasoning["summary"] = "auto"
	}
	if len(reasoning) > 0 {
		b.fields["reasoning"] = reasoning
	}
	if r.format.schema != nil {
		format := r.format.openAI()
		format["type"] = "json_schema"
		b.fields["text"] = map[string]any{"format": format}
	}
	return b
}

// cacheKey routes a thread's requests to the machine that has cached their
// start. It is a hash because a thread's id may be private, or too long.
func cacheKey(thread string) string {
	sum := sha256.Sum256([]byte(thread))
	return hex.EncodeToString(sum[:16])
}

func responsesInput(r Request, from int, stored opaqueReader) []inputItem {
	items := make([]inputItem, 0, len(r.Messages)+1)
	for i, m := range turns(r.Messages, from) {
		switch m.Role {
		case host.RoleAssistant:
			items = appendAssistantItems(items, m, parseOpaque[[]layoutItem](stored.read(i, m.Opaque)))
		case host.RoleTool:
			items = append(items, inputItem{Type: "function_call_output", CallID: m.CallID, Output: responsesContent(resultText(m), r.filesOf(i))})
		default:
			items = append(items, inputItem{Type: "message", Role: host.RoleUser, Content: responsesContent(m.Text, r.filesOf(i))})
		}
	}
	return items
}

func appendAssistantItems(items []inputItem, m *host.Message, layout []layoutItem) []inputItem {
	rest, start := messageParts{m.Text, m.Calls}, len(items)
	// An item keeps its id, since the server checks that reasoning is followed by the item that it led to.
	addText := func(size int, id, phase string) {
		piece := rest.takeText(size)
		item := inputItem{Type: "message", Role: host.RoleAssistant, Phase: phase, Content: piece}
		if id != "" {
			item.ID, item.Status = id, "completed"
			item.Content = []map[string]any{{"type": "output_text", "text": piece, "annotations": []string{}}}
		}
		if piece != "" {
			items = append(items, item)
		}
	}
	addCalls := func(count int, id string) {
		for _, call := range rest.takeCalls(count) {
			items = append(items, inputItem{Type: "function_call", ID: id, CallID: call.ID, Name: call.Name, Arguments: cmp.Or(call.Arguments, "{}")})
		}
	}
	for _, item := range layout {
		switch item.Type {
		case "message":
			addText(item.TextBytes, item.ID, item.Phase)
		case "function_call":
			addCalls(1, item.ID)
		case "reasoning":
			items = append(items, inputItem{Type: item.Type, ID: item.ID, Summary: item.Summary, Encrypted: item.Encrypted})
		}
	}
	addText(len(m.Text), "", "")
	addCalls(len(m.Calls), "")
	// The API rejects reasoning that no message or call follows.
	for len(items) > start && items[len(items)-1].Type == "reasoning" {
		items = items[:len(items)-1]
	}
	return items
}

func responsesTools(actions []host.Action) jsontext.Value {
	type function struct {
		Type string `json:"type"`
		tool
		// Strict is sent because the API's default would make every optional argument required.
		Strict bool `json:"strict"`
	}
	tools := make([]function, len(actions))
	for i, action := range actions {
		tools[i] = function{Type: "function", tool: openAITool(action)}
	}
	return protocol.Marshal(tools)
}
