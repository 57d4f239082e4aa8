package models

import (
	"regexp"
	"strings"

	"charm.land/catwalk/pkg/catwalk"
)

// currentModels are the models of OpenAI and Anthropic that the catwalk
// catalogue lacks or has out of date. They are looked up before it.
var currentModels = []catwalk.Model{
	listing("gpt-6.2-astra", 1_050_000, 8, 0.4, 10, 40),
	listing("gpt-6.2-sol", 1_050_000, 2, 0.1, 2.5, 10),
	listing("gpt-6.1-sol", 1_050_000, 2, 0.1, 2.5, 10),
	listing("gpt-6.1-terra", 1_050_000, 1, 0.05, 1.25, 5),
	listing("gpt-6-astra", 1_050_000, 10, 1, 12.5, 50),
	listing("gpt-6-sol", 1_050_000, 2, 0.2, 2.5, 10),
	listing("gpt-6-luna", 1_050_000, 0.1, 0.01, 0.125, 0.5),
	listing("gpt-5.6-sol", 1_050_000, 4, 0.4, 5, 20),
	listing("gpt-5.6-terra", 1_050_000, 2, 0.2, 2.5, 12),
	listing("gpt-5.6-luna", 1_050_000, 0.2, 0.02, 0.25, 1.2),
	listing("gpt-5.2-pro", 400_000, 21, 21, 21, 168),
	listing("gpt-5.3-chat-latest", 128_000, 1.75, 0.175, 1.75, 14),
	listing("gpt-5.2-chat-latest", 128_000, 1.75, 0.175, 1.75, 14),
	listing("gpt-5.1-chat-latest", 128_000, 1.25, 0.125, 1.25, 10),
	listing("gpt-5-chat-latest", 128_000, 1.25, 0.125, 1.25, 10),

	listing("claude-fable-5-2", 1_000_000, 8, 0.2, 10, 40),
	listing("claude-mythos-5-2", 1_000_000, 8, 0.2, 10, 40),
	listing("claude-fable-5-1", 1_000_000, 10, 0.25, 12.5, 50),
	listing("claude-mythos-5-1", 1_000_000, 10, 0.25, 12.5, 50),
	listing("claude-opus-5-6", 1_000_000, 4, 0.2, 5, 20),
	listing("claude-opus-5-5", 1_000_000, 4, 0.2, 5, 20),
	listing("claude-sonnet-5-6", 1_000_000, 2, 0.1, 2.5, 10),
	listing("claude-sonnet-5-5", 1_000_000, 2, 0.1, 2.5, 10),
	listing("claude-opus-4-6", 1_000_000, 5, 0.5, 6.25, 25),
	listing("claude-sonnet-4-6", 1_000_000, 3, 0.3, 3.75, 15),
	listing("claude-haiku-5-5", 1_000_000, 0.1, 0.01, 0.125, 0.5),
}

// listing takes prices in USD for a million tokens.
func listing(name string, window int64, input, cacheRead, cacheWrite, output float64) catwalk.Model {
	return catwalk.Model{
		ID: name, ContextWindow: window, DefaultMaxTokens: min(window/8, 128_000), CanReason: true, ReasoningLevels: efforts,
		CostPer1MIn: input, CostPer1MOutCached: cacheRead, CostPer1MInCached: cacheWrite, CostPer1MOut: output,
	}
}

// longContext is a surcharge on the whole of a request that has more input tokens than above.
type longContext struct {
	above         int
	input, output float64 // factors
}

// addFamilyTraits adds what follows from the model's family, which no catalogue lists.
func (f *profile) addFamilyTraits(c Config) {
	name := strings.ToLower(c.Name[strings.LastIndexByte(c.Name, '/')+1:])
	is := func(pattern string) bool { return regexp.MustCompile(`^(` + pattern + `)`).MatchString(name) }
	switch {
	case is(`gpt-(5\.[4-9]|[6-9])`) && f.modelWindow > 400_000:
		f.long = longContext{272_000, 2, 1.5}
	case is(`claude-haiku-5`):
		f.long = longContext{100_000, 5, 5}
	case is(`gemini-[\d.]+-pro|claude-sonnet-4(-5|\.5|-20|$)`):
		f.long = longContext{200_000, 2, 1.5}
	}
	f.toolsWithFormat = is(`gpt-\d|o\d`) || c.Provider == ProviderAnthropic && is(`claude`)
	f.marksCache = strings.Contains(name, "claude")
	f.thinksByDefault = is(`claude-\w+-[5-9]`)
	for _, family := range []struct {
		quirk   quirks
		pattern string
	}{
		{noSampling, `claude-(\w+-[5-9]|opus-4[-.][7-9]|mythos)`},
		{offBetweenTools, `claude-sonnet-5[-.]5`},
		{alwaysThinks, `claude-(fable|mythos|opus-5[-.][5-9]|sonnet-5[-.][6-9])|gpt-6(-astra|\.\d)`},
		{noMinimal, `gpt-(5\.\d|[6-9])`},
		{noEncrypted, `gpt-[34]`},
	} {
		if is(family.pattern) {
			f.quirks |= family.quirk
		}
	}
	if is(`gpt-(5\.[5-9]|[6-9])`) && f.quirks.effort(c.Thinking) != "none" {
		f.quirks |= noSampling
	}
}
