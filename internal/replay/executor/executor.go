// Package executor is where a replayed or rehearsed run executes: in a worker
// that interprets its source or, for an author's tests, in a goroutine that
// calls a compiled Run. It does not look into calls or answers.
package executor

import (
	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/kernel/hostcall"
	"github.com/skein/skein/internal/sandbox"
)

// Start starts or replays a run, and never blocks.
type Start func(source events.Blob, run hostcall.Run, sink sandbox.Sink) Session

// Session is a run under way, on the terms of a sandbox.Session.
type Session interface {
	Answer(hostcall.Answer)
	Abort()
}

// Sandboxed interprets source in a pool's workers.
func Sandboxed(pool *sandbox.Pool) Start {
	return func(source events.Blob, run hostcall.Run, sink sandbox.Sink) Session {
		return pool.Start(source, run, sink)
	}
}
