package models

import (
	"github.com/skein/skein/events"
	"github.com/skein/skein/protocol"
)

// Fingerprint is a short hash of the settings that decide how the model of that name replies. It is "" for an unknown name.
func (s *Set) Fingerprint(name string) string {
	if m, found := s.models[name]; found {
		return m.fingerprint
	}
	return ""
}

// takeFingerprint leaves out keys, headers, prices and limits on time. Replies are those of the model's script, if it has one.
func (m *model) takeFingerprint(replies []scriptReply) {
	server := m.BaseURL
	if server == "" && m.Provider != ProviderScript && m.Provider != ProviderFunc {
		server = env("OPENAI_BASE_URL") + env("ANTHROPIC_BASE_URL")
	}
	m.fingerprint = events.Hash(protocol.Marshal([]any{m.Provider, m.API, m.Name, server, m.Extra, m.MaxOutputTokens, m.Thinking, replies}))[:8]
}
