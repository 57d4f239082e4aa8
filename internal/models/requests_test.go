package models_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/models"
	"github.com/skein/skein/internal/testsupport/standin"
)

var fine = standin.Reply{Text: "Fine."}

func TestOrderOfMessages(t *testing.T) {
	assistant := func(text string) host.Message { return host.Message{Role: host.RoleAssistant, Text: text} }
	eachAPI(t, func(t *testing.T, api standin.API) {
		r := start(t, api, standin.InOrder(fine))
		r.ask(host.System("A"), host.System("B"), assistant("C"), assistant("D"), host.System("E"), assistant("F"))
		var got []string
		for _, m := range r.last().Messages {
			got = append(got, m.Role+": "+m.Text)
		}
		equal(t, "messages", got, []string{
			"system: A\n\nB", "user: Continue.", "assistant: C", "user: Continue.", "assistant: D", "user: E", "assistant: F", "user: Continue.",
		})
	})
}

// Replies in any API, in any conversation that the kernel can make, must suit all of them.
func TestAnyRepairedConversationIsValid(t *testing.T) {
	texts := []string{"Hi", " ", "\n", "é\x00\"\\", "a\xffb", "two words "}
	handler := func(r standin.Request) standin.Reply {
		reply := standin.Reply{Text: texts[len(r.Body)%len(texts)], Reasoning: []string{"", "Let me think"}[len(r.Body)/7%2]}
		for range len(r.Body) / 3 % 3 {
			reply.Calls = append(reply.Calls, standin.Call{Name: "f", Arguments: `{"a":1}`})
		}
		return reply
	}
	rigs := []*rig{start(t, standin.OpenAI, handler), start(t, standin.Anthropic, handler), start(t, standin.Responses, handler)}
	surfaces := []host.Surface{{}, host.NewSurface("s", []host.Action{{Name: "g", Parameters: `{"type":"object"}`}})}
	step := rapid.Custom(func(t *rapid.T) [3]int {
		return [3]int{rapid.IntRange(0, 7).Draw(t, "kind"), rapid.IntRange(0, len(texts)-1).Draw(t, "text"), rapid.IntRange(0, 1).Draw(t, "surface")}
	})
	for seed := range 150 {
		var messages []host.Message
		for n, s := range rapid.SliceOfN(step, 1, 12).Example(seed) {
			kind, text := s[0], texts[s[1]]
			switch kind {
			case 0, 1, 2:
				messages = append(messages, host.Message{Role: []host.Role{host.RoleSystem, host.RoleUser, host.RoleAssistant}[kind], Text: text})
			case 3: // An orchestrator edits the conversation.
				if i := slices.IndexFunc(messages, func(m host.Message) bool { return m.Opaque != "" }); i >= 0 {
					messages[i].Text, messages[i].Opaque = text, messages[i].Opaque[:len(messages[i].Opaque)-s[2]]
				}
			default:
				before := slices.Clone(messages)
				replied := rigs[kind%3].set.Complete(t.Context(), "", models.Request{Messages: messages, Actions: surfaces[s[2]]})
				if replied.Error != "" {
					t.Fatalf("seed %d: %s\n%+v", seed, replied.Detail, messages)
				}
				equal(t, "the caller's messages", messages, before)
				for i := range replied.Calls {
					replied.Calls[i].ID = fmt.Sprintf("c%d_%d", n, i)
				}
				messages = extend(messages, replied)
				if last := &messages[len(messages)-1]; last.Role == host.RoleTool {
					last.Text, last.IsError = strings.TrimSpace(text), kind > 5
				}
			}
		}
	}
}

func TestRequestsKeepTheirPrefix(t *testing.T) {
	marks := regexp.MustCompile(`,"cache_control":\{"type":"ephemeral"\}`)
	eachAPI(t, func(t *testing.T, api standin.API) {
		r := start(t, api, standin.InOrder(standin.Reply{Reasoning: "Hm", Calls: []standin.Call{{Name: "f", Arguments: `{"b":1,"a":2}`}}}))
		messages, previous := []host.Message{host.System("Be brief."), host.User("Hi")}, ""
		for range 4 {
			messages = extend(messages, r.complete(models.Request{Messages: messages, Actions: surface(2)}))
			sent := marks.ReplaceAllString(r.sent("tools")+r.sent("system")+strings.TrimSuffix(r.sent("messages")+r.sent("input"), "]"), "")
			if !strings.HasPrefix(sent, previous) {
				t.Fatalf("%s\ndoes not start with\n%s", sent, previous)
			}
			previous = sent
		}
		if api == standin.Anthropic {
			equal(t, "cache marks", len(marks.FindAll(r.last().Body, -1)), 4)
			contains(t, r.sent("messages.6"), "cache_control")
		}
	})
}

func surface(size int) host.Surface {
	actions := make([]host.Action, size)
	for i := range actions {
		actions[i] = host.Action{
			Name: fmt.Sprintf("tool_%04d", i), Description: strings.Repeat("Looks an order up. ", 10),
			Parameters: `{"type":"object","properties":{"order":{"type":"string","description":"The order's id."},"full":{"type":"boolean"}},"required":["order"]}`,
		}
	}
	return host.NewSurface(fmt.Sprint("surface", size), actions)
}

func TestNarrowedSurfacesShareAnID(t *testing.T) {
	eachAPI(t, func(t *testing.T, api standin.API) {
		r := start(t, api, standin.InOrder(fine))
		for _, names := range [][]string{{"tool_0000", "tool_0001"}, {"tool_0000"}, {"tool_0001"}, nil} {
			r.complete(models.Request{Actions: surface(2).Only(names)})
			equal(t, "tools", r.last().Tools, names)
		}
	})
}

func TestSchemas(t *testing.T) {
	for name, c := range map[string]struct{ schema, want, note string }{
		"kept as written": {`{"type":"object","properties":{"z":{"maximum":18446744073709551615},"a":{"oneOf":[{},{}]}}}`, "", ""},
		"empty":           {`{}`, `{"properties":{},"type":"object"}`, ""},
		"no JSON":         {``, `{"type":"object","properties":{}}`, ""},
		"oneOf": {
			`{"oneOf":[{"properties":{"k":{"const":1},"a":{}},"required":["a"]},{"properties":{"k":{"const":2}}}]}`,
			`{"properties":{"a":{},"k":{"anyOf":[{"const":1},{"const":2}]}},"type":"object"}`, "oneOf",
		},
		"allOf and a circular $ref": {
			`{"allOf":[{"$ref":"#/$defs/A"}],"$defs":{"A":{"properties":{"a":{}},"required":["a"],"anyOf":[{"$ref":"#"}]}}}`,
			`{"$defs":{"A":{"properties":{"a":{}},"required":["a"],"anyOf":[{"$ref":"#"}]}},"properties":{"a":{}},"required":["a"],"type":"object"}`, "allOf",
		},
		"an array with no items, and old drafts": {
			`{"type":"object","properties":{"a":{"type":"array","required":true},"b":{"type":"array","items":[{"type":"array"}]}}}`,
			`{"properties":{"a":{"items":{},"type":"array"},"b":{"items":{},"prefixItems":[{"items":{},"type":"array"}],"type":"array"}},"type":"object"}`, "",
		},
	} {
		t.Run(name, func(t *testing.T) {
			for api, paths := range map[standin.API][2]string{
				standin.OpenAI: {"function.parameters", "function.description"}, standin.Anthropic: {"input_schema", "description"},
			} {
				r := start(t, api, standin.InOrder(fine))
				r.complete(models.Request{Actions: host.NewSurface("s", []host.Action{{Name: "f", Parameters: c.schema}})})
				if c.want == "" {
					c.want = c.schema
				}
				equal(t, "schema", r.sent("tools.0."+paths[0]), c.want)
				contains(t, r.sent("tools.0."+paths[1]), c.note)
			}
		})
	}
	t.Run("a property's name that Anthropic refuses", func(t *testing.T) {
		r := start(t, standin.Anthropic, standin.InOrder(fine))
		r.complete(models.Request{Actions: host.NewSurface("s", []host.Action{{
			Name: "f", Parameters: `{"type":"object","properties":{"$top":{},"a":{}},"required":["$top"],"additionalProperties":false}`,
		}})})
		equal(t, "schema", r.sent("tools.0.input_schema"), `{"properties":{"a":{}},"type":"object"}`)
		contains(t, r.sent("tools.0.description"), "$top")
	})
}

func TestSettingsReachTheServer(t *testing.T) {
	for _, c := range []struct {
		api                        standin.API
		name, thinking, path, want string
	}{
		{standin.OpenAI, "m", "off", "[reasoning_effort,temperature]", `["none",0.5]`},
		{standin.OpenAI, "m", "", "[reasoning_effort,max_tokens]", `[]`},
		{standin.Anthropic, "m", "off", "[thinking,temperature]", `[{"type":"disabled"},0.5]`},
		{standin.Anthropic, "claude-sonnet-5", "high", "[thinking,output_config,max_tokens]", `[{"display":"summarized","type":"adaptive"},{"effort":"high"},32000]`},
		{standin.Anthropic, "claude-sonnet-5-5", "off", "[thinking,temperature]", `[{"type":"between_tools"}]`},
		{standin.Anthropic, "claude-opus-5-5", "off", "[thinking.type,output_config,temperature]", `["adaptive",{"effort":"low"}]`},
		{standin.Responses, "gpt-6-astra", "off", "[reasoning,temperature]", `[{"effort":"low","summary":"auto"}]`},
		{standin.Responses, "gpt-6-sol", "off", "[reasoning,temperature]", `[{"effort":"none"},0.5]`},
		{standin.Responses, "gpt-4.1", "", "[reasoning,include,temperature]", `[0.5]`},
		{standin.Anthropic, "claude-haiku-4-5", "medium", "thinking", `{"budget_tokens":4096,"type":"enabled"}`},
	} {
		r := start(t, c.api, standin.InOrder(fine), func(config *models.Config) {
			config.Name, config.Thinking = c.name, c.thinking
			config.Extra, config.Headers = map[string]any{"temperature": 0.5}, map[string]string{"x-title": "skein"}
		})
		r.ask()
		equal(t, c.path, r.sent(c.path), c.want)
		equal(t, "header", r.last().Header.Get("X-Title"), "skein")
	}
}
