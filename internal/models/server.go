package models

import "fmt"

// connect finds the model's server and key, and returns its secrets.
func (m *model) connect() []string {
	m.unusable = fmt.Errorf("%w; set OPENAI_API_KEY or ANTHROPIC_API_KEY, or add [model] to skein.toml", ErrNoModel)
	return nil
}
