package standin_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/skein/skein/internal/testsupport/standin"
)

func TestOpenAIRules(t *testing.T) {
	const user = `{"role":"user","content":"Hi"}`
	call := func(id, name, arguments string) string {
		return fmt.Sprintf(`{"role":"assistant","tool_calls":[{"id":%q,"type":"function","function":{"name":%q,"arguments":%q}}]}`, id, name, arguments)
	}
	result := func(id string) string { return fmt.Sprintf(`{"role":"tool","tool_call_id":%q,"content":"ok"}`, id) }
	body := func(more string, messages ...string) string {
		return `{"model":"m",` + more + `"messages":[` + strings.Join(messages, ",") + `]}`
	}
	tool := func(name, schema string) string {
		return body(fmt.Sprintf(`"tools":[{"type":"function","function":{"name":%q,"parameters":%s}}],`, name, schema), user)
	}
	good := call("a", "f", "{}")
	check(t, standin.ParseOpenAI, [][2]string{
		{"", body("", user, good, result("a"), user)},
		{"", tool("f", `{"type":"object","properties":{}}`)},
		{"no result", body("", user, good)},
		{"no result", body("", user, good, user, result("a"))},
		{"no open call", body("", user, result("a"))},
		{"no open call", body("", user, good, result("a"), result("a"))},
		{"does not match", body("", user, call("", "f", "{}"), result(""))},
		{"used twice", body("", user, good, result("a"), good, result("a"))},
		{"not a JSON object", body("", user, call("a", "f", `{"path":"a`), result("a"))},
		{"does not match", body("", user, call("a", "notes.add", "{}"), result("a"))},
		{"no content", body("", user, `{"role":"assistant","content":""}`, user)},
		{"at the beginning", body("", user, `{"role":"system","content":"x"}`)},
		{"alternate", body("", user, user)},
		{"last message", body("", user, `{"role":"assistant","content":"x"}`)},
		{"empty list", body(`"tools":[],`, user)},
		{"not known", body(`"temprature":1,`, user)},
		{"does not match", tool("notes.add", `{"type":"object","properties":{}}`)},
		{"top level", tool("f", `{"type":"object","properties":{},"oneOf":[]}`)},
		{"items", tool("f", `{"type":"object","properties":{"a":{"type":"array"}}}`)},
		{"UTF-8", body("", "{\"role\":\"user\",\"content\":\"\xff\"}")},
	})
}

func TestAnthropicRules(t *testing.T) {
	const (
		tools  = `"tools":[{"name":"f","input_schema":{"type":"object"}}],`
		text   = `{"type":"text","text":"Hi"}`
		marked = `{"type":"text","text":"Hi","cache_control":{"type":"ephemeral"}}`
		use    = `{"type":"tool_use","id":"a","name":"f","input":{}}`
		result = `{"type":"tool_result","tool_use_id":"a","content":"ok"}`
	)
	thinking := `{"type":"thinking","thinking":"Hm","signature":"` + standin.Sign("Hm") + `"}`
	body := func(more string, turns ...string) string {
		for i, content := range turns {
			turns[i] = fmt.Sprintf(`{"role":%q,"content":[%s]}`, []string{"user", "assistant"}[i%2], content)
		}
		return `{"model":"m","max_tokens":2000,"stream":true,` + more + `"messages":[` + strings.Join(turns, ",") + `]}`
	}
	check(t, standin.ParseAnthropic, [][2]string{
		{"", body(tools, text, thinking+","+use, result+","+text)},
		{"no result", body(tools, text, use, text+","+result)},
		{"no open call", body(tools, result+","+text)},
		{"must define tools", body("", text, use, result)},
		{"white space", body("", `{"type":"text","text":" \n"}`)},
		{"empty", body("", "")},
		{"end with a user", body("", text, text)},
		{"signature", body("", text, strings.Replace(thinking, "Hm", "Ha", 1)+","+text, text)},
		{"final block", body("", text, thinking, text)},
		{"at most 4", body("", strings.Repeat(marked+",", 4)+marked)},
		{"budget_tokens", body(`"thinking":{"type":"enabled","budget_tokens":2000},`, text)},
		{"unknown", body("", `{"type":"text","text":"Hi","more":1}`)},
		{"property", body(`"tools":[{"name":"f","input_schema":{"type":"object","properties":{"$top":{}}}}],`, text)},
	})
}

func TestResponsesRules(t *testing.T) {
	const (
		user   = `{"role":"user","content":"Hi"}`
		call   = `{"type":"function_call","call_id":"a","name":"f","arguments":"{}"}`
		result = `{"type":"function_call_output","call_id":"a","output":""}`
	)
	reasoning := `{"type":"reasoning","id":"rs_1","summary":[],"encrypted_content":"` + standin.Sign("") + `"}`
	body := func(more string, items ...string) string {
		return `{"model":"m","stream":true,"store":false,` + more + `"input":[` + strings.Join(items, ",") + `]}`
	}
	check(t, standin.ParseResponses, [][2]string{
		{"", body("", user, reasoning, call, result)},
		{"no result", body("", user, call, user)},
		{"no open call", body("", user, result)},
		{"following item", body("", user, reasoning, user)},
		{"not be verified", body("", user, `{"type":"reasoning","id":"rs_1","summary":[]}`, call, result)},
		{"not known", body(`"max_tokens":1,`, user)},
		{"unknown", body(`"tools":[{"type":"function","function":{}}],`, user)},
		{"additionalProperties", body(`"text":{"format":{"type":"json_schema","name":"a","strict":true,"schema":{"type":"object"}}},`, user)},
	})
}

func check(t *testing.T, parse func([]byte) (standin.Request, error), cases [][2]string) {
	t.Helper()
	for _, c := range cases {
		_, err := parse([]byte(c[1]))
		if (err == nil) != (c[0] == "") || err != nil && !strings.Contains(err.Error(), c[0]) {
			t.Errorf("%s\n got %v, want %q", c[1], err, c[0])
		}
	}
}

func TestRejectionIs400AndRecorded(t *testing.T) {
	server := standin.Start(t, standin.InOrder(standin.Reply{}))
	response, err := http.Post(server.URL+"/v1/chat/completions", "application/json", strings.NewReader(`{"model":"m","messages":[]}`))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if rejected := server.Rejected(); response.StatusCode != http.StatusBadRequest || len(rejected) != 1 || len(server.Requests()) != 0 {
		t.Errorf("status %d, rejected %v", response.StatusCode, rejected)
	}
}
