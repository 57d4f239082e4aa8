package models

import (
	"cmp"
	"net/url"
	"regexp"
	"sync"

	"charm.land/catwalk/pkg/catwalk"
	"charm.land/catwalk/pkg/embedded"

	"github.com/skein/skein/protocol"
)

const defaultContextTokens = 128_000

// facts are a model's sizes and prices, in USD for a million tokens.
type facts struct {
	contextTokens int
	// outputTokens is the longest reply that the model allows, or 0 if that is not known.
	outputTokens int
	// budgeted says that the model is known to think by a budget of tokens, not by an effort.
	budgeted bool

	priced                               bool
	input, cacheRead, cacheWrite, output float64
}

// cost prices u, of whose input written tokens went into the provider's cache.
func (f facts) cost(u protocol.Usage, written int) float64 {
	fresh := max(u.InputTokens-u.CachedTokens-written, 0)
	return (float64(fresh)*f.input + float64(u.CachedTokens)*f.cacheRead +
		float64(written)*f.cacheWrite + float64(u.OutputTokens)*f.output) / 1e6
}

// lookUp lays the settings over what the catalogue knows.
func (m *model) lookUp() facts {
	known, found := m.listing()
	f := facts{
		contextTokens: cmp.Or(m.ContextTokens, int(known.ContextWindow), defaultContextTokens),
		outputTokens:  int(known.DefaultMaxTokens),
		budgeted:      found && len(known.ReasoningLevels) == 0,
		priced:        found || m.Provider == ProviderScript || m.hasPrices(),
		input:         known.CostPer1MIn, output: known.CostPer1MOut,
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

// listing finds the model among those of the service at its address. Behind
// any other address, such as a proxy's, only the names of OpenAI's and
// Anthropic's own models count: an open model that is served locally has
// neither the price nor the context size of its hosted namesake.
func (m *model) listing() (catwalk.Model, bool) {
	if m.BaseURL == "" {
		return catwalk.Model{}, false
	}
	var served, makers []catwalk.Model
	server := hostOf(m.BaseURL)
	for _, p := range catalogue() {
		switch {
		case p.ID == catwalk.InferenceProviderOpenAI || p.ID == catwalk.InferenceProviderAnthropic:
			makers = append(makers, p.Models...)
		case hostOf(p.APIEndpoint) == server, p.ID == catwalk.InferenceProviderGemini && server == geminiHost:
			served = append(served, p.Models...)
		}
	}
	listed := append(served, makers...) //nolint:gocritic // served is not used again
	for _, model := range listed {
		if model.ID == m.Name {
			return model, true
		}
	}
	date := regexp.MustCompile(`-20\d\d-?\d\d-?\d\d$`)
	for _, model := range listed {
		if date.ReplaceAllString(model.ID, "") == date.ReplaceAllString(m.Name, "") {
			return model, true
		}
	}
	return catwalk.Model{}, false
}

const geminiHost = "generativelanguage.googleapis.com"

func hostOf(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return parsed.Host
}
