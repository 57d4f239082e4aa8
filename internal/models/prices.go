package models

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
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
	// hosted says that the server is a known public service.
	hosted bool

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
	served, makers := listed(hostOf(m.BaseURL))
	known, found := findModel(slices.Concat(served, makers), m.Name)
	f := facts{
		hosted:        len(served) > 0,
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

// listed returns the models of the service at server, and those of OpenAI and
// Anthropic, whose names hold behind any proxy. Others' do not: an open model
// that is served locally has neither the price nor the context size of its
// hosted namesake.
func listed(server string) (served, makers []catwalk.Model) {
	if server == "" {
		return nil, nil
	}
	// For these the catalogue names a variable in place of an address.
	addresses := map[catwalk.InferenceProvider]string{
		catwalk.InferenceProviderOpenAI:    openAIURL,
		catwalk.InferenceProviderAnthropic: anthropicURL,
		catwalk.InferenceProviderGemini:    "https://generativelanguage.googleapis.com",
	}
	for _, p := range catalogue() {
		if hostOf(cmp.Or(addresses[p.ID], p.APIEndpoint)) == server {
			served = append(served, p.Models...)
		} else if p.ID == catwalk.InferenceProviderOpenAI || p.ID == catwalk.InferenceProviderAnthropic {
			makers = append(makers, p.Models...)
		}
	}
	return served, makers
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
