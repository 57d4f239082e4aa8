package models

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"charm.land/catwalk/pkg/catwalk"
	"charm.land/catwalk/pkg/embedded"

	"github.com/skein/skein/protocol"
)

const defaultContextTokens = 128_000

// profile is what is known of a model before it is asked. Prices are in USD for a million tokens.
type profile struct {
	// contextTokens is the window in use, and modelWindow the catalogue's.
	contextTokens, modelWindow int
	// outputTokens is the longest reply that the model allows, or 0 if that is not known.
	outputTokens int
	quirks       quirks
	// hosted says that the server is a known public service.
	hosted bool
	// toolsWithFormat says that the model can call tools while its text is held to a schema.
	toolsWithFormat bool
	// marksCache says that the model caches only the parts of a prompt that are marked.
	marksCache bool
	// thinksByDefault says that a Claude model thinks without being asked to.
	thinksByDefault bool

	priced                               bool
	input, cacheRead, cacheWrite, output float64
	long                                 longContext
}

// cost prices one request. Of its input, written tokens went into the provider's cache.
func (f profile) cost(u protocol.Usage, written int) float64 {
	fresh := max(u.InputTokens-u.CachedTokens-written, 0)
	input := float64(fresh)*f.input + float64(u.CachedTokens)*f.cacheRead + float64(written)*f.cacheWrite
	output := float64(u.OutputTokens) * f.output
	if f.long.above > 0 && u.InputTokens > f.long.above {
		input, output = input*f.long.input, output*f.long.output
	}
	return (input + output) / 1e6
}

// lookUp combines the model's settings with what the catalogue knows. The settings win.
func (m *model) lookUp() profile {
	known, found, hosted := findListing(hostOf(m.BaseURL), m.Name)
	f := profile{
		hosted:        hosted,
		contextTokens: cmp.Or(m.ContextTokens, int(known.ContextWindow), defaultContextTokens),
		modelWindow:   int(known.ContextWindow),
		outputTokens:  int(known.DefaultMaxTokens),
		priced:        found || m.Provider == ProviderScript || m.hasPrices(),
		input:         known.CostPer1MIn, output: known.CostPer1MOut,
	}
	if found && len(known.ReasoningLevels) == 0 {
		f.quirks = thinkingBudget
	}
	if m.BaseURL != "" {
		f.addFamilyTraits(m.Config)
	}
	if m.hasPrices() {
		f.long = longContext{}
	}
	// The catalogue's two cache prices change places between providers and
	// models. Reading is the one below the price of input, writing the one above.
	f.cacheRead, f.cacheWrite = f.input, max(f.input, known.CostPer1MInCached)
	for _, price := range []float64{known.CostPer1MInCached, known.CostPer1MOutCached} {
		if price > 0 {
			f.cacheRead = min(f.cacheRead, price)
		}
	}
	if price := m.USDPerMillionInput; price != nil {
		f.input, f.cacheRead, f.cacheWrite = *price, *price, *price
		if m.Provider == ProviderAnthropic {
			f.cacheWrite *= 1.25
		}
	}
	f.cacheRead = *cmp.Or(m.USDPerMillionCachedInput, &f.cacheRead)
	f.output = *cmp.Or(m.USDPerMillionOutput, &f.output)
	return f
}

func (c Config) hasPrices() bool { return c.USDPerMillionInput != nil || c.USDPerMillionOutput != nil }

var catalogue = sync.OnceValue(embedded.GetAll)

// findListing looks name up among the models of the service at server, and then
// among those of OpenAI and Anthropic, whose names hold behind any proxy. Others'
// do not: an open model that is served locally has neither the price nor the
// context size of its hosted namesake.
func findListing(server, name string) (listing catwalk.Model, found, hosted bool) {
	if server == "" {
		return listing, false, false
	}
	var served []catwalk.Model
	makers := slices.Clone(currentModels)
	// For these the catalogue names a variable in place of an address.
	addresses := map[catwalk.InferenceProvider]string{
		catwalk.InferenceProviderOpenAI:    openAIURL,
		catwalk.InferenceProviderAnthropic: anthropicURL,
		catwalk.InferenceProviderGemini:    "https://generativelanguage.googleapis.com",
	}
	for _, p := range catalogue() {
		here := hostOf(cmp.Or(addresses[p.ID], p.APIEndpoint)) == server
		if hosted = hosted || here; p.ID == catwalk.InferenceProviderOpenAI || p.ID == catwalk.InferenceProviderAnthropic {
			makers = append(makers, p.Models...)
		} else if here {
			served = append(served, p.Models...)
		}
	}
	if listing, found = findModel(served, name); !found {
		// Routers write "anthropic/claude-sonnet-5.5" for claude-sonnet-5-5.
		if name = strings.TrimPrefix(name, "openai/"); strings.HasPrefix(name, "anthropic/") {
			name = strings.ReplaceAll(strings.TrimPrefix(name, "anthropic/"), ".", "-")
		}
		listing, found = findModel(makers, name)
	}
	return listing, found, hosted
}

// findModel looks for the name as it is, and then without a date at its end.
func findModel(models []catwalk.Model, name string) (catwalk.Model, bool) {
	at := slices.IndexFunc(models, func(m catwalk.Model) bool { return m.ID == name })
	if at < 0 && len(models) > 0 {
		date := regexp.MustCompile(`-20\d\d-?\d\d-?\d\d$`)
		name = date.ReplaceAllString(name, "")
		at = slices.IndexFunc(models, func(m catwalk.Model) bool { return date.ReplaceAllString(m.ID, "") == name })
	}
	if at < 0 {
		return catwalk.Model{}, false
	}
	return models[at], true
}

func hostOf(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return parsed.Host
}
