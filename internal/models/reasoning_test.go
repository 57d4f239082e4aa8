package models_test

import (
	"bytes"
	"net/http"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/models"
	"github.com/skein/skein/internal/testsupport/standin"
)

func TestReasoningGoesBackAfterRestart(t *testing.T) {
	const call = `{"tool_calls":[{"id":"a","function":{"name":"f","arguments":"{}"}}]}`
	for name, c := range map[string]struct {
		parts      []string
		path, want string
	}{
		"DeepSeek and llama.cpp": {[]string{`{"reasoning_content":"Let "}`, `{"reasoning_content":"me"}`, call}, "reasoning_content", `"Let me"`},
		"DeepSeek, empty":        {[]string{`{"reasoning_content":""}`, call}, "reasoning_content", `""`},
		"Ollama and vLLM":        {[]string{`{"reasoning":"Let "}`, `{"reasoning":"me"}`, call}, "reasoning", `"Let me"`},
		"Gemini": {
			[]string{`{"tool_calls":[{"id":"a","function":{"name":"f","arguments":"{}"},"extra_content":{"google":{"thought_signature":"Ej+/="}}}]}`},
			"tool_calls.0.extra_content", `{"google":{"thought_signature":"Ej+/="}}`,
		},
		"a signature on the call itself": {
			[]string{`{"tool_calls":[{"id":"a","function":{"name":"f"},"thought_signature":"Ej"}]}`}, "tool_calls.0.thought_signature", `"Ej"`,
		},
		"OpenRouter": {
			[]string{
				`{"reasoning_details":[{"type":"reasoning.text","text":"Let ","signature":"","index":0}]}`,
				`{"reasoning_details":[{"type":"reasoning.text","text":"me","index":0}]}`,
				`{"reasoning_details":[{"type":"reasoning.text","signature":"S","index":0}]}`,
				`{"reasoning_details":[{"type":"reasoning.encrypted","data":"X","index":0}]}`, call,
			},
			"reasoning_details", `[{"index":0,"signature":"S","text":"Let me","type":"reasoning.text"},{"data":"X","index":0,"type":"reasoning.encrypted"}]`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, standin.OpenAI, standin.InOrder(deltas("tool_calls", c.parts...)))
			messages := extend(hello(), r.ask())
			r.restart()
			r.ask(messages...)
			equal(t, c.path, r.sent("messages.1."+c.path), c.want)

			r.config.Name = "another"
			r.restart()
			r.ask(messages...)
			equal(t, "sent to another model", r.sent("messages.1."+c.path), "")
		})
	}
}

func TestThinkingBlocksKeepTheirPlaces(t *testing.T) {
	blocks := `[{"type":"thinking","thinking":"","signature":"` + standin.Sign("") + `"},{"type":"text","text":"Oné."},` +
		`{"type":"tool_use","id":"a","name":"f","input":{}},{"type":"redacted_thinking","data":"X"},` +
		`{"type":"thinking","thinking":"Hm","signature":"` + standin.Sign("Hm") + `"},{"type":"text","text":"Two."},{"type":"tool_use","id":"b","name":"f","input":{}}]`
	r := start(t, standin.Anthropic, standin.InOrder(standin.Reply{Body: `{"type":"message","stop_reason":"tool_use","content":` + blocks + `}`}))
	messages := extend(hello(), r.ask())
	r.restart()
	r.ask(messages...)
	equal(t, "blocks", r.sent("messages.1.content"), blocks)
}

func TestUnsignedThinkingIsNotKept(t *testing.T) {
	r := start(t, standin.Anthropic, standin.InOrder(standin.Reply{Chunks: standin.Data(
		`{"type":"content_block_start","index":0,"content_block":{"type":"thinking","thinking":"Let me"}}`,
		`{"type":"message_delta","delta":{"stop_reason":"max_tokens"}}`,
	)}))
	equal(t, "opaque", r.ask().Opaque, "")
}

// Anthropic ties thinking to the messages before it, which compaction changes.
func TestRejectedReasoningIsLeftOutFromThenOn(t *testing.T) {
	r := start(t, standin.Anthropic, func(request standin.Request) standin.Reply {
		switch {
		case request.Turn() == 0:
			return standin.Reply{Reasoning: "stale", Text: "One."}
		case bytes.Contains(request.Body, []byte("stale")):
			return standin.Error(http.StatusBadRequest, "invalid_request_error", "messages.1.content.0: Invalid `signature` in `thinking` block")
		}
		return standin.Reply{Reasoning: "fresh", Text: "Two."}
	})
	messages := extend(hello(), r.ask())
	messages = extend(messages, r.ask(messages...))
	r.restart()
	r.ask(messages...)
	equal(t, "requests", len(r.Requests()), 4)
	sent := r.last().Messages
	equal(t, "reasoning", []string{sent[1].Reasoning, sent[3].Reasoning}, []string{"", "fresh"})
}

func TestQuirksAreLearnedOnce(t *testing.T) {
	history := append(hello(),
		host.Message{Role: host.RoleAssistant, Calls: []host.Call{{ID: "a", Name: "f", Arguments: "{}"}}, Opaque: `openai/m {"reasoning":"Hm"}`},
		host.Result{CallID: "a", Output: "ok"}.Message())
	for _, c := range []struct {
		api                        standin.API
		thinking, path, want, says string
	}{
		{standin.OpenAI, "", "reasoning_effort", "none", "Function tools with reasoning_effort are not supported for m in /v1/chat/completions."},
		{standin.OpenAI, "", "max_completion_tokens", "4000", "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."},
		{standin.OpenAI, "", "stream_options", "", "Unrecognized request argument supplied: stream_options"},
		{standin.OpenAI, "", "messages.1.reasoning_content", " ", "The `reasoning_content` in the thinking mode must be passed back to the API."},
		{standin.OpenAI, "", "messages.1.reasoning", "", "'messages.1' : property 'reasoning' is unsupported"},
		{
			standin.OpenAI, "", "messages.1.tool_calls.0.extra_content.google.thought_signature", "skip_thought_signature_validator",
			"Function call is missing a thought_signature in functionCall parts.",
		},
		{standin.OpenAI, "", "messages.1.tool_calls.0.id", "ca978112c", "Tool call id was a but must be a-z, A-Z, 0-9, with a length of 9."},
		{standin.Responses, "", "reasoning.summary", "", "Your organization must be verified to generate reasoning summaries."},
		{standin.Responses, "off", "reasoning.effort", "low", "Unsupported value: 'none' is not supported with the 'm' model."},
		{standin.Anthropic, "off", "thinking.type", "between_tools", `To turn thinking off on this model, send "thinking": {"type": "between_tools"}`},
		{standin.Anthropic, "high", "thinking.budget_tokens", "3000", "adaptive thinking is not supported on this model"},
	} {
		t.Run(c.path, func(t *testing.T) {
			r := start(t, c.api, func(request standin.Request) standin.Reply {
				if gjson.GetBytes(request.Body, c.path).String() != c.want {
					return standin.Error(http.StatusBadRequest, "invalid_request_error", c.says)
				}
				return standin.Reply{Text: "Fine."}
			}, func(config *models.Config) { config.MaxOutputTokens, config.Thinking = 4000, c.thinking })
			r.ask(history...)
			r.ask(history...)
			equal(t, "requests", len(r.Requests()), 3)
		})
	}
}

func TestChosenEffortIsNotGivenUp(t *testing.T) {
	refusal := standin.Error(http.StatusBadRequest, "invalid_request_error", "Function tools with reasoning_effort are not supported for m")
	r := start(t, standin.OpenAI, standin.InOrder(refusal), func(c *models.Config) { c.Thinking = "high" })
	equal(t, "class", r.complete(models.Request{}).Error, host.ModelInvalid)
	equal(t, "effort", r.sent("reasoning_effort"), `"high"`)
}
