package models

import (
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"
)

// Servers that have no parser for a model's reasoning leave it in the reply's
// text, between tags. It must come out: a loop would run the code in it.

const thinkOpen, thinkClose = "<think>", "</think>"

// thinkTags are the pairs that mark reasoning at the start of a reply.
var thinkTags = []struct{ open, close string }{
	{thinkOpen, thinkClose}, {"<thinking>", "</thinking>"}, {"<thought>", "</thought>"},
	{"<reasoning>", "</reasoning>"},     // gpt-oss on Bedrock
	{"[THINK]", "[/THINK]"},             // Mistral
	{"<seed:think>", "</seed:think>"},   // Seed
	{"◁think▷", "◁/think▷"},             // Kimi
	{"<|channel>thought", "<channel|>"}, // Gemma
	{"<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"}, // gpt-oss
}

// tagsInMidReply is how many of thinkTags, from the first, mark reasoning later in a reply too.
const tagsInMidReply = 2

func trimLeft(text string) string { return strings.TrimLeftFunc(text, unicode.IsSpace) }

// cutOpeningTag returns what follows the tag that text starts with, and that tag's closing tag.
func cutOpeningTag(text string) (rest, closing string) {
	for _, tag := range thinkTags {
		if rest, found := strings.CutPrefix(trimLeft(text), tag.open); found {
			return rest, tag.close
		}
	}
	return text, ""
}

// splitReasoning moves tagged reasoning from a reply's text to its Reasoning.
// It reports whether the text began inside reasoning, with no opening tag, as it
// does where the chat template has put that tag in the prompt.
func splitReasoning(reply *Reply) (unopened bool) {
	text := reply.Text
	keep := func(reasoning string) {
		reply.Reasoning = strings.TrimSpace(reply.Reasoning + "\n\n" + strings.TrimSpace(reasoning))
	}
	// takeBlock keeps what comes before closing, or all if the reply was cut, and returns the rest.
	takeBlock := func(inside, closing string) string {
		reasoning, rest, _ := strings.Cut(inside, closing)
		keep(reasoning)
		return trimLeft(rest)
	}
	for rest, closing := cutOpeningTag(text); closing != ""; rest, closing = cutOpeningTag(text) {
		text = takeBlock(rest, closing)
	}
	if !strings.Contains(text, "think>") && !strings.Contains(text, "<thinking>") || jsontext.Value(text).IsValid(lenient) {
		reply.Text = text
		return false
	}
	if at := findTag(text, thinkClose); at >= 0 && !strings.Contains(withoutCode(text[:at]), thinkOpen) {
		unopened = text == reply.Text
		keep(text[:at])
		text = trimLeft(text[at+len(thinkClose):])
	}
	for _, tag := range thinkTags[:tagsInMidReply] {
		var answer strings.Builder
		for at := findTag(text, tag.open); at >= 0; at = findTag(text, tag.open) {
			answer.WriteString(text[:at])
			text = takeBlock(text[at+len(tag.open):], tag.close)
		}
		text = answer.String() + text
	}
	reply.Text = text
	return unopened
}

// mostMentions bounds the work on a reply that is full of quoted tags.
const mostMentions = 64

// findTag returns the index of the first tag that is used, and not just mentioned, or -1.
func findTag(text, tag string) int {
	from := 0
	for range mostMentions {
		i := strings.Index(text[from:], tag)
		if i < 0 {
			break
		}
		at := from + i
		if from = at + len(tag); !isMention(text[:at], tag, text[from:]) {
			return at
		}
	}
	return -1
}

// isMention reports whether a tag stands in code, in quotes or in the middle of a sentence.
func isMention(before, tag, after string) bool {
	line := before[strings.LastIndexByte(before, '\n')+1:]
	inFence := strings.Count(before, "```")%2 == 1 && strings.Count(after, "```")%2 == 1
	inCode := strings.Count(strings.ReplaceAll(line, "```", ""), "`")%2 == 1 && strings.Contains(after, "`")
	words := strings.TrimSpace(line)
	switch {
	case inFence || inCode:
		return true
	case words == "" || strings.ContainsAny(words[len(words)-1:], ".!?"):
		return false
	case tag != thinkClose:
		return true
	}
	const around = ` "'(`
	return strings.ContainsAny(line[len(line)-1:], around) && after != "" && strings.ContainsAny(after[:1], around+").,;:?")
}

// withoutCode leaves out what stands between backticks.
func withoutCode(text string) string {
	var outside strings.Builder
	for i, part := range strings.Split(text, "`") {
		if i%2 == 0 {
			outside.WriteString(part)
		}
	}
	return outside.String()
}

// mostHeldBytes bounds the white space that is held back at the start of a stream.
const mostHeldBytes = 1024

// tagStream does for a stream's pieces what splitReasoning does for tags at the
// start of a whole reply. It holds back only what may be part of a tag.
type tagStream struct {
	text, reasoning func(string)
	// closing is the tag that ends the reasoning under way, or "".
	closing string
	// plain says that the reply's text has begun, and tagged that reasoning came before it.
	plain, tagged bool
	held          string
}

func (t *tagStream) write(piece string) {
	if t.plain {
		t.text(piece)
		return
	}
	t.held += piece
	for !t.plain {
		if t.closing != "" {
			reasoning, rest, closed := strings.Cut(t.held, t.closing)
			if !closed {
				end := len(t.held) - partialTag(t.held, t.closing)
				t.reasoning(t.held[:end])
				t.held = t.held[end:]
				return
			}
			t.reasoning(reasoning)
			t.held, t.tagged = rest, true
		}
		if t.held, t.closing = cutOpeningTag(t.held); t.closing != "" {
			continue
		}
		start := trimLeft(t.held)
		for _, tag := range thinkTags {
			if strings.HasPrefix(tag.open, start) && len(t.held) < mostHeldBytes {
				return
			}
		}
		if t.plain = true; t.tagged {
			t.held = start
		}
		t.text(t.held)
	}
}

// partialTag returns the length of the start of tag that text ends with.
func partialTag(text, tag string) int {
	for n := min(len(tag)-1, len(text)); n > 0; n-- {
		if strings.HasSuffix(text, tag[:n]) {
			return n
		}
	}
	return 0
}
