package models

import (
	"bytes"
	"io"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unicode"

	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

// compose turns each byte from 128 up into one of the words, so that random edits reach a grammar's long tokens.
func compose(data []byte, words []string) string {
	var text strings.Builder
	for _, b := range data {
		if b < 128 {
			text.WriteByte(b)
		} else {
			text.WriteString(words[int(b-128)%len(words)])
		}
	}
	return text.String()
}

// everyWord is the input that compose turns into all the words, in order.
func everyWord(words []string) (data []byte) {
	for i := range words {
		data = append(data, byte(128+i))
	}
	return data
}

var streamAPIs = []struct {
	collect func(Request) collector
	events  []string
}{
	{func(r Request) collector { return &chatCollector{to: r} }, []string{
		`{"id":"1","choices":[{"delta":{"content":"Hé"}}]}`,
		`{"id":"1","choices":[{"delta":{"content":[{"type":"thinking","thinking":[{"text":"so"}]},{"type":"text","text":"y"}]}}]}`,
		`{"id":"2","choices":[{"delta":{"reasoning_content":"hm","reasoning_details":[{"type":"reasoning.text","text":"hm","index":0}]}}]}`,
		`{"choices":[{"delta":{"reasoning_details":[{"type":"reasoning.text","signature":"s"},{"type":"reasoning.encrypted","data":"x"}]}}]}`,
		`{"choices":[{"delta":{"tool_calls":[{"index":0,"id":"a","function":{"name":"read","arguments":"{\"n\""}}]}}]}`,
		`{"choices":[{"delta":{"tool_calls":[{"function":{"arguments":":1}"}},{"id":"b","function":{"name":"read","arguments":{}}}]}}]}`,
		`{"choices":[{"message":{"content":"All","refusal":"No"},"finish_reason":"length"}]}`,
		`{"choices":[{"delta":null,"finish_reason":"stop"}],"usage":{"prompt_tokens":9,"completion_tokens":2,"total_tokens":12,"cost":1e999}}`,
		`{"usage":{"prompt_tokens":9223372036854775807,"completion_tokens":9223372036854775807}}`,
		`{"error":{"code":429,"message":"Slow down"}}`, `[DONE]`,
	}},
	{func(r Request) collector { return &messagesCollector{to: r} }, []string{
		`{"type":"message_start","message":{"usage":{"input_tokens":9,"cache_read_input_tokens":-20,"cache_creation_input_tokens":5}}}`,
		`{"type":"content_block_start","index":0,"content_block":{"type":"thinking","thinking":"hm"}}`,
		`{"type":"content_block_delta","index":0,"delta":{"thinking":"so","signature":"s"}}`,
		`{"type":"content_block_start","index":1,"content_block":{"type":"text","text":"Hé"}}`,
		`{"type":"content_block_delta","index":1,"delta":{"text":"y"}}`,
		`{"type":"content_block_start","index":1,"content_block":{"type":"tool_use","id":"a","name":"read","input":{}}}`,
		`{"type":"content_block_delta","index":1,"delta":{"partial_json":"{\"n\":1}"}}`,
		`{"type":"message","content":[{"type":"redacted_thinking","data":"x"},{"type":"text","text":"All"}],"stop_reason":"max_tokens"}`,
		`{"type":"message_delta","delta":{"stop_reason":"refusal","stop_details":{"category":"c"}},"usage":{"output_tokens":2}}`,
		`{"type":"error","error":{"type":"overloaded_error"}}`, `{"type":"message_stop"}`,
	}},
	{func(r Request) collector { return &responsesCollector{to: r} }, []string{
		`{"type":"response.output_item.added","item":{"type":"reasoning","id":"r"}}`,
		`{"type":"response.reasoning_summary_part.added"}`, `{"type":"response.reasoning_summary_text.delta","delta":"hm"}`,
		`{"type":"response.output_item.done","item":{"type":"reasoning","encrypted_content":"x","summary":[{"text":"hm so"}]}}`,
		`{"type":"response.output_text.delta","output_index":1,"delta":"Hé"}`, `{"type":"response.refusal.delta","delta":"No"}`,
		`{"type":"response.output_item.done","output_index":1,"item":{"type":"message","phase":"final","content":[{"text":"Héy"}]}}`,
		`{"type":"response.function_call_arguments.delta","output_index":2,"delta":"{"}`,
		`{"type":"response.output_item.done","output_index":2,"item":{"type":"function_call","call_id":"a","name":"read","arguments":"{}"}}`,
		`{"type":"response.completed","response":{"output":[{"type":"message","content":[{"text":"All"}]}],"usage":{"input_tokens":9}}}`,
		`{"type":"response.failed","response":{"error":{"code":"server_error"}}}`,
	}},
}

// FuzzStream holds that a reply does not depend on how the network cuts its stream or on the line endings,
// that watchers see its text, and that no count from a server can overflow a budget.
func FuzzStream(f *testing.F) {
	for api, provider := range streamAPIs {
		f.Add(uint8(api), everyWord(provider.events))
		f.Add(uint8(api), everyWord(provider.events[:9]))
		for _, event := range provider.events {
			f.Add(uint8(api), []byte(": ping\n\nevent: e\ndata: "+strings.ReplaceAll(event, "é", "e")))
		}
	}
	m := &model{profile: func() profile { return profile{} }}
	m.toolBytes.make = countToolBytes
	f.Fuzz(func(t *testing.T, api uint8, data []byte) {
		provider := streamAPIs[int(api)%len(streamAPIs)]
		var events []string
		for _, event := range provider.events {
			events = append(events, "data: "+event+"\n\n")
		}
		stream := strings.ReplaceAll(compose(data, events), "\r", "")
		collect := func(from io.Reader) (reply Reply, shown string, failed bool) {
			c := provider.collect(Request{Text: func(piece string) { shown += piece }, Reasoning: func(string) {}})
			_, err := read(from, c)
			reply, _ = c.reply()
			return reply, shown, err != nil
		}
		reply, shown, failed := collect(strings.NewReader(stream))
		for how, from := range map[string]io.Reader{
			"byte by byte": iotest.OneByteReader(strings.NewReader(stream)),
			"with CRLF":    strings.NewReader(strings.ReplaceAll(stream, "\n\n", "\r\n\r\n")),
			"after a BOM":  strings.NewReader("\ufeff" + stream),
		} {
			if other, _, otherFailed := collect(from); failed != otherFailed || !failed && !reflect.DeepEqual(reply, other) {
				t.Fatalf("%q gives %+v, but %s %+v", stream, reply, how, other)
			}
		}
		// The Responses API may interleave messages, and a refusal's reason comes last.
		if _, ordered := provider.collect(Request{}).(*chatCollector); ordered && shown != reply.Text || len(withoutSpace(shown)) > len(reply.Text) {
			t.Fatalf("%q showed %q, and its text is %q", stream, shown, reply.Text)
		}
		usage := m.account(Request{}, reply)
		if total := usage.Add(usage); total.Tokens() < usage.Tokens() || usage.Tokens() < 0 || usage.CachedTokens > usage.InputTokens || !(total.USD >= 0) {
			t.Fatalf("%q costs %+v", stream, usage)
		}
		protocol.Marshal(usage)
	})
}

func withoutSpace(text string) string {
	return strings.Join(strings.FieldsFunc(text, unicode.IsSpace), "")
}

// FuzzReasoning holds that nothing is invented, that text without tags is untouched, and that a stream shows the
// same however it is cut, with none of the reasoning that opens the reply shown as text.
func FuzzReasoning(f *testing.F) {
	words := []string{"`", "```", "\n", ". ", "é"}
	for _, tag := range thinkTags {
		words = append(words, tag.open, tag.close)
	}
	f.Add(everyWord(words), uint8(3))
	for _, text := range []string{"\x85hm\x86 Yes.", "hm\n\x86\nYes \x87so\x88", " \x85a\x86\x89b\x8a", "Use \x80\x85\x80.", "\x91cut"} {
		f.Add([]byte(text), uint8(1))
	}
	f.Fuzz(func(t *testing.T, data []byte, size uint8) {
		text := compose(data[:min(len(data), 200)], words)
		reply := Reply{Text: text}
		splitReasoning(&reply)
		if len(withoutSpace(reply.Text+reply.Reasoning)) > len(withoutSpace(text)) || !strings.ContainsAny(text, "<[◁") && reply.Text != text {
			t.Fatalf("%q became %+v", text, reply)
		}
		stream := func(size int) (shown, thought string) {
			s := tagStream{text: func(piece string) { shown += piece }, reasoning: func(piece string) { thought += piece }}
			for piece := range slices.Chunk([]rune(text), size) {
				s.write(string(piece))
			}
			return shown, thought
		}
		shown, thought := stream(len(text) + 1)
		if cutShown, cutThought := stream(int(size)%8 + 1); shown != cutShown || thought != cutThought {
			t.Fatalf("%q shows %q and %q, but in pieces %q and %q", text, shown, thought, cutShown, cutThought)
		}
		if !strings.HasSuffix(text, shown) || !strings.HasPrefix(withoutSpace(reply.Reasoning), withoutSpace(thought)) {
			t.Fatalf("%q shows %q and %q, and becomes %+v", text, shown, thought, reply)
		}
	})
}

// FuzzCallsInText holds that the calls are of offered actions, are the same each time, and are never taken from prose.
func FuzzCallsInText(f *testing.F) {
	words := []string{
		`{"name":"read"`, `,"arguments":{"n":1}`, `,"tool":"write"`, `,"input":"{\"n\":2}"`, `}`, "<tool_call>", "</tool_call>", "[TOOL_CALLS]", "read", "[ARGS]",
		"<function=read>", "</function>", "<parameter=n>", "</parameter>", "<arg_key>n</arg_key><arg_value>", "</arg_value>", "```json\n", "\n```", `{"tool_calls":[`, "\xff",
	}
	for _, text := range []string{
		"\x80\x81\x84", "\x80\x82\x81\x84", "\x80\x81\x83\x84", "\x85\x80\x83\x84\x86", "\x87\x88\x89{}", "\x8a\x8c1\x8d\x8b",
		"\x85\x88\x8e[1]\x8f\x86", "\x90[\x80\x81\x84]\x91", "\x92\x80\x81\x84]\x84", "\x8a<parameter=\x93>1\x8d<parameter=\x93\x93>2\x8d\x8b",
	} {
		f.Add([]byte(text))
	}
	request := Request{Actions: host.NewSurface("s", []host.Action{{Name: "read", Parameters: `{"properties":{"n":{"type":"integer"}}}`}, {Name: "write"}})}
	f.Fuzz(func(t *testing.T, data []byte) {
		text := compose(data, words)
		calls := callsInText(request, text)
		for _, call := range calls {
			if !request.Actions.Has(call.Name) || !bytes.HasPrefix(bytes.TrimSpace([]byte(call.Arguments)), []byte("{")) {
				t.Fatalf("%q gives %+v", text, call)
			}
		}
		for range 20 * min(len(calls), 1) {
			if again := callsInText(request, text); !slices.Equal(calls, again) {
				t.Fatalf("%q gives %+v, and then %+v", text, calls, again)
			}
		}
		if quoted := slices.Concat(callsInText(request, "Try this: "+text), callsInText(request, text+"\nThat is how.")); len(quoted) > 0 {
			t.Fatalf("%q in prose gives %+v", text, quoted)
		}
	})
}

func FuzzRetryAfter(f *testing.F) {
	for _, value := range []string{"2", "1.5e30", "-1", "NaN", "Inf", "0x1p70", "Fri, 31 Dec 9999 23:59:59 GMT"} {
		f.Add(value, "")
		f.Add("", value)
	}
	f.Fuzz(func(t *testing.T, seconds, milliseconds string) {
		// Callers add to it, so it must leave room.
		if wait := retryAfter(http.Header{"Retry-After": {seconds}, "Retry-After-Ms": {milliseconds}}); wait < 0 || 2*wait < wait {
			t.Fatalf("waits %s", wait)
		}
	})
}
