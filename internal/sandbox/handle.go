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
// until its runs have been told of its end. It buffers the frames for the worker.
type handle struct {
	pool   *Pool
	config wire.Config
	// source is the hash of what it runs, or "" for a code step.
	source string
	// awaitsReplay says that it is for an isolated replay and has not started, and abandoned
	// that the replay is cancelled. The pool's lock guards both.
	awaitsReplay, abandoned bool
	// slots bounds how many workers of its role compute at once. It is nil for a shared worker.
	slots *semaphore.Weighted

	// ctx is cancelled to stop the worker.
	ctx  context.Context
	stop context.CancelFunc
	// loaded is closed once the source has compiled, and gone once the worker has ended, for the reason in exitFault.
	loaded, gone chan struct{}
	exitFault    hostcall.Fault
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

// close stops new runs from being placed on the worker, which then exits after its last run.
func (h *handle) close() {
	h.closed = true
	if len(h.sessions) == 0 {
		h.stop()
	}
}

// abandon cancels an isolated replay. The caller holds the pool's lock.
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
