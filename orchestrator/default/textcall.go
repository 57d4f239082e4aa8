package orchestrator

import (
	"regexp"
	"strings"

	"github.com/skein/skein/host"
)

// A model sometimes writes a call as text, in the format that it was trained on.
// The node turns a well-formed one into a real call, so what arrives here is
// broken, names no tool, or is mixed with prose. It must not become the answer.

// callMarkup matches the start of a call in such a format, after a space or a sentence. A quoted one does not match.
var callMarkup = regexp.MustCompile(`(?:^|[\s.:!])(?:` +
	`<(?:tool_calls?|function_calls?|tool_use)>\s*(?:[{<\[]|[\w.-]+\s*[({<]|$)|<function=[\w.-]+>|<invoke name="|` +
	`\[TOOL_CALLS\]\s*(?:[{\[]|[\w.-]+[{\[])|<[|｜](?:tool.calls?(?:.section)?.(?:begin|start)|tool_call|python_tag)[|｜]>)`)

// bareCall matches a JSON call that starts a line. Its groups are the tool's name and the next key.
var bareCall = regexp.MustCompile(`(?m)^\s*\[?\s*\{\s*(?:"type"\s*:\s*"function"\s*,\s*)?(?:"function"\s*:\s*\{\s*)?"name"\s*:\s*"([^"]+)"\s*,\s*"(arguments|parameters)"`)

const leadInBytes = 1000 // of prose before a call

const callAsText = "You wrote a tool call as text, so nothing ran. Make it again as a real call to one of your tools, or give your answer."

// retryTextCall asks again if the reply is a call written as text, and reports whether it is.
func retryTextCall(r *run, text string) bool {
	if r.surface.Len() == 0 || r.settings.OutputSchema != "" && host.CheckOutput(r.settings.OutputSchema, text) == "" {
		return false
	}
	prose := withoutFences(text)
	// A fenced block quotes nothing if it is the whole reply, or ends one that announces a call.
	if prose == "" || strings.HasSuffix(strings.TrimSpace(text), "```") && len(prose) <= announcementBytes && announces(prose) {
		prose = text
	}
	if len(prose) > leadInBytes && !strings.ContainsAny(prose[len(prose)-1:], `>}]"`) {
		prose = firstBytes(prose, leadInBytes) // in the middle of a long answer, a call is an example
	}
	match := bareCall.FindStringSubmatch(prose)
	if callMarkup.MatchString(prose) || match != nil && r.surface.Has(resolveName(r.surface, match[1])) || r.surface.Has(pythonCall(text)) {
		if retry(r, host.ReasonModelError, "The model kept writing tool calls as text that could not be read. Check that its server supports tool calls.") {
			tell(r, callAsText)
		}
		return true
	}
	// This names no tool. It may be JSON that the user asked for, so a model that insists is believed.
	if match != nil && match[2] == "arguments" && r.nudges < mostNudges {
		r.nudges++
		tell(r, callAsText)
		return true
	}
	return false
}

// pythonCall returns the first name in a reply that is only calls in Python's form, as Llama and Gemma write them.
func pythonCall(text string) string {
	text = strings.Trim(strings.TrimPrefix(strings.TrimSpace(text), "```tool_code"), "[]` \r\n")
	if !strings.HasSuffix(text, ")") {
		return ""
	}
	name, _, _ := strings.Cut(strings.TrimPrefix(text, "print("), "(")
	return name
}

// withoutFences returns text less its fenced blocks, trimmed.
func withoutFences(text string) string {
	var lines []string
	fence := ""
	for _, line := range strings.Split(text, "\n") {
		next := fenceAfter(fence, line)
		if fence == "" && next == "" {
			lines = append(lines, line)
		}
		fence = next
	}
	return strings.TrimSpace(strings.Join(lines, "\n"))
}
