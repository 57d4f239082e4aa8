package models

import (
	"regexp"
)

// quirks are the ways in which a server wants a request to differ from the
// usual. Those of well-known models are set from the start. The rest are learned
// from the server's errors, because behind a proxy neither the address nor the
// model's name reveals them.
type quirks uint32

const (
	// useResponses: the model takes tools only through the Responses API.
	useResponses quirks = 1 << iota
	// noEffort: Chat Completions takes tools only with reasoning turned off.
	noEffort
	// completionTokens: the limit on a reply is called max_completion_tokens.
	completionTokens
	// noStreamOptions: usage cannot be asked for.
	noStreamOptions
	// noSampling: the model rejects temperature, top_p and top_k.
	noSampling
	// thinkingBudget: older Claude models think by a budget of tokens.
	thinkingBudget
	// offBetweenTools: thinking is turned off with "between_tools", not "disabled".
	offBetweenTools
	// alwaysThinks: thinking cannot be turned off, so "off" is sent as the effort "low".
	alwaysThinks
	// noMinimal: the effort "minimal" is sent as "low".
	noMinimal
	// noSummary: a readable summary of the reasoning cannot be asked for.
	noSummary
	// noEncrypted: the model does not reason, so encrypted reasoning cannot be asked for.
	noEncrypted
	// noCacheHints: the server rejects cache_control or prompt_cache_key.
	noCacheHints
	// assistantAfterTool: Mistral rejects a user message directly after a tool result.
	assistantAfterTool
	// shortCallIDs: Mistral wants call ids of exactly nine letters and digits.
	shortCallIDs
	// noSystemRole: the chat template has no system role.
	noSystemRole
	// fillReasoning: DeepSeek wants reasoning on every assistant message, those of other models too.
	fillReasoning
	// fillSignatures: Gemini wants a signature on every reply's calls, those of other models too.
	fillSignatures
	// noReasoning: the server sends reasoning, but rejects it in a request.
	noReasoning
	// forgetReasoning: the server rejects the reasoning so far, as Anthropic does
	// once the messages before it have changed. It holds for one request, whose
	// reply then records it for the rest of the thread.
	forgetReasoning
)

// suggestedBy returns a quirk that is not in q and that a server's error message points to, or 0.
func (q quirks) suggestedBy(message string) quirks {
	const unwanted = `(unsupported|not support|not permitted|not allowed|unknown|unrecognized|deprecated)`
	rejects := func(field string) string { return field + `.*` + unwanted + `|` + unwanted + `.*` + field }
	for _, sign := range []struct {
		quirk   quirks
		pattern string
	}{
		{useResponses, `v1/responses|responses api`},
		{noEffort, `function tools with reasoning_effort`},
		{completionTokens, `max_tokens.*max_completion_tokens`},
		{noStreamOptions, `stream_options`},
		{noSampling, rejects(`\b(temperature|top_p|top_k)\b`) + `|temperature.? may only be`},
		{thinkingBudget, `adaptive thinking is not supported|not support the effort`},
		{offBetweenTools, `between_tools`},
		{alwaysThinks, `thinking\.type\.(disabled|between_tools)|(thinking|reasoning).*cannot be disabled|'none' is not supported|not support 'none'`},
		{noMinimal, `'minimal' is not supported|not support 'minimal'`},
		{noSummary, `reasoning.summar|thinking.*\bdisplay\b`},
		{noEncrypted, `encrypted content is not supported|` + rejects(`\binclude\b`)},
		{noCacheHints, `cache_control|prompt_cache_key`},
		{assistantAfterTool, `user\W+after\W+(role\W+)?tool|roles must alternate`},
		{shortCallIDs, `call id.*length (of )?9`},
		{noSystemRole, `system role (is )?not supported|only user and assistant roles|developer instruction is not enabled`},
		{fillReasoning, `reasoning_content.*(passed back|missing)|missing.*reasoning_content`},
		{fillSignatures, `missing a .?thought.signature`},
		{noReasoning, rejects(`reasoning(_content|_details)?\b[^.]`)},
		{forgetReasoning, `signature|thinking.? block|redacted_thinking|encrypted|reasoning_details|of type 'reasoning'|item with id 'rs_`},
	} {
		if q&sign.quirk == 0 && regexp.MustCompile(`(?i)`+sign.pattern).MatchString(message+" ") {
			return sign.quirk
		}
	}
	return 0
}

// effort returns the thinking setting as OpenAI names it, or the nearest that the model has.
func (q quirks) effort(thinking string) string {
	switch {
	case thinking == "off" && q&alwaysThinks != 0, thinking == "minimal" && q&noMinimal != 0:
		return "low"
	case thinking == "off":
		return "none"
	}
	return thinking
}
