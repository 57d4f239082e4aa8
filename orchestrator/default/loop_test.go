package orchestrator

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/skein/skein/host"
)

func TestAnOrdinaryTurnMakesFiveHostCallsAndChangesNoMessage(t *testing.T) {
	got := play(t, script{replies: lookups(2)})
	got.wantEnding(t, "done")
	turn := "budget signals surface model "
	if want := "docs " + turn + "actions " + turn + "actions " + turn + "signals"; strings.Join(got.hostCalls, " ") != want {
		t.Errorf("host calls: %v\nwant: %v", got.hostCalls, want)
	}
	if request := got.requests[2]; request[0].Role != host.RoleSystem || !reflect.DeepEqual(request[1:], got.history[:5]) {
		t.Errorf("the request is not the instructions and then the history: %+v", request)
	}
}

func TestEndings(t *testing.T) {
	same := always(host.Result{Output: "same"})
	broken := always(host.Result{Output: "broken", Error: host.ActionFailed})
	hint := always(host.Result{Output: "sent", Terminate: true})
	stale := host.Reply{Error: host.ModelStaleSurface}
	cut := finishing(host.FinishLength, say("The answer is"))
	a, done := ask(`lookup {"a":1}`), say("done")
	numbered := host.Settings{OutputSchema: `{"type":"object","required":["n"]}`}
	coding := host.Settings{CodeSteps: true}
	code, failed := say("```repl\nx()\n```"), host.CodeResult{Error: "1: undefined: x"}
	steer := host.Signals{Messages: []host.Message{host.User("and in French")}}
	var wide []string
	for i := range 8 {
		wide = append(wide, fmt.Sprintf(`lookup {"n":%d}`, i))
	}

	for name, c := range map[string]struct {
		script
		ending          string
		requests, calls int
		// told is, by request, a part of its last message. The loop says nothing in the others.
		told map[int]string
	}{
		"the cap is reached, not passed": {script{replies: lookups(5), budget: func(n int) host.Budget {
			return host.Budget{Iterations: n, MaxIterations: 3}
		}}, "iteration_limit", 3, 3, nil},
		"a spent budget": {script{budget: func(int) host.Budget { return host.Budget{Exhausted: host.ReasonCostBudget} }},
			"cost_budget", 0, 0, nil},
		"a stop":                      {script{replies: lookups(3), signals: map[int]host.Signals{1: {Stop: true}}}, "stopped", 1, 1, nil},
		"a stop during a model call":  {script{replies: replies(host.Reply{Error: host.ModelStopped})}, "stopped", 1, 0, nil},
		"a stop as the answer comes":  {script{replies: replies(done), signals: map[int]host.Signals{1: {Stop: true}}}, "stopped", 1, 0, nil},
		"steering":                    {script{replies: lookups(1), signals: map[int]host.Signals{1: steer}}, "done", 2, 1, map[int]string{1: "French"}},
		"steering as an answer comes": {script{replies: replies(done, say("fini")), signals: map[int]host.Signals{1: steer}}, "fini", 2, 0, map[int]string{1: "French"}},

		"an outage":             {script{replies: replies(host.Reply{Error: host.ModelUnavailable})}, "model_unavailable", 1, 0, nil},
		"bad credentials":       {script{replies: replies(host.Reply{Error: host.ModelAuth})}, "model_auth", 1, 0, nil},
		"an invalid request":    {script{replies: replies(host.Reply{Error: host.ModelInvalid})}, "model_error", 1, 0, nil},
		"a stale surface":       {script{replies: append(times(5, stale), done)}, "done", 6, 0, nil},
		"an ever stale surface": {script{replies: times(99, stale)}, "model_unavailable", 16, 0, nil},
		"a refusal":             {script{replies: replies(finishing(host.FinishRefusal, say("No.")))}, "model_error", 1, 0, nil},
		"a refusal with calls":  {script{replies: replies(finishing(host.FinishRefusal, a))}, "model_error", 1, 0, nil},
		"cut text":              {script{replies: replies(cut, done)}, "done", 2, 0, map[int]string{1: "cut off"}},
		"a cut FINAL":           {script{replies: replies(finishing(host.FinishLength, say("FINAL(a (b)")), done)}, "done", 2, 0, map[int]string{1: "cut off"}},
		"cut before any text":   {script{replies: replies(finishing(host.FinishLength, say("")), done)}, "done", 2, 0, map[int]string{1: "cut off"}},
		"blank replies":         {script{replies: replies(say(" \n"), say(`FINAL("")`), done)}, "done", 3, 0, map[int]string{1: "no answer", 2: "no answer"}},
		"the retry budget": {script{replies: replies(cut, say(""), cut, say(""), done)}, "model_error", 4, 0,
			map[int]string{1: "cut off", 2: "no answer", 3: "cut off"}},
		"a good reply refills the retry budget": {script{replies: replies(cut, cut, cut, a, cut, done)}, "done", 6, 1,
			map[int]string{1: "cut", 2: "cut", 3: "cut", 5: "cut"}},
		"cut arguments": {script{
			replies: replies(finishing(host.FinishLength, ask(`lookup {"path":"a`)), done),
			result:  always(host.Result{Error: host.ActionInvalid, Output: "not JSON"}),
		}, "done", 2, 1, map[int]string{1: "cut off"}},

		"two nudges and no more": {script{replies: times(3, say("I’ll search for that now"))}, "I’ll search for that now", 3, 0,
			map[int]string{1: "no tool", 2: "no tool"}},
		"a call allows nudges again": {script{replies: replies(say("Let me check."), say("Let me check."), a, say("Let me check."), done)}, "done", 5, 1,
			map[int]string{1: "no tool", 2: "no tool", 4: "no tool"}},
		"no nudge without tools": {script{replies: replies(say("Let me check.")), noActions: true}, "Let me check.", 1, 0, nil},

		"a broken call in text, again and again": {script{replies: times(9, say(`<tool_call>{"name": "lookup"`))}, "model_error", 4, 0,
			map[int]string{1: "as text", 2: "as text", 3: "as text"}},
		"JSON like a call, and meant so": {script{replies: times(3, say(`{"name":"f","arguments":[]}`))}, `{"name":"f","arguments":[]}`, 3, 0,
			map[int]string{1: "as text", 2: "as text"}},

		"FINAL in text":            {script{replies: replies(say("Let me see.\nFINAL(42)"))}, "42", 1, 0, nil},
		"FINAL as a call":          {script{replies: replies(ask(`FINAL {"answer":"42","why":"so"}`))}, "42", 1, 0, nil},
		"FINAL with another field": {script{replies: replies(ask(`final {"result":[1]}`))}, "[1]", 1, 0, nil},
		"FINAL with nothing":       {script{replies: replies(ask(`FINAL {}`), done)}, "done", 2, 0, map[int]string{1: "no answer"}},
		"FINAL with broken JSON":   {script{replies: replies(ask(`FINAL {"answer":"4`), done)}, "done", 2, 1, nil},
		"FINAL beside a call":      {script{replies: replies(ask(`lookup {}`, `FINAL {"answer":"guess"}`), done)}, "done", 2, 2, nil},
		"FINAL as the output":      {script{settings: numbered, replies: replies(ask(`FINAL {"n":1}`))}, `{"n":1}`, 1, 0, nil},

		"an error streak": {script{replies: lookups(9), result: broken}, "action_errors", 7, 7, map[int]string{5: "5 calls", 6: "6 calls"}},
		"a success ends the streak": {script{replies: lookups(9), result: func(n int, call host.Call) host.Result {
			if n == 4 {
				return same(n, call)
			}
			return broken(n, call)
		}}, "done", 10, 9, nil},
		"one wide batch is warned first": {script{replies: replies(ask(wide...), a), result: broken}, "action_errors", 2, 9, map[int]string{1: "8 calls"}},
		"denials are no streak": {script{replies: replies(ask(wide...), a, done), result: always(host.Result{Error: host.ActionDenied})}, "done", 3, 9,
			map[int]string{1: "denied", 2: "denied"}},
		"an unknown outcome": {script{replies: lookups(1), result: always(host.Result{Error: host.ActionUnknown})}, "done", 2, 1, map[int]string{1: "may have taken effect"}},

		"the same failing call": {script{replies: times(20, a), result: broken}, "no_progress", 11, 11, map[int]string{3: "wait", 9: "Warning"}},
		"the same call, written otherwise": {script{result: same, replies: replies(
			ask(`web_search {"a":"é","b":[2]}`), ask(`web-search { "b": [2], "a": "é" }`), ask(`web_search {"a":"\u00e9","b":[2]}`), done,
		)}, "done", 4, 3, map[int]string{3: "wait"}},
		"a poll that never changes":      {script{replies: times(20, a), result: same}, "no_progress", 11, 11, map[int]string{3: "wait", 9: "Warning"}},
		"a cycle of two calls":           {script{replies: slices.Repeat(replies(a, ask("lookup {}")), 20), result: same}, "no_progress", 21, 21, map[int]string{5: "wait", 6: "wait", 17: "Warning", 18: "Warning"}},
		"a poll with a sleep in between": {script{replies: append(slices.Repeat(replies(a, ask(`web_search {"command":"sleep 5"}`)), 15), done), result: same}, "done", 31, 30, nil},
		"a failing poll that sleeps":     {script{replies: append(times(15, ask(`lookup {"command":"sleep 5; curl db"}`)), done), result: broken}, "done", 16, 15, nil},
		"a poll that fails in other words": {script{replies: append(times(15, ask(`lookup {"command":"sleep 5; curl db"}`)), done), result: func(n int, _ host.Call) host.Result {
			return host.Result{Error: host.ActionFailed, Output: fmt.Sprint("refused after ", n, " ms")}
		}}, "done", 16, 15, nil},
		"a build after each edit":       {script{replies: append(interleaved(lookups(15)[:15], a), done), result: same}, "done", 31, 30, nil},
		"many files read again":         {script{replies: append(lookups(15)[:15], lookups(15)...), result: same}, "done", 31, 30, nil},
		"polling that changes":          {script{replies: append(times(15, a), done)}, "done", 16, 15, nil},
		"other calls with one result":   {script{replies: lookups(15), result: same}, "done", 16, 15, nil},
		"a signature counts once":       {script{replies: append(times(2, ask("lookup {}", "lookup {}", "lookup {}")), done), result: same}, "done", 3, 6, nil},
		"long ids are told apart":       {script{replies: append(times(2, ask(`lookup {"id": 9007199254740992}`)), ask(`lookup {"id": 9007199254740993}`), done), result: same}, "done", 4, 3, nil},
		"every result hints":            {script{replies: replies(ask(wide[:2]...)), result: hint}, "sent\nsent", 1, 2, nil},
		"one result does not hint":      {script{replies: replies(ask("lookup {}", "missing {}"), done), result: hint}, "done", 2, 2, nil},
		"a hint with no text":           {script{replies: lookups(1), result: always(host.Result{Terminate: true})}, "done", 2, 1, nil},
		"a hint that breaks the schema": {script{settings: numbered, replies: replies(a, say(`{"n":1}`)), result: hint}, `{"n":1}`, 2, 1, map[int]string{1: "schema"}},

		"two corrections": {script{settings: numbered, replies: replies(done, say("{}"), say(`{"n":1}`))}, `{"n":1}`, 3, 0,
			map[int]string{1: "not valid JSON", 2: "missing property"}},
		"no third correction": {script{settings: numbered, replies: times(9, done)}, "invalid_output", 3, 0, map[int]string{1: "schema", 2: "schema"}},

		"code that answers":     {script{settings: coding, replies: replies(code), steps: []host.CodeResult{{Final: true, Answer: "42"}}}, "42", 1, 0, nil},
		"a block with no code":  {script{settings: coding, replies: replies(say("repl"), say("```repl\n```"), done)}, "done", 3, 0, map[int]string{1: "no answer", 2: "no answer"}},
		"code is text when off": {script{replies: replies(code)}, code.Message.Text, 1, 0, nil},
		"cut code does not run": {script{settings: coding, replies: replies(finishing(host.FinishLength, code), done)}, "done", 2, 0, map[int]string{1: "cut off"}},
		"five failed steps": {script{settings: coding, replies: times(20, code), steps: []host.CodeResult{failed, {}, failed, failed, failed, failed, failed}},
			"code_errors", 7, 0, map[int]string{1: "undefined", 2: "nothing", 3: "undefined", 4: "undefined", 5: "undefined", 6: "undefined"}},

		"from a follow-up": {script{history: []host.Message{done.Message, host.User("more")}, replies: replies(done)}, "done", 1, 0, map[int]string{0: "more"}},
		"from results": {script{replies: replies(done), history: []host.Message{
			{Role: host.RoleAssistant, Calls: []host.Call{{ID: "x", Name: "lookup"}}}, {Role: host.RoleTool, CallID: "x", Text: "42"},
		}}, "done", 1, 0, nil},
		"from a reply":     {script{history: []host.Message{cut.Message}, replies: replies(done)}, "done", 1, 0, nil},
		"from two replies": {script{history: []host.Message{cut.Message, cut.Message}, replies: replies(done)}, "done", 1, 0, nil},
		"from code":        {script{settings: coding, history: []host.Message{code.Message}, replies: replies(done)}, "done", 1, 0, map[int]string{0: "interrupted"}},
	} {
		t.Run(name, func(t *testing.T) {
			got := play(t, c.script)
			got.wantEnding(t, c.ending)
			if len(got.requests) != c.requests || len(got.calls) != c.calls {
				t.Fatalf("%d requests and %d calls, want %d and %d", len(got.requests), len(got.calls), c.requests, c.calls)
			}
			for n := range got.requests {
				last := got.last(n)
				told := last.Role == host.RoleUser && last.Text != goal
				if told != (c.told[n] != "") || !strings.Contains(last.Text, c.told[n]) {
					t.Errorf("request %d ends in %q, want %q", n, last.Text, c.told[n])
				}
			}
		})
	}
}

func TestNamesAreResolvedForTheKernelAlone(t *testing.T) {
	got := play(t, script{replies: replies(ask("web-search {}", "functions.Lookup {}", "a.b {}", "a-b {}", "search {}"), say("done"))})
	var names []string
	for _, call := range got.calls {
		names = append(names, call.Name)
	}
	if want := []string{"web_search", "lookup", "a.b", "a-b", "search"}; !slices.Equal(names, want) {
		t.Errorf("called %v, want %v", names, want)
	}
	if name := got.requests[1][2].Calls[0].Name; name != "web-search" {
		t.Errorf("the model's own message now says %q", name)
	}
}

func TestPriorKnowledgeIsShortAndUntrusted(t *testing.T) {
	got := play(t, script{
		settings: host.Settings{Instructions: "Be kind."},
		docs:     []host.Doc{{Type: "lesson", Title: "Refunds", Text: strings.Repeat("é", 501)}},
		replies:  lookups(0),
	})
	request := got.requests[0]
	if !strings.HasPrefix(request[0].Text, "Be kind.") || strings.Contains(request[0].Text, "repl ") || request[2].Text != goal {
		t.Errorf("request: %+v", request)
	}
	if docs := request[1]; !docs.Untrusted || !strings.Contains(docs.Text, "Refunds") || strings.Count(docs.Text, "é") != 500 {
		t.Errorf("prior knowledge: %+v", docs)
	}
}

func TestCodeOutput(t *testing.T) {
	both := ask("lookup {}")
	both.Message.Text = "```repl\na()\n```"
	got := play(t, script{
		settings: host.Settings{CodeSteps: true},
		replies:  replies(both, say("```repl\nb()\n```"), say("done")),
		steps: []host.CodeResult{
			{Stdout: "hi\n", Return: "7", Results: []host.Result{{Name: "lookup", Output: "bulky"}, {Name: "lookup", Output: "why", Error: host.ActionFailed}}},
			{Stdout: strings.Repeat("😀", 9000), Error: "2: boom"},
		},
	})
	if len(got.calls) != 1 || !slices.Equal(got.code, []string{"a()", "b()"}) {
		t.Errorf("calls %v, code %q", got.calls, got.code)
	}
	if want := data("hi\n[a call of lookup: failed]\n[return] 7"); !reflect.DeepEqual(got.last(1), want) {
		t.Errorf("first step: %+v", got.last(1))
	}
	if want := "…" + strings.Repeat("😀", 8000-16) + "\n[error] 2: boom"; got.last(2).Text != want {
		t.Errorf("second step: %q", got.last(2).Text)
	}
}

func interleaved(steps []host.Reply, after host.Reply) (all []host.Reply) {
	for _, step := range steps {
		all = append(all, step, after)
	}
	return all
}

func TestAPollThatBlocksIsNotEnded(t *testing.T) {
	got := play(t, script{replies: append(times(20, ask("lookup {}")), say("done")), result: always(host.Result{Output: "pending"}), callSeconds: 2})
	got.wantEnding(t, "done")
}

func TestEachUserMessageSearchesMemory(t *testing.T) {
	const question = "Where do I live?"
	address := []host.Doc{{ID: "1", Title: "Address", Text: "12 Elm Street"}}
	for name, s := range map[string]script{
		"a follow-up": {history: []host.Message{say("Hello.").Message, host.User(question), host.User("Please.")}, replies: lookups(0)},
		"a retry":     {history: []host.Message{say("Hello.").Message, host.User(question), say("At").Message}, replies: lookups(0)},
		"steering":    {signals: map[int]host.Signals{1: {Messages: []host.Message{host.User(question), host.User(question)}}}, replies: lookups(1)},
	} {
		s.docsFor = map[string][]host.Doc{question: address}
		got := play(t, s)
		if text := formatTranscript(got.requests[len(got.requests)-1]); strings.Count(text, "Elm") != 1 || !strings.Contains(text, "Street\n[user] "+question) {
			t.Errorf("%s: the document is not given once, before the question:\n%s", name, text)
		}
	}
}

func TestInstructionsEndWithTheEnvironment(t *testing.T) {
	in := host.Input{Settings: host.Settings{ContextTokens: 2048, CodeSteps: true}}
	bare := instructions(in)
	in.Environment = host.Environment{Date: "2027-01-31", Weekday: "Sunday", Workspace: "/shop", System: "linux/arm64", AgentsMD: strings.Repeat("Use tabs. ", 3000)}
	added, stable := strings.CutPrefix(instructions(in), bare)
	for _, want := range []string{"Sunday, 2027-01-31", "/shop", "linux/arm64", "Use tabs.", "read AGENTS.md for the rest"} {
		if !stable || !strings.Contains(added, want) || len(added) > 1300 {
			t.Fatalf("want %q, briefly, after the fixed part; got %q", want, added)
		}
	}
}
