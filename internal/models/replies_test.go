package models_test

import (
	"strings"
	"testing"

	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/models"
	"github.com/skein/skein/internal/testsupport/standin"
	"github.com/skein/skein/protocol"
)

func TestTextAndCalls(t *testing.T) {
	eachAPI(t, func(t *testing.T, api standin.API) {
		r := start(t, api, standin.InOrder(standin.Reply{
			Text: "Let me see.", Calls: []standin.Call{{ID: "a", Name: "f", Arguments: `{"é": 1}`}, {ID: "b", Name: "g"}},
			Usage: &standin.Usage{Input: 100, Cached: 60, Output: 7},
		}))
		var pieces []string
		replied := r.complete(models.Request{Text: func(piece string) { pieces = append(pieces, piece) }})
		equal(t, "pieces", strings.Join(pieces, ""), "Let me see.")
		equal(t, "reply", []string{replied.Model, replied.Text, string(replied.Finish), replied.Opaque}, []string{"m", "Let me see.", "done", ""})
		equal(t, "calls", replied.Calls, []host.Call{{ID: "a", Name: "f", Arguments: `{"é": 1}`}, {ID: "b", Name: "g", Arguments: "{}"}})
		equal(t, "usage", replied.Usage, protocol.Usage{InputTokens: 100, CachedTokens: 60, OutputTokens: 7, Unpriced: true})
	})
}

func TestPiecesThatArriveTogetherAreJoinedAndNoneWaitsForTheNext(t *testing.T) {
	reply := deltas("stop", `{"reasoning":"a"}`, `{"reasoning":"b"}`, `{"content":"c"}`, `{"content":"d"}`, `{}`, `{"content":"e"}`)
	hold := make(chan struct{})
	reply.Chunks, reply.Hold, reply.HoldAfter = append([]string{strings.Join(reply.Chunks[:5], "")}, reply.Chunks[5:]...), hold, 1
	var pieces []string
	start(t, standin.OpenAI, standin.InOrder(reply)).complete(models.Request{
		Reasoning: func(piece string) { pieces = append(pieces, "reasoning "+piece) },
		Text: func(piece string) {
			if pieces = append(pieces, piece); piece == "cd" {
				close(hold)
			}
		},
	})
	equal(t, "pieces", pieces, []string{"reasoning ab", "cd", "e"})
}

func TestEventOfAnotherShapeIsNamed(t *testing.T) {
	for event, want := range map[string]string{
		`{"choices":[{"delta":{"refusal":1}}]}`:    `unexpected value at "choices.0.delta.refusal"`,
		`{"x":` + strings.Repeat("[", 1<<20) + `}`: "nested more than 100 deep",
	} {
		contains(t, start(t, standin.OpenAI, standin.InOrder(standin.Reply{Chunks: standin.Data(event)})).complete(models.Request{}).Detail, want)
	}
}

func TestStreamedCalls(t *testing.T) {
	const (
		f1 = `"function":{"name":"f","arguments":"{\"n\":1}"}`
		f2 = `"function":{"name":"f","arguments":"{\"n\":2}"}`
		// The two halves of f1.
		head = `"function":{"name":"f","arguments":"{\"n\""}`
		tail = `"function":{"arguments":":1}"}`
	)
	const one, two = `a f {"n":1}`, `a f {"n":1}|b f {"n":2}`
	for name, c := range map[string]struct {
		pieces []string
		want   string
	}{
		"both at index 0":          {[]string{`"index":0,"id":"a",` + f1, `"index":0,"id":"b",` + f2}, two},
		"no index":                 {[]string{`"id":"a",` + head, tail, `"id":"b",` + f2}, two},
		"in one chunk":             {[]string{`"id":"a",` + f1 + `},{"id":"b",` + f2}, two},
		"interleaved by index":     {[]string{`"index":1,"id":"a",` + head, `"index":2,"id":"b",` + f2, `"index":1,` + tail}, two},
		"interleaved by id":        {[]string{`"index":0,"id":"a",` + head, `"index":0,"id":"b",` + f2, `"index":0,"id":"a",` + tail}, two},
		"no ids":                   {[]string{`"id":"",` + f1, `"id":"",` + f2}, ` f {"n":1}| f {"n":2}`},
		"one id twice":             {[]string{`"index":0,"id":"c0",` + f1, `"index":1,"id":"c0",` + f2}, `c0 f {"n":1}|c0 f {"n":2}`},
		"one id and index twice":   {[]string{`"index":0,"id":"c0",` + f1, `"index":0,"id":"c0",` + f2}, `c0 f {"n":1}|c0 f {"n":2}`},
		"id and name each time":    {[]string{`"index":0,"id":"a",` + head, `"index":0,"id":"a","function":{"name":"f","arguments":":1}"}`, `"index":0,"id":"a","function":{"name":"f","arguments":""}`}, one},
		"a new id for each piece":  {[]string{`"index":0,"id":"a",` + head, `"index":0,"id":"x",` + tail}, one},
		"the id comes late":        {[]string{`"index":0,` + head, `"index":0,"id":"a",` + tail}, one},
		"nulls":                    {[]string{`"index":0,"id":"a",` + head, `"index":0,"id":null,"extra_content":null,"function":{"name":null,"arguments":":1}"}`}, one},
		"an empty piece":           {[]string{`"index":0,"id":"a",` + f1, `"index":1`}, one},
		"a name in pieces":         {[]string{`"index":0,"id":"a","function":{"name":"read_"}`, `"index":0,"function":{"name":"file","arguments":"{}"}`}, `a read_file {}`},
		"empty arguments":          {[]string{`"id":"a","function":{"name":"f","arguments":""}`, `"id":"b","function":{"name":"f","arguments":null}`}, `a f {}|b f {}`},
		"an object as arguments":   {[]string{`"id":"a","function":{"name":"f","arguments":{"n": 1}}`}, one},
		"broken arguments as sent": {[]string{`"id":"a","function":{"name":"f","arguments":"{n: 1}"}`}, `a f {n: 1}`},
	} {
		t.Run(name, func(t *testing.T) {
			var parts, got []string
			for _, piece := range c.pieces {
				parts = append(parts, `{"tool_calls":[{`+piece+`}]}`)
			}
			// The finish reason "stop" must not hide the calls.
			for _, call := range start(t, standin.OpenAI, standin.InOrder(deltas("stop", parts...))).ask().Calls {
				got = append(got, call.ID+" "+call.Name+" "+call.Arguments)
			}
			equal(t, "calls", strings.Join(got, "|"), c.want)
		})
	}
}

func TestCutAndRefusedRepliesSaySo(t *testing.T) {
	eachAPI(t, func(t *testing.T, api standin.API) {
		r := start(t, api, standin.InOrder(
			standin.Reply{Finish: "length", Calls: []standin.Call{{ID: "a", Name: "f", Arguments: `{"path":"a`}}},
			standin.Reply{Finish: "length", Calls: []standin.Call{{ID: "a", Name: "f"}}},
			standin.Reply{Finish: "length", Text: "It is"},
			standin.Reply{Finish: "refusal"},
			standin.Reply{},
		))
		for _, arguments := range []string{`{"path":"a`, ""} {
			cut := r.ask()
			equal(t, "finish", cut.Finish, host.FinishLength)
			equal(t, "cut call", cut.Calls, []host.Call{{ID: "a", Name: "f", Arguments: arguments}})
		}
		for _, want := range []string{"length It is", "refusal ", "done "} {
			replied := r.ask()
			equal(t, "reply", string(replied.Finish)+" "+replied.Text, want)
		}
	})
	refusal := start(t, standin.OpenAI, standin.InOrder(deltas("stop", `{"refusal":"I cannot."}`))).ask()
	equal(t, "refusal", string(refusal.Finish)+" "+refusal.Text, "refusal I cannot.")
}

func TestOddStreams(t *testing.T) {
	const whole = `{"choices":[{"delta":{"content":"Hi"},"finish_reason":"stop"}]}`
	for name, reply := range map[string]standin.Reply{
		"comments":                {Chunks: []string{": wait\n\n", ":\n\n", "data:\n\n", "data: " + whole + "\n\n", ": more\n\ndata: [DONE]\n\n"}},
		"CRLF and a mark":         {Chunks: []string{"\ufeffdata:" + whole + "\r\n\r\ndata: [DONE]\r\n\r\n"}},
		"no last line":            {Chunks: []string{"data: " + whole}},
		"split anywhere":          {Chunks: strings.Split("data: "+whole+"\n\n", "")},
		"no choices, null error":  {Chunks: standin.Data(`{"choices":[],"error":null,"usage":null}`, whole)},
		"broken after its finish": {Chunks: standin.Data(whole), Break: true},
		"left open after [DONE]":  {Chunks: standin.Data(whole, "[DONE]"), Hold: make(chan struct{}), HoldAfter: 2},
		"not streamed":            {Body: "\n\n" + strings.Replace(whole, "delta", "message", 1)},
		"repeated as a message":   {Chunks: standin.Data(`{"choices":[{"delta":{"content":"Hi"}}]}`, strings.Replace(whole, "delta", "message", 1))},
	} {
		t.Run(name, func(t *testing.T) {
			equal(t, "text", start(t, standin.OpenAI, standin.InOrder(reply), oneTry).ask().Text, "Hi")
		})
	}
	t.Run("not streamed, from a proxy for Anthropic", func(t *testing.T) {
		replied := start(t, standin.Anthropic, standin.InOrder(standin.Reply{Body: `{"type":"message","stop_reason":"tool_use",
			"content":[{"type":"text","text":"Hi"},{"type":"tool_use","id":"a","name":"f","input":{"n":1}}],"usage":{"input_tokens":3,"output_tokens":2}}`})).ask()
		equal(t, "calls", replied.Calls, []host.Call{{ID: "a", Name: "f", Arguments: `{"n":1}`}})
		equal(t, "usage", replied.Usage, protocol.Usage{InputTokens: 3, OutputTokens: 2, Unpriced: true})
	})
	t.Run("bytes that are not UTF-8", func(t *testing.T) {
		equal(t, "text", start(t, standin.OpenAI, standin.InOrder(deltas("stop", "{\"content\":\"a\xffb\\ud83d\"}"))).ask().Text, "a\ufffdb\ufffd")
	})
}

func TestEndlessReplyIsCut(t *testing.T) {
	eachAPI(t, func(t *testing.T, api standin.API) {
		reply := standin.Reply{Text: strings.Repeat(strings.Repeat("é", 1<<18)+" ", 12), Hold: make(chan struct{}), HoldAfter: 13}
		if api != standin.OpenAI {
			reply.HoldAfter = 15
		}
		replied := start(t, api, standin.InOrder(reply)).ask()
		if size := len(replied.Text); replied.Finish != host.FinishLength || size > protocol.MaxCallBytes || size < protocol.MaxCallBytes-1 {
			t.Errorf("finish %s with %d bytes", replied.Finish, size)
		}
	})
}

func TestUsage(t *testing.T) {
	text := func(usage string) string { return `{"choices":[{"delta":{"content":"four"}}],"usage":` + usage + `}` }
	for name, c := range map[string]struct {
		usages []string
		want   protocol.Usage
	}{
		"none":           {[]string{"null", "null"}, protocol.Usage{InputTokens: 5, OutputTokens: 2, Estimated: true}},
		"zeros":          {[]string{`{"prompt_tokens":0,"completion_tokens":0}`}, protocol.Usage{InputTokens: 5, OutputTokens: 1, Estimated: true}},
		"running totals": {[]string{`{"prompt_tokens":9,"completion_tokens":1}`, `{"prompt_tokens":9,"completion_tokens":2}`, "null"}, protocol.Usage{InputTokens: 9, OutputTokens: 2}},
		"DeepSeek":       {[]string{`{"prompt_tokens":9,"completion_tokens":1,"prompt_cache_hit_tokens":8}`}, protocol.Usage{InputTokens: 9, OutputTokens: 1, CachedTokens: 8}},
		"Gemini":         {[]string{`{"prompt_tokens":9,"completion_tokens":1,"total_tokens":50}`}, protocol.Usage{InputTokens: 9, OutputTokens: 41}},
		"OpenRouter":     {[]string{`{"prompt_tokens":9,"completion_tokens":1,"cost":0.25}`}, protocol.Usage{InputTokens: 9, OutputTokens: 1, USD: 0.25}},
	} {
		t.Run(name, func(t *testing.T) {
			var chunks []string
			for _, usage := range c.usages {
				chunks = append(chunks, standin.Data(text(usage))...)
			}
			reply := standin.Reply{Chunks: append(chunks, deltas("stop").Chunks...)}
			c.want.Unpriced = c.want.USD == 0
			equal(t, "usage", start(t, standin.OpenAI, standin.InOrder(reply)).ask().Usage, c.want)
		})
	}
}

func TestDroppedPromptIsNamed(t *testing.T) {
	r := start(t, standin.OpenAI, standin.InOrder(standin.Reply{Text: "What goal?", Usage: &standin.Usage{Input: 2048, Output: 3}}))
	resets := 0
	replied := r.complete(models.Request{PreviousTokens: 3900, Text: func(string) {}, Reset: func() { resets++ }})
	equal(t, "class", replied.Error, host.ModelContextTooLong)
	equal(t, "text", replied.Text, "")
	equal(t, "resets", resets, 1)
	equal(t, "tokens", replied.Usage.InputTokens, 2048)
	contains(t, replied.Detail, "3900 to 2048", "context_tokens")

	equal(t, "no fall", r.complete(models.Request{PreviousTokens: 2048}).Error, "")
	thought := append(hello(), host.Message{Role: host.RoleAssistant, Text: "So.", Opaque: strings.Repeat("hmm ", 2000)}, host.User("And?"))
	equal(t, "earlier reasoning left out", r.complete(models.Request{Messages: thought, PreviousTokens: 3900}).Error, "")
}
