package protocol

import (
	"errors"
	"math"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// DefaultIterations is the limit on iterations where nothing sets one.
const DefaultIterations = 100

// Budget limits a thread. A limit that is nil is not set; one that is set must be above zero.
type Budget struct {
	Iterations *int      `json:"iterations,omitzero" toml:"iterations"`
	Tokens     *int      `json:"tokens,omitzero"     toml:"tokens"`
	USD        *float64  `json:"usd,omitzero"        toml:"usd"`
	Time       *Duration `json:"time,omitzero"       toml:"time"`
}

// Validate refuses a limit of zero too: some would read it as "nothing" and some as "no limit".
func (b Budget) Validate() error {
	var name string
	switch {
	case b.Iterations != nil && *b.Iterations <= 0:
		name = "iterations"
	case b.Tokens != nil && *b.Tokens <= 0:
		name = "tokens"
	case b.USD != nil && (*b.USD <= 0 || math.IsNaN(*b.USD) || math.IsInf(*b.USD, 0)):
		name = "usd"
	case b.Time != nil && *b.Time <= 0:
		name = "time"
	default:
		return nil
	}
	return ErrInvalid.Errorf("budget.%s must be above zero, not negative or zero; leave it out to set no limit", name)
}

// Narrow returns the lower of each of the two budgets' limits.
func (b Budget) Narrow(by Budget) Budget {
	return Budget{lower(b.Iterations, by.Iterations), lower(b.Tokens, by.Tokens), lower(b.USD, by.USD), lower(b.Time, by.Time)}
}

// Less returns the limits on tokens and usd that are left after some usage. They may be zero or negative.
func (b Budget) Less(used Usage) (left Budget) {
	if b.Tokens != nil {
		left.Tokens = new(*b.Tokens - used.Tokens())
	}
	if b.USD != nil {
		left.USD = new(*b.USD - used.USD)
	}
	return left
}

// Share returns one of n equal parts of the limits on tokens and usd.
func (b Budget) Share(n int) (share Budget) {
	if b.Tokens != nil {
		share.Tokens = new(*b.Tokens / n)
	}
	if b.USD != nil {
		share.USD = new(*b.USD / float64(n))
	}
	return share
}

// UsedUp reports whether a budget that Less returned has no tokens or no usd left.
func (b Budget) UsedUp() bool {
	return b.Tokens != nil && *b.Tokens <= 0 || b.USD != nil && *b.USD <= 0
}

func lower[T int | float64 | Duration](a, b *T) *T {
	if a == nil || b != nil && *b < *a {
		return b
	}
	return a
}

// Usage is what model calls cost.
type Usage struct {
	// InputTokens includes CachedTokens.
	InputTokens  int `json:"input_tokens"`
	OutputTokens int `json:"output_tokens"`
	CachedTokens int `json:"cached_tokens,omitzero"`
	// USD is the cost of the calls whose price is known.
	USD float64 `json:"usd"`
	// Unpriced says that some call's price is not known, so USD is too low. If
	// no price is known at all, JSON has null for usd.
	Unpriced bool `json:"unpriced,omitzero"`
	// Estimated says that a server gave no count, so one was made from the text's length.
	Estimated bool `json:"estimated,omitzero"`
}

// MarshalJSONTo writes a cost that is not known as null, so that nobody reads it as free.
func (u Usage) MarshalJSONTo(encoder *jsontext.Encoder) error {
	if !u.Unpriced || u.USD != 0 {
		return errors.ErrUnsupported // asks for the default encoding
	}
	type fields Usage
	return json.MarshalEncode(encoder, struct {
		fields
		USD *float64 `json:"usd"`
	}{fields: fields(u)})
}

// Tokens is what counts against a budget.
func (u Usage) Tokens() int { return u.InputTokens + u.OutputTokens }

// Add returns the sum.
func (u Usage) Add(v Usage) Usage {
	return Usage{
		InputTokens: u.InputTokens + v.InputTokens, OutputTokens: u.OutputTokens + v.OutputTokens,
		CachedTokens: u.CachedTokens + v.CachedTokens, USD: u.USD + v.USD, Estimated: u.Estimated || v.Estimated,
		Unpriced: u.Unpriced || v.Unpriced,
	}
}

// Sub returns u without a part of it.
func (u Usage) Sub(part Usage) Usage {
	return u.Add(Usage{InputTokens: -part.InputTokens, OutputTokens: -part.OutputTokens, CachedTokens: -part.CachedTokens, USD: -part.USD})
}
