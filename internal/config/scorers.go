package config

import (
	"cmp"

	"github.com/skein/skein/internal/scoring"
)

// Scorers returns the scorer of each agent that has one.
func (c Config) Scorers() map[string]*scoring.Config {
	scorers := map[string]*scoring.Config{}
	for name, agent := range c.Agents {
		if agent.Scorer != nil {
			scorers[name] = agent.Scorer
		}
	}
	return scorers
}

func (c *Config) resolveScorer(key keyPath, agent *Agent) error {
	if agent.Scorer == nil {
		return nil
	}
	scorer := *agent.Scorer
	agent.Scorer = &scorer
	return cmp.Or(
		c.source.at(key, scorer.Validate()),
		c.checkModelName(key.child("model"), scorer.Model),
		c.resolveSecret(key, "token", scorer.TokenEnv, &scorer.TokenFile),
	)
}
