package models

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"golang.org/x/net/http/httpguts"

	"github.com/skein/skein/protocol"
)

// The providers.
const (
	ProviderOpenAI    = "openai"
	ProviderAnthropic = "anthropic"
	ProviderScript    = "script"
	// ProviderFunc is what Info reports of a Config with a Func. A file cannot name it.
	ProviderFunc = "func"
)

// The wire formats of provider "openai".
const (
	APIChat      = "chat"
	APIResponses = "responses"
)

// Config is one [model] or [models.NAME] table. Every field is optional.
type Config struct {
	// Provider is "openai" for any Chat Completions server, "anthropic" or
	// "script". By default it follows from the other fields, and then from
	// which of OPENAI_API_KEY and ANTHROPIC_API_KEY is set.
	Provider string `toml:"provider"`
	// API is "responses" or "chat", for provider "openai". The default is
	// "responses" at OpenAI's own service, and "chat" elsewhere.
	API string `toml:"api"`
	// Name is the server's name for the model. It is required with BaseURL.
	Name string `toml:"name"`
	// BaseURL is the server. The default is OPENAI_BASE_URL or
	// ANTHROPIC_BASE_URL, and then the provider's own service.
	BaseURL string `toml:"base_url"`
	// APIKeyEnv names the variable that holds the key. The default,
	// OPENAI_API_KEY or ANTHROPIC_API_KEY, holds for the default server alone:
	// any other gets no key.
	APIKeyEnv string `toml:"api_key_env"`
	// APIKeyFile names a file that holds the key. It is read for each request.
	APIKeyFile string `toml:"api_key_file"`
	// Headers are added to each request.
	Headers map[string]string `toml:"headers"`
	// Extra holds further fields of the request's body, such as temperature.
	Extra map[string]any `toml:"extra"`

	// ContextTokens is the size of the context window. The default is that of
	// a known model, and otherwise 128,000.
	ContextTokens int `toml:"context_tokens"`
	// MaxOutputTokens bounds one reply. By default the server decides.
	MaxOutputTokens int `toml:"max_output_tokens"`
	// Thinking is "off" or an effort: "minimal", "low", "medium", "high",
	// "xhigh" or "max". By default the server decides.
	Thinking string `toml:"thinking"`
	// Attachments lists the kinds of file that the model takes: "image" and "pdf". By default it is sent both.
	Attachments []string `toml:"attachments" json:",omitzero"`

	// The prices default to those of a known model. Cached input costs as
	// much as other input unless its own price is set or known.
	USDPerMillionInput       *float64 `toml:"usd_per_million_input"`
	USDPerMillionCachedInput *float64 `toml:"usd_per_million_cached_input"`
	USDPerMillionOutput      *float64 `toml:"usd_per_million_output"`

	// Timeout bounds one try. By default a try goes on for as long as the model
	// writes, and ends after an hour with nothing written (10 minutes for a Func).
	Timeout protocol.Duration `toml:"timeout"`
	// StallTimeout bounds a server's silence. The default is 5 minutes.
	StallTimeout protocol.Duration `toml:"stall_timeout"`
	// RetryFor is how long an outage is waited out. The default is 15 minutes; zero is one try.
	RetryFor *protocol.Duration `toml:"retry_for"`
	// MaxConcurrent bounds the calls in flight; others queue. The default is 64.
	MaxConcurrent int `toml:"max_concurrent"`
	// RequestsPerMinute and TokensPerMinute are the provider's limits, which hold for a cluster as a whole.
	// By default they are learned from its refusals and headers.
	RequestsPerMinute int `toml:"requests_per_minute"`
	TokensPerMinute   int `toml:"tokens_per_minute"`
	// Fallback names the table under [models] that answers while this model is unavailable.
	Fallback string `toml:"fallback"`

	// Script is the path of the file of replies that provider "script" gives.
	Script string `toml:"script"`
	// Func, if set, is the provider.
	Func Func `toml:"-" json:"-"`
}

var efforts = []string{"off", "minimal", "low", "medium", "high", "xhigh", "max"}

// ownFields are the fields of a request's body that Extra may not replace.
var ownFields = []string{"model", "messages", "system", "input", "instructions", "tools", "stream", "n"}

// Validate reports the first setting that cannot be right, by its key. It
// reads neither files nor the environment.
func (c Config) Validate() error {
	for _, check := range []func() error{c.checkProvider, c.checkServer, c.checkRequest, c.checkNumbers, c.checkAttachments} {
		if err := check(); err != nil {
			return err
		}
	}
	return nil
}

func (c Config) checkProvider() error {
	switch {
	case !slices.Contains([]string{"", ProviderOpenAI, ProviderAnthropic, ProviderScript}, c.Provider):
		return fmt.Errorf(`provider %q is unknown; use "openai" (for any Chat Completions server, such as Ollama), "anthropic" or "script"`, c.Provider)
	case c.API != "" && c.API != APIChat && c.API != APIResponses:
		return fmt.Errorf(`api %q is unknown; use "responses" or "chat"`, c.API)
	case c.API != "" && c.provider() != ProviderOpenAI:
		return fmt.Errorf(`api is for provider "openai", not %q; remove it`, c.provider())
	case c.Func != nil && (c.Provider != "" || c.Script != "" || c.BaseURL != ""):
		return errors.New("a model with a Func takes no provider, script or base_url; remove one or the other")
	case c.Provider == ProviderScript && c.Script == "":
		return errors.New(`provider "script" needs a file of replies; add script = "script.json"`)
	case c.Script != "" && c.Provider != "" && c.Provider != ProviderScript:
		return fmt.Errorf(`script is for provider "script", not %q; remove one or the other`, c.Provider)
	}
	return nil
}

func (c Config) checkServer() error {
	// The value is not shown: the usual mistake is to paste the key itself.
	if c.APIKeyEnv != "" && !regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`).MatchString(c.APIKeyEnv) {
		return errors.New(`api_key_env must be the name of an environment variable, such as "OPENAI_API_KEY", not the key itself`)
	}
	if c.APIKeyEnv != "" && c.APIKeyFile != "" {
		return errors.New("api_key_file and api_key_env are both set; remove one")
	}
	if c.BaseURL == "" {
		return nil
	}
	if err := checkURL("base_url", c.BaseURL); err != nil {
		return err
	}
	if c.Name == "" && c.Script == "" {
		return errors.New("base_url needs a name too: the server's name for the model")
	}
	return nil
}

// checkURL does not show the address, which may hold a password.
func checkURL(key, address string) error {
	parsed, err := url.Parse(address)
	switch {
	case err != nil || parsed.Hostname() == "" || parsed.Scheme != "http" && parsed.Scheme != "https":
		return fmt.Errorf(`%s is not an http or https address; write one like "http://127.0.0.1:11434/v1"`, key)
	case parsed.User != nil:
		return fmt.Errorf("%s holds a user or password; put the key in a variable and name that in api_key_env", key)
	case !regexp.MustCompile(`^[^?#]*(\?api-version=[\w.-]+)?$`).MatchString(address):
		return fmt.Errorf("%s has a fragment, or a query other than Azure's api-version; remove it, and name a key in api_key_env", key)
	}
	return nil
}

func (c Config) checkRequest() error {
	if c.Thinking != "" && !slices.Contains(efforts, c.Thinking) {
		return fmt.Errorf("thinking %q is unknown; use one of %s", c.Thinking, strings.Join(efforts, ", "))
	}
	for _, name := range slices.Sorted(maps.Keys(c.Headers)) {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(c.Headers[name]) {
			return fmt.Errorf("headers: %q has a character in its name or value that HTTP does not allow; remove it", name)
		}
	}
	for _, field := range ownFields {
		if _, set := c.Extra[field]; set {
			return fmt.Errorf("extra.%s is a field that skein sets itself; remove it", field)
		}
	}
	if _, err := json.Marshal(c.Extra); err != nil {
		return fmt.Errorf("extra must hold only what JSON can: %w", err)
	}
	return nil
}

func (c Config) checkNumbers() error {
	for _, number := range []struct {
		key   string
		value *float64
	}{
		{"context_tokens", new(float64(c.ContextTokens))},
		{"max_output_tokens", new(float64(c.MaxOutputTokens))},
		{"max_concurrent", new(float64(c.MaxConcurrent))},
		{"requests_per_minute", new(float64(c.RequestsPerMinute))},
		{"tokens_per_minute", new(float64(c.TokensPerMinute))},
		{"timeout", new(float64(c.Timeout))},
		{"stall_timeout", new(float64(c.StallTimeout))},
		{"usd_per_million_input", c.USDPerMillionInput},
		{"usd_per_million_cached_input", c.USDPerMillionCachedInput},
		{"usd_per_million_output", c.USDPerMillionOutput},
	} {
		if v := number.value; v != nil && (*v < 0 || math.IsNaN(*v) || math.IsInf(*v, 0)) {
			return fmt.Errorf("%s must be a finite number that is not negative; leave it out for the default", number.key)
		}
	}
	if c.RetryFor != nil && *c.RetryFor < 0 {
		return errors.New(`retry_for is negative; write "0s" for one try`)
	}
	return nil
}
