package orchestrator

import (
	"encoding/json"
	"strings"

	"github.com/skein/skein/host"
)

const finalOpen = "FINAL("

// finalIn returns the answer in a FINAL(...) that ends a reply. It must be outside
// any fence and start a sentence. Anywhere else it is quoted or talked about, and
// taking it for the answer would lose the rest of the text.
func finalIn(text string) (string, bool) {
	fence, offset := "", 0
	for _, line := range strings.SplitAfter(text, "\n") {
		fence = fenceAfter(fence, line)
		if at := strings.Index(line, finalOpen); at >= 0 && fence == "" {
			if !introducesFinal(text[:offset+at]) {
				return "", false
			}
			return finalArgument(text[offset+at+len(finalOpen):])
		}
		offset += len(line)
	}
	return "", false
}

// introducesFinal reports whether the text before FINAL leads up to an answer, and not to an example.
func introducesFinal(before string) bool {
	before = strings.ToLower(strings.TrimSuffix(before, "**"))
	words := strings.TrimSpace(before)
	line := strings.TrimSpace(before[strings.LastIndex(before, "\n")+1:])
	switch {
	case strings.HasSuffix(words, ":"), strings.HasSuffix(words, " is"):
		return strings.HasSuffix(strings.TrimSuffix(strings.TrimSuffix(words, ":"), " is"), "answer")
	case line == "":
		return true
	case strings.HasSuffix(line, "e.g."), strings.Trim(line, "0123456789.") == "":
		return false
	}
	return strings.ContainsAny(line[len(line)-1:], ".!?")
}

// finalArgument returns the answer in the text after "FINAL(", if the parenthesis
// that ends the reply closes it. An answer may hold stray ones, so they are not counted.
func finalArgument(rest string) (string, bool) {
	argument, closed := strings.CutSuffix(strings.TrimRight(rest, " \t\r\n.;*"), ")")
	argument = strings.TrimSpace(argument)
	var exact string
	if closed && strings.HasPrefix(argument, `"`) && json.Unmarshal([]byte(argument), &exact) == nil {
		return exact, true
	}
	// In each of these, FINAL was closed earlier and the reply went on.
	if !closed || strings.Contains(argument, finalOpen) || endsInAside(argument[strings.LastIndex(argument, "\n")+1:]) {
		return "", false
	}
	if strings.IndexAny(argument, `"'`) == 0 && !strings.HasPrefix(argument, strings.Repeat(argument[:1], 3)) && strings.Contains(argument, argument[:1]+")") {
		return "", false
	}
	return unquote(argument), true
}

// endsInAside reports whether a parenthesis is open at the end of line. It ignores
// one inside a finished quotation, and the emoticon ":(".
func endsInAside(line string) bool {
	line = strings.TrimSpace(strings.ReplaceAll(line, ":(", ""))
	return strings.LastIndex(line, "(") > strings.LastIndex(line, ")") &&
		!strings.HasSuffix(line, `"`) && !strings.HasSuffix(line, "'")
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
	if r.surface.Has(resolveName(r.surface, calls[0].Name)) {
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
