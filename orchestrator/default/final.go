package orchestrator

import (
	"encoding/json"
	"strings"

	"github.com/skein/skein/host"
)

const finalOpen = "FINAL("

// finalIn returns the answer in a reply's FINAL(...). That must start a line or
// a sentence outside any fence, and end a line: otherwise it is only talked about.
func finalIn(text string) (string, bool) {
	if !strings.Contains(text, finalOpen) {
		return "", false
	}
	fence, offset := "", 0
	for _, line := range strings.SplitAfter(text, "\n") {
		fence = fenceAfter(fence, line)
		if at := strings.Index(line, finalOpen); at >= 0 && fence == "" && startsSentence(line[:at]) {
			argument, closed := finalArgument(strings.TrimSpace(text[offset+at+len(finalOpen):]))
			return unquote(strings.TrimSpace(argument)), closed
		}
		offset += len(line)
	}
	return "", false
}

func startsSentence(before string) bool {
	before = strings.TrimRight(before, " \t*")
	return before == "" || strings.ContainsAny(before[len(before)-1:], ".:!?")
}

// finalArgument returns what comes before the parenthesis that closes FINAL.
// An answer may hold stray ones, so that is the last to end a line, leaving out
// lines after the answer whose own parentheses pair up.
func finalArgument(rest string) (string, bool) {
	lines := strings.Split(rest, "\n")
	unopened := 0
	for i := len(lines) - 1; i >= 0; i-- {
		line := strings.TrimRight(lines[i], " \t\r.;*")
		unopened += strings.Count(line, ")") - strings.Count(line, "(")
		if strings.HasSuffix(line, ")") && unopened > 0 {
			lines[i] = strings.TrimSuffix(line, ")")
			return strings.Join(lines[:i+1], "\n"), true
		}
	}
	// A stray opening parenthesis, as in a sad face, hides the closing one from the count.
	return strings.CutSuffix(rest, ")")
}

// unquote takes the quotes off an argument, however carelessly those inside it are escaped.
func unquote(argument string) string {
	for _, quote := range []string{`"""`, "'''", `"`, "'"} {
		if len(argument) < 2*len(quote) || !strings.HasPrefix(argument, quote) || !strings.HasSuffix(argument, quote) {
			continue
		}
		inside := argument[len(quote) : len(argument)-len(quote)]
		if len(quote) > 1 {
			return inside
		}
		var exact string
		if json.Unmarshal([]byte(argument), &exact) == nil {
			return exact
		}
		return strings.NewReplacer(`\\`, `\`, `\"`, `"`, `\'`, "'", `\n`, "\n", `\t`, "\t").Replace(inside)
	}
	return argument
}

func isFinal(name string) bool { return looseName(name) == "final" }

// finalCall finishes the run if the model sent FINAL as its only call. Beside
// other calls it is no answer, for it was written before their results.
func finalCall(r *run, calls []host.Call) bool {
	if len(calls) != 1 || !isFinal(calls[0].Name) || !json.Valid([]byte(calls[0].Arguments)) {
		return false
	}
	if r.surface.Has(resolveNames(r.surface, calls)[0].Name) {
		return false
	}
	add(r, host.Message{Role: host.RoleTool, CallID: calls[0].ID, Text: "Received."})
	finish(r, answerIn(calls[0].Arguments, r.settings.OutputSchema))
	return true
}

// answerIn returns the answer in FINAL's arguments: their only field, whatever
// the model named it, or else the field "answer", or else all of them.
func answerIn(arguments, schema string) string {
	if schema != "" && host.CheckOutput(schema, arguments) == "" {
		return arguments
	}
	value := arguments
	var fields map[string]json.RawMessage
	if json.Unmarshal([]byte(arguments), &fields) == nil {
		if len(fields) == 0 {
			return ""
		}
		for name, field := range fields {
			if len(fields) == 1 || name == "answer" {
				value = string(field)
			}
		}
	}
	var text string
	if json.Unmarshal([]byte(value), &text) == nil {
		return text
	}
	return value
}
