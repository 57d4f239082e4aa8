package models

import (
	"fmt"

	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

const (
	bytesPerToken = 4
	// framingBytes stands for the tokens around each message, call and tool.
	framingBytes = 16
)

// account returns what a try cost. Counts that the server left out are
// estimated from lengths alone, so that no text is read.
func (m *model) account(r Request, reply Reply) protocol.Usage {
	u := reply.Usage
	if u.InputTokens <= 0 {
		size := m.toolBytes.get(r.Actions)
		for i := range r.Messages {
			size += framingBytes + len(r.Messages[i].Text) + callBytes(r.Messages[i].Calls)
		}
		u.InputTokens, u.Estimated = tokens(size), true
	}
	if u.OutputTokens <= 0 {
		u.OutputTokens = tokens(reply.size())
		u.Estimated = u.Estimated || u.OutputTokens > 0
	}
	u.CachedTokens = min(max(u.CachedTokens, 0), u.InputTokens)
	if !(u.USD > 0 && u.USD < maxUSD) {
		u.USD = m.facts().cost(u, 0)
	}
	return u
}

// maxUSD is above what any call costs. With the test for zero it keeps out what JSON cannot hold.
const maxUSD = 1e9

func tokens(bytes int) int { return (bytes + bytesPerToken - 1) / bytesPerToken }

func (r Reply) size() int { return len(r.Text) + len(r.Opaque) + callBytes(r.Calls) }

func callBytes(calls []host.Call) (size int) {
	for i := range calls {
		c := &calls[i]
		size += framingBytes + len(c.ID) + len(c.Name) + len(c.Arguments) + len(c.Opaque)
	}
	return size
}

func countToolBytes(actions []host.Action) (size int) {
	for _, a := range actions {
		size += framingBytes + len(a.Name) + len(a.Description) + len(a.Parameters)
	}
	return size
}

// mayDrop reports whether a fall in the model's count of tokens is a sign of a
// cut prompt. Hosted services refuse a long prompt instead, and those that
// route between back ends do not always count alike.
func (m *model) mayDrop() bool {
	return m.Provider != ProviderScript && !m.facts().hosted && !m.fellBack.Load()
}

// checkDropped fails a reply whose prompt grew while its count of tokens fell:
// the model has not seen all of it.
func checkDropped(r Request, u protocol.Usage) *Error {
	if u.Estimated || u.InputTokens >= r.PreviousTokens {
		return nil
	}
	// Servers rightly leave out the reasoning of earlier turns, which is at most a token for two bytes.
	reasoning := 0
	for i := range r.Messages {
		reasoning += len(r.Messages[i].Opaque) / 2
	}
	if u.InputTokens+reasoning >= r.PreviousTokens {
		return nil
	}
	return &Error{Class: host.ModelContextTooLong, Detail: fmt.Sprintf(
		"the prompt grew, but the server's count of it fell from %d to %d tokens, so it silently dropped part of the context; "+
			"raise the server's context size (for Ollama, OLLAMA_CONTEXT_LENGTH) or set context_tokens to it",
		r.PreviousTokens, u.InputTokens)}
}
