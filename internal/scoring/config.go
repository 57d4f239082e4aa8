package scoring

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/skein/skein/internal/actions"
	"github.com/skein/skein/internal/secret"
	"github.com/skein/skein/protocol"
)

// defaultTimeout bounds one score, with the judge's retries.
const defaultTimeout = 2 * time.Minute

// Config is one [agents.NAME.scorer]. It has exactly one of Rubric, Subject and URL.
type Config struct {
	// Rubric is what a judge model is asked about each answer.
	Rubric string `toml:"rubric"`
	// Model is the judge: a name under [models], or by default [model].
	Model string `toml:"model"`
	// Subject and URL name a service, which gets an Answer as JSON and replies with a value and a note.
	Subject string `toml:"subject"`
	URL     string `toml:"url"`
	// TokenEnv or TokenFile holds a bearer token for URL.
	TokenEnv  string `toml:"token_env"`
	TokenFile string `toml:"token_file"`
	// Sample is the share of answers that are scored as they happen. Nil is all. An evaluation scores all of its own.
	Sample *float64 `toml:"sample"`
	// Timeout bounds one score. It is two minutes by default.
	Timeout protocol.Duration `toml:"timeout"`
}

// Token returns where the bearer token is.
func (c *Config) Token() secret.Source { return secret.Source{Variable: c.TokenEnv, File: c.TokenFile} }

// Share returns the share of answers that are scored as they happen. It is 0 for a nil Config.
func (c *Config) Share() float64 {
	switch {
	case c == nil:
		return 0
	case c.Sample == nil:
		return 1
	}
	return *c.Sample
}

// Validate checks all but the model's name.
func (c *Config) Validate() error {
	kinds := slices.DeleteFunc([]string{strings.TrimSpace(c.Rubric), c.Subject, c.URL}, func(value string) bool { return value == "" })
	switch {
	case len(kinds) != 1:
		return errors.New("a scorer needs exactly one of rubric (for a judge model), subject (a NATS service) and url (an HTTP service)")
	case c.Model != "" && c.Rubric == "":
		return errors.New("model names the judge for a rubric, and this scorer has none; leave it out")
	case c.Token().String() != "" && c.URL == "":
		return errors.New("a token is sent to a url, and this scorer has none; leave it out")
	case !protocol.ValidScore(c.Share()):
		return fmt.Errorf("sample is %v; give the share of answers to score, from 0 to 1", c.Share())
	case c.Timeout < 0:
		return errors.New("timeout may not be negative; leave it out for the default")
	case c.Subject != "":
		return actions.CheckSubject(c.Subject)
	case c.URL != "":
		if u, err := url.Parse(c.URL); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
			return errors.New(`url is not valid; write one like "https://example.com/score"`)
		}
	}
	return nil
}
