package orchestrator

import (
	"encoding/json"
	"strings"

	"github.com/skein/skein/host"
)

const finalOpen = "FINAL("

// finalIn returns the answer in a reply's FINAL(...). That must be outside any
// fence, start a sentence or hold a quotation, and end a line: otherwise it is
// only talked about.
func finalIn(text string) (string, bool) {
	fence, offset := "", 0
	for _, line := range strings.SplitAfter(text, "\n") {
		fence = fenceAfter(fence, line)
		if before, after, found := strings.Cut(line, finalOpen); found && fence == "" && opensFinal(before, after) {
			argument, closed := finalArgument(text[offset+len(before)+len(finalOpen):])
			return unquote(strings.TrimSpace(argument)), closed
		}
		offset += len(line)
	}
	return "", false
}

func opensFinal(before, after string) bool {
	if strings.HasSuffix(before, " ") && strings.IndexAny(after, `"'`) == 0 {
		return true
	}
	before = strings.TrimRight(before, " \t*")
	return before == "" || strings.ContainsAny(before[len(before)-1:], ".:!?")
}

// finalArgument returns what comes before the parenthesis that closes FINAL. An
// answer may hold stray ones, so that is the last to end a line, unless it only
// closes an aside in a remark after the answer.
func finalArgument(rest string) (string, bool) {
	lines := strings.Split(rest, "\n")
	for i := len(lines) - 1; i >= 0; i-- {
		line, closes := strings.CutSuffix(strings.TrimRight(lines[i], " \t\r.;*"), ")")
		if closes && !endsInAside(line) {
			lines[i] = line
			return strings.Join(lines[:i+1], "\n"), true
		}
	}
	return "", false
}

// endsInAside reports whether a parenthesis is open at the end of line. One in a
// quotation that has ended is not, nor is a sad face.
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
