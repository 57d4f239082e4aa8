package models

import (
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
	if u.InputTokens <= 0 || u.InputTokens > maxTokens {
		u.InputTokens, u.Estimated = tokens(m.requestBytes(r)), true
	}
	if u.OutputTokens <= 0 || u.OutputTokens > maxTokens {
		u.OutputTokens = tokens(reply.size() + max(len(reply.Reasoning)-len(reply.Opaque), 0))
		u.Estimated = u.Estimated || u.OutputTokens > 0
	}
	u.CachedTokens = min(max(u.CachedTokens, 0), u.InputTokens)
	if !(u.USD > 0 && u.USD < maxUSD) {
		u.USD, u.Unpriced = m.profile().cost(u, 0), !m.profile().priced
	}
	return u
}

func (m *model) requestBytes(r Request) int {
	size := m.toolBytes.get(r.Actions)
	for i := range r.Messages {
		size += framingBytes + len(r.Messages[i].Text) + callBytes(r.Messages[i].Calls)
	}
	return size
}

// maxTokens is more than any call uses. A larger count could overflow a thread's total, and so undo its budget.
const maxTokens = 1 << 30

// maxUSD is more than any call costs. Checking a cost against it rejects infinity and NaN, which JSON cannot hold.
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
