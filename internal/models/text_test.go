package models_test

import (
	"context"
	"strings"
	"testing"

	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/models"
	"github.com/skein/skein/internal/testsupport/standin"
)

// watcher keeps what a client of the live stream would have on its screen.
type watcher struct {
	text, reasoning string
	resets          int
}

func (w *watcher) watch(r models.Request) models.Request {
	r.Text = func(piece string) { w.text += piece }
	r.Reasoning = func(piece string) { w.reasoning += piece }
	r.Reset = func() { *w = watcher{resets: w.resets + 1} }
	return r
}

// inPieces is a model that writes text size characters at a time.
func inPieces(t *testing.T, text string, size int) *models.Set {
	return newSet(t, models.Config{Func: func(_ context.Context, r models.Request) (models.Reply, error) {
		for runes := []rune(text); len(runes) > 0; runes = runes[min(size, len(runes)):] {
			r.Text(string(runes[:min(size, len(runes))]))
		}
		return models.Reply{Text: text}, nil
	}})
}

func TestReasoningIsKeptApartInEveryAPI(t *testing.T) {
	eachAPI(t, func(t *testing.T, api standin.API) {
		r := start(t, api, standin.InOrder(standin.Reply{Reasoning: "Let me think.", Text: "It is 42."}))
		var w watcher
		replied := r.complete(w.watch(models.Request{}))
		equal(t, "logged and streamed", []string{replied.Reasoning, replied.Text, w.reasoning, w.text}, []string{"Let me think.", "It is 42.", "Let me think.", "It is 42."})
		r.restart()
		r.ask(extend(hello(), replied)...)
		equal(t, "sent back", r.last().Messages[1].Reasoning, "Let me think.")
	})
}

func TestContentInParts(t *testing.T) {
	for _, parts := range [][]string{
		{`{"content":[{"type":"thinking","thinking":[{"type":"text","text":"Hm"}]}]}`, `{"content":[{"type":"text","text":"H"}]}`, `{"content":"i"}`},
		{`{"content":[{"type":"thinking","thinking":"Hm"},{"type":"image_url","image_url":{}},{"type":"text","text":"Hi"}]}`},
		{`{"content":[{"type":"reasoning","summary":[{"type":"summary_text","text":"Hm"}]},"Hi"]}`},
		{`{"reasoning":"Hm","reasoning_details":[{"type":"reasoning.text","text":"Hm"}],"content":null}`, `{"content":{"type":"text","text":"Hi"}}`},
	} {
		replied := start(t, standin.OpenAI, standin.InOrder(deltas("stop", parts...))).ask()
		equal(t, parts[0], replied.Reasoning+"|"+replied.Text, "Hm|Hi")
	}
}

func TestThinkTags(t *testing.T) {
	const code = "```repl\nCall(\"write\", nil)\n```"
	for text, want := range map[string]string{
		"<think>" + code + "</think>I changed nothing.":  code + "|I changed nothing.",
		"\n<think>\nHm\n</think>\n\nYes":                 "Hm|Yes",
		"<think></think>Yes":                             "|Yes",
		"<think>" + code:                                 code + "|",
		code + "</think>No.":                             code + "|No.",
		"Hm, ```repl\nx\n</think>\nNo.":                  "Hm, ```repl\nx|No.",
		"I skip the `<think>` tag\n</think>\n\nNo.":      "I skip the `<think>` tag|No.",
		"Wait.\n<think>" + code + "</think>\nNo.":        code + "|Wait.\nNo.",
		"Hm.\n<thinking>" + code + "</thinking>No.":      code + "|Hm.\nNo.",
		"<reasoning>" + code + "</reasoning>No.":         code + "|No.",
		"[THINK]Hm[/THINK]Yes":                           "Hm|Yes",
		"◁think▷Hm◁/think▷Yes":                           "Hm|Yes",
		"<thinking>Hm</thinking> Use `</think>` to end.": "Hm|Use `</think>` to end.",
		// Answers that only speak of the tags.
		"Strip all up to </think> from it.":        "",
		"Qwen writes <think>this</think> first.":   "",
		"Like so:\n```\n<think>a</think>b\n```":    "",
		`{"text":"Done.</think>"}`:                 "",
		"Claude writes <thinking>this</thinking>.": "",
		"<thin>ice</thin>":                         "",
		"<thi":                                     "",
		"The tags are `<think>` and \"</think>\".": "",
	} {
		if want == "" {
			want = "|" + text
		}
		for _, size := range []int{1, 3, len(text)} {
			var w watcher
			replied := inPieces(t, text, size).Complete(t.Context(), "", w.watch(models.Request{}))
			equal(t, "reply", replied.Reasoning+"|"+replied.Text, want)
			equal(t, "stream", strings.TrimSpace(w.reasoning)+"|"+w.text, want)
		}
	}
}

func TestAMissingOpeningTagIsLearned(t *testing.T) {
	set := inPieces(t, "Hm.\n</think>\n\nYes", 2)
	for _, resets := range []int{1, 0} {
		var w watcher
		set.Complete(t.Context(), "", w.watch(models.Request{}))
		equal(t, "text", w.text, "Yes")
		equal(t, "resets", w.resets, resets)
	}
}

func TestCallsWrittenAsText(t *testing.T) {
	tools := host.NewSurface("s", []host.Action{{Name: "read", Parameters: `{"properties":{"path":{"type":"string"},"n":{"type":"integer"}}}`}})
	const call, one = `{"name": "read", "arguments": {"path":"1"}}`, `read{"path":"1"}`
	for text, want := range map[string]string{
		call: one,
		"<tool_call>\n" + call + "\n</tool_call>": one,
		"<tool_call>" + call:                      one,
		"<think>Hm</think><tool_call>" + call + "</tool_call>\n<tool_call>" + call + "</tool_call>": one + one,
		"```json\n" + call + "\n```":                                                                                                 one,
		"[TOOL_CALLS] [" + call + "," + call + "]":                                                                                   one + one,
		`[TOOL_CALLS]read[ARGS]{"path":"1"}`:                                                                                         one,
		`<|python_tag|>{"type":"function","name":"read","parameters":{"path":"1"}}`:                                                  one,
		`<function=read>{"path":"1"}</function>`:                                                                                     one,
		`{"tool_calls":[{"function":{"name":"read","arguments":"{\"path\":\"1\"}"}}]}`:                                               one,
		"<tool_call>read\n<arg_key>path</arg_key>\n<arg_value>1</arg_value>\n</tool_call>":                                           one,
		"<tool_call>\n<function=read>\n<parameter=path>\n1\n</parameter>\n<parameter=n>\n2\n</parameter>\n</function>\n</tool_call>": `read{"n":2,"path":"1"}`,
		// Answers.
		"Write " + call: "",
		"<tool_call>" + call + "</tool_call> is the form.":       "",
		"```json\n" + call + "\n```\nThat is how.":               "",
		`{"name": "Ann", "arguments": {}}`:                       "",
		`{"name": "read"}`:                                       "",
		`{"name": "read", "description": "x", "parameters": {}}`: "",
		"[]":                 "",
		"```repl\nread\n```": "",
	} {
		var w watcher
		replied := inPieces(t, text, 4).Complete(t.Context(), "", w.watch(models.Request{Actions: tools}))
		got, wantText := "", ""
		for _, c := range replied.Calls {
			got += c.Name + c.Arguments
		}
		if want == "" {
			wantText = text
		}
		equal(t, text, []string{got, replied.Text, w.text}, []string{want, wantText, wantText})
	}
	structured := inPieces(t, call, 4).Complete(t.Context(), "", models.Request{Actions: tools, OutputSchema: `{"type":"object"}`})
	equal(t, "a structured answer", structured.Text, call)
}
