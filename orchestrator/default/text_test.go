package orchestrator

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/skein/skein/host"
)

// finals maps a reply to its answer, or to "" if the reply is the answer as it stands.
var finals = map[string]string{
	`FINAL("say \"hi\" now")`:                              `say "hi" now`,
	`FINAL("say "hi" now")`:                                `say "hi" now`,
	`FINAL('it's done')`:                                   `it's done`,
	`FINAL('it\'s\ndone')`:                                 "it's\ndone",
	`FINAL(smile :) ok)`:                                   `smile :) ok`,
	`FINAL(sad :( ok)`:                                     `sad :( ok`,
	"FINAL(sad :( ok).":                                    `sad :( ok`,
	"FINAL(f(x)\ng(y))":                                    "f(x)\ng(y)",
	"FINAL(smile :)\nok)":                                  "smile :)\nok",
	"FINAL(smile :)\nsad :( ok)":                           "smile :)\nsad :( ok",
	"FINAL(\"\"\"a \"b\")\n\\n c\"\"\")":                   "a \"b\")\n\\n c",
	"FINAL('''\nit's\n```go\nf()\n```\n''')":               "it's\n```go\nf()\n```",
	"Thinking.\r\n  FINAL( \"caf\\u00e9\" )\r\n":           "café",
	"That is all. FINAL(42)":                               "42",
	`The answer is FINAL("42")`:                            "42",
	"**FINAL(42)**":                                        "42",
	"Final answer:\nFINAL(42)":                             "42",
	"FINAL(42)\nHope that helps (a little)":                "",
	"A run ends on\nFINAL(\"ok\")\nand nothing else.":      "",
	"It has three lines.\nFINAL(\"ok\")\nThat was one :)":  "",
	"It has three lines.\nFINAL(\"ok\")\nor print(\"no\")": "",
	"Use one.\nFINAL(\"ok\")\nFINAL(\"no\")":               "",
	`To end, write FINAL("ok")`:                            "",
	"To end, write:\n\nFINAL(\"ok\")":                      "",
	"Steps\n1. Think\n2. FINAL(\"ok\")":                    "",
	"It said\n> FINAL(\"ok\")":                             "",
	`SEMIFINAL(2) starts at six`:                           "",
	`It is the SEMIFINAL("2")`:                             "",
	`I will call FINAL(answer) later`:                      "",
	`I will call FINAL(answer)`:                            "",
	`FINAL(answer) ends a run`:                             "",
	`FINAL(answer) ends a run (always)`:                    "",
	"Like so:\n```go\nFINAL(42)\n```":                      "",
	`FINAL("never closed`:                                  "",
}

func TestFinal(t *testing.T) {
	for reply, want := range finals {
		if want == "" {
			want = reply
		}
		if got := play(t, script{replies: replies(say(reply)), noActions: true}); got.ending() != want {
			t.Errorf("%q: got %q, want %q", reply, got.ending(), want)
		}
	}
}

func FuzzFinal(f *testing.F) {
	for reply := range finals {
		f.Add(reply)
	}
	f.Fuzz(func(t *testing.T, text string) {
		answer, _ := finalIn(text)
		if !utf8.ValidString(text) {
			return
		}
		if !utf8.ValidString(answer) {
			t.Errorf("%q gave %q", text, answer)
		}
		quoted, _ := json.Marshal(text)
		if got, found := finalIn("Done.\nFINAL(" + string(quoted) + ")"); !found || got != text {
			t.Errorf("%s came back as %q, %v", quoted, got, found)
		}
	})
}

func TestNudge(t *testing.T) {
	for reply, want := range map[string]bool{
		"I’ll search for that now":                                              true,
		"Sure, let me look that up for you.":                                    true,
		"Good question! I'm going to check the file. One moment.":               true,
		"Now I will go ahead and read main.go:":                                 true,
		"Let me check if it exists...":                                          true,
		"I can confirm the minister will call a vote":                           false,
		"I found the bug. Let me edit the file.":                                true,
		"The test fails. I'll now read its output.":                             true,
		"The file is there. I will update it:":                                  true,
		"Your refund went through. I'll send the receipt to the email on file.": false,
		"Done! I will update the ticket.":                                       false,
		"Booked.\n\nI'll send the confirmation now.":                            false,
		"The parcel left today. I'll check on the delivery.":                    false,
		"I'll get back to the supplier.":                                        false,
		"I can say brunch is at ten":                                            false,
		"I'll be here if you want me to check anything":                         false,
		"I'll check it if you want.":                                            false,
		"Done. I'll check again tomorrow.":                                      false,
		"Let me check. It is 42.":                                               false,
		"Let me know what to search for.":                                       false,
		"She'll call at ten.":                                                   false,
		"I'll search the archive, okay?":                                        false,
		strings.Repeat("A finding. ", 50) + "Let me check.":                     false,
	} {
		if got := play(t, script{replies: replies(say(reply), say("done"))}); (len(got.requests) == 2) != want {
			t.Errorf("%q: %d requests", reply, len(got.requests))
		}
	}
}

func TestACallWrittenAsTextIsAskedForAgain(t *testing.T) {
	for reply, want := range map[string]bool{
		`<tool_call>{"name": "lookup", "arguments": {"a": </tool_call>`:                                      true,
		"Checking.\n<tool_call>\n{\"name\": \"nope\"}\n</tool_call>":                                         true,
		`<function=lookup><parameter=a>1`:                                                                    true,
		`Sure. [TOOL_CALLS]lookup{"a": 1`:                                                                    true,
		`<|python_tag|>lookup.call(a=1)`:                                                                     true,
		`{"name": "lookup", "parameters": {"a": 1`:                                                           true,
		"Here goes.\n{\"name\": \"Web-Search\", \"arguments\": {}}":                                          true,
		"```json\n{\"name\": \"nope\", \"arguments\": {}}\n```":                                              true,
		strings.Repeat("Some prose. ", 100) + `<tool_call>{"name": "lookup"}</tool_call>`:                    true,
		strings.Repeat("Some prose. ", 100) + `<tool_call>{"name": "lookup"}</tool_call> is how Qwen calls.`: false,
		`The parser looks for "<function=lookup>".`:                                                          false,
		"Qwen wraps calls in <tool_call> tags.":                                                              false,
		"Write `<tool_call>{}</tool_call>` to call.":                                                         false,
		"Like so:\n```\n<tool_call>{\"name\": \"lookup\", \"arguments\": {}}\n```":                           false,
		"I will check.\n```json\n{\"name\": \"lookup\", \"parameters\": {}}\n```":                            true,
		`[lookup(a="b"), lookup(a=2)]`:                                                                       true,
		"```tool_code\nprint(lookup(a=1))\n```":                                                              true,
		"lookup()":                                                                                           true,
		"sqrt(x=2)":                                                                                          false,
		"lookup(a=1) finds it.":                                                                              false,
		`{"name": "Ada", "age": 36}`:                                                                         false,
		`{"name": "weather", "parameters": {"type": "object"}}`:                                              false,
	} {
		if got := play(t, script{replies: replies(say(reply), say("done"))}); (got.ending() == "done") != want {
			t.Errorf("%q: ended with %q", reply, got.ending())
		}
	}
}

var fences = map[string]string{
	"So:\n```repl\na := 1\n\tb()\n```\nthen":                 "a := 1\n\tb()",
	"```repl\r\na()\r\n```\r\n":                              "a()",
	"1. Run\n   ``` repl \n   a()\n   ```":                   "   a()",
	"```repl\na()\n```\n```go\nno()\n```\n~~~repl\nb()\n~~~": "a()\nb()",
	"````repl\n// x\n```\n````":                              "// x\n```",
	"```repl\nopen()":                                        "open()",
	"````markdown\n```repl\nno()\n```\n````":                 "",
	"```replace\nno()\n```":                                  "",
	"Use ```repl``` blocks.\nno()":                           "",
	"```repl``` is the fence.\nno()":                         "",
	"```repl\n \n```":                                        "",
}

func TestFences(t *testing.T) {
	for reply, want := range fences {
		got := play(t, script{settings: host.Settings{CodeSteps: true}, replies: replies(say(reply), say("done")), steps: []host.CodeResult{{}}})
		if code := strings.Join(got.code, "|"); code != want {
			t.Errorf("%q: ran %q, want %q", reply, code, want)
		}
	}
}

func FuzzFences(f *testing.F) {
	for reply := range fences {
		f.Add(reply)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if code := replBlocks(text); len(code) > len(text) {
			t.Errorf("%q gave %q", text, code)
		}
		fence := strings.Repeat("`", strings.Count(text, "`")+3)
		if code := replBlocks(fence + "text\n" + text + "\n" + fence); code != "" {
			t.Errorf("%q ran inside another fence: %q", text, code)
		}
		want := "a()\n" + strings.ReplaceAll(text, "\r", "")
		if code := replBlocks(fence + "repl\n" + want + "\n" + fence); code != want {
			t.Errorf("%q came back as %q", want, code)
		}
	})
}

func TestCutsFallBetweenCharacters(t *testing.T) {
	text := strings.Repeat("aé日😀", 20)
	for limit := range len(text) + 2 {
		for _, cut := range []string{firstBytes(text, limit), lastBytes(text, limit)} {
			if !utf8.ValidString(cut) || len(cut) > limit || len(cut) < min(limit, len(text))-3 {
				t.Errorf("%d bytes: %q", limit, cut)
			}
		}
		for _, cut := range []string{preview(text, limit), ending(text, limit)} {
			if rest := strings.Trim(cut, "…"); !strings.Contains(text, rest) || utf8.RuneCountInString(rest) != min(limit, 80) {
				t.Errorf("%d characters: %q", limit, cut)
			}
		}
	}
}

func FuzzCanonical(f *testing.F) {
	for _, arguments := range []string{`{"a":"é"}`, `{"a":"<b>"}`, "{\"a\":\"\u2028\"}", `{"b":1,"a":[1.0]}`} {
		f.Add(arguments)
	}
	f.Fuzz(func(t *testing.T, arguments string) {
		if json.Valid([]byte(arguments)) && utf8.ValidString(arguments) && canonical(arguments) != canonical(" "+arguments) {
			t.Errorf("a space changes %q", arguments)
		}
	})
}
