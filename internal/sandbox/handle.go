package sandbox

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/skein/skein/internal/kernel/hostcall"
	"github.com/skein/skein/internal/sandbox/wire"
)

// A handle is the node's side of one worker, from before its process starts
// until its runs have been told of its end. Frames gather in it meanwhile.
type handle struct {
	pool  *Pool
	terms wire.Terms
	// source is the hash of what it runs, or "" for a code step.
	source string
	// trial says that it is for a suspect and has yet to start, and abandoned
	// that it never will. The pool's lock guards both.
	trial, abandoned bool
	// slots bounds how many like it compute at once. It is nil for a shared worker.
	slots *semaphore.Weighted

	// life ends to stop the worker.
	life context.Context
	stop context.CancelFunc
	// loaded is closed once the source has compiled, and gone once the worker has ended, for the reason in verdict.
	loaded, gone chan struct{}
	verdict      hostcall.Fault
	wake         chan struct{}

	mu       sync.Mutex // taken after the pool's
	process  *process
	sessions map[uint64]*Session
	// closed says that it takes no more runs.
	closed bool
	// busy counts the runs that do not wait for an answer, and bytes what has been sent for all runs.
	busy, bytes int
	holdsSlot   bool
	idle        *time.Timer

	out wire.Writer
	// written is the last batch, and unwritten the end of it that the socket has not taken.
	written, unwritten []byte
	// writing says that the writing goroutine has been woken, or is not yet there.
	writing bool
}

// add starts a run, whose first frame is start. The caller holds the lock.
func (h *handle) add(sink Sink, start *wire.Frame) *Session {
	s := &Session{worker: h, id: start.ID, sink: sink, answers: len(start.Run.Answers) + len(start.Code.Answers)}
	h.sessions[s.id] = s
	h.busy++
	h.send(s, start)
	return s
}

// count notes that a run has been given n more answers, or has asked for -n.
func (h *handle) count(s *Session, n int) {
	if s.answers >= 0 {
		h.busy--
	}
	if s.answers += n; s.answers >= 0 {
		h.busy++
	}
	if h.busy == 0 {
		h.freeSlot()
	}
}

func (h *handle) remove(s *Session) {
	delete(h.sessions, s.id)
	h.bytes -= s.bytes
	if s.answers >= 0 {
		h.busy--
	}
	switch {
	case len(h.sessions) > 0:
	case h.closed:
		h.stop()
	default:
		h.idle.Reset(h.pool.limits.idle)
	}
}

// close has the worker take no more runs, and end with the last that it has.
func (h *handle) close() {
	if h.closed = true; len(h.sessions) == 0 {
		h.stop()
	}
}

// abandon calls off a trial. The caller holds the pool's lock.
func (h *handle) abandon() {
	h.abandoned = true
	h.stop()
}

func (h *handle) closeIfIdle() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.sessions) == 0 {
		h.close()
	}
}
