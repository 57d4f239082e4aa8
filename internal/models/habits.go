package models

import (
	"regexp"
	"strings"

	"github.com/skein/skein/host"
)

// habits are the ways in which a server wants a request to differ from the
// usual. They are learned from its refusals, since behind a proxy neither the
// address nor the model's name tells them.
type habits uint32

const (
	// noEffort: OpenAI's newer models take tools only with reasoning turned off.
	noEffort habits = 1 << iota
	// completionTokens: the limit on a reply is called max_completion_tokens.
	completionTokens
	// noStreamOptions: usage cannot be asked for.
	noStreamOptions
	// thinkingBudget: older Claude models think by a budget of tokens.
	thinkingBudget
	// fillReasoning: DeepSeek wants reasoning on every assistant message, those of other models too.
	fillReasoning
	// fillSignatures: Gemini wants a signature on every reply's calls, those of other models too.
	fillSignatures
	// noReasoning: the server sends reasoning, but will not take it back.
	noReasoning
	// forgetReasoning: the server rejects the reasoning so far, as Anthropic does
	// once the messages before it have changed. It holds for one request, whose
	// reply then records it for the rest of the thread.
	forgetReasoning
)

// suggestedBy returns a habit that h lacks and a server's complaint points to, or 0.
func (h habits) suggestedBy(complaint string) habits {
	const unwanted = `(unsupported|not supported|not permitted|not allowed|unknown|unrecognized)`
	for _, sign := range []struct {
		habit   habits
		pattern string
	}{
		{noEffort, `function tools with reasoning_effort`},
		{completionTokens, `max_tokens.*max_completion_tokens`},
		{noStreamOptions, `stream_options`},
		{thinkingBudget, `adaptive thinking is not supported|not support the effort`},
		{fillReasoning, `reasoning_content.*(passed back|missing)|missing.*reasoning_content`},
		{fillSignatures, `missing a .?thought.signature`},
		{noReasoning, `reasoning(_content|_details)?\b.*` + unwanted + `|` + unwanted + `.*reasoning(_content|_details)?\b`},
		{forgetReasoning, `signature|thinking.? block|redacted_thinking|encrypted|reasoning_details`},
	} {
		if h&sign.habit == 0 && regexp.MustCompile(`(?i)`+sign.pattern).MatchString(complaint) {
			return sign.habit
		}
	}
	return 0
}

// Opaque data is logged as "provider/name json". The tag keeps it from going
// to another model after a fallback, a fork or a change of configuration. A
// "!" before the JSON says that the reply was made without the reasoning
// before it, which therefore stays out of all later requests.

func (s *server) tag() string { return s.Provider + "/" + s.Name + " " }

func (s *server) seal(data string, forgot bool) string {
	switch {
	case forgot:
		return s.tag() + "!" + data
	case data == "":
		return ""
	}
	return s.tag() + data
}

// unsealer gives out the opaque data that may go back to the server.
type unsealer struct {
	tag string
	// from is the first message whose data does.
	from int
}

func (s *server) unsealer(messages []host.Message, h habits) unsealer {
	u := unsealer{tag: s.tag()}
	if h&(forgetReasoning|noReasoning) != 0 {
		u.from = len(messages)
		return u
	}
	forgot := u.tag + "!"
	for i := range messages {
		if strings.HasPrefix(messages[i].Opaque, forgot) {
			u.from = i
		}
	}
	return u
}

// open returns the JSON in opaque, which belongs to message i, or "".
func (u unsealer) open(i int, opaque string) string {
	data, own := strings.CutPrefix(opaque, u.tag)
	if !own || i < u.from {
		return ""
	}
	return strings.TrimPrefix(data, "!")
}
