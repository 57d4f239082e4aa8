package sandbox

import (
	"github.com/skein/skein/internal/kernel/hostcall"
	"github.com/skein/skein/internal/sandbox/wire"
)

// Sink takes what a run sends. Its methods are called one at a time, in order,
// from a goroutine of the pool, possibly before Start returns. They must not
// block, and may use the Pool and its Sessions, Close apart. Nothing follows a
// Fault or a last call. The calls are the Sink's to keep.
type Sink interface {
	Calls([]hostcall.Call)
	Fault(hostcall.Fault)
}

// Session is one run or code step in a worker. Its methods never block, and do nothing once it has ended.
type Session struct {
	worker *handle
	id     uint64
	sink   Sink

	// The worker's lock guards these.

	// answers is how many the run has been given, less how many it has asked
	// for. Below zero it waits; otherwise it computes, or will at its turn.
	answers int
	// bytes is how much has been sent for it.
	bytes int
}

// Answer answers the run's oldest unanswered call.
func (s *Session) Answer(answer hostcall.Answer) {
	h := s.worker
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.sessions[s.id] == s {
		h.count(s, 1)
		h.send(s, &wire.Frame{Kind: wire.Answer, ID: s.id, Answer: answer})
	}
}

// Abort ends the run without a Fault. The Sink may yet get one delivery that was already on its way.
func (s *Session) Abort() {
	h := s.worker
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.sessions[s.id] == s {
		h.send(s, &wire.Frame{Kind: wire.Abort, ID: s.id})
		h.remove(s)
	}
}
