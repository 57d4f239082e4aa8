package sandbox

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/skein/skein/internal/hostcall"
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

// send queues a frame. If no other run is likely to add one, it writes it at
// once, which spares a lone run the waking of another goroutine.
func (h *handle) send(s *Session, f *wire.Frame) {
	size := h.out.Put(f)
	s.bytes += size
	h.bytes += size
	if h.writing {
		return
	}
	if len(h.sessions) == 1 && h.trySlot() {
		h.written = h.out.Take(h.written)
		if h.unwritten = h.process.offer(h.written); len(h.unwritten) == 0 {
			return
		}
	}
	h.writing = true
	h.wake <- struct{}{}
}

// write is the goroutine that writes what send has left.
func (h *handle) write(p *process) {
	for {
		// Whoever is ready to answer another run goes first, and shares the write.
		runtime.Gosched()
		h.mu.Lock()
		if !h.awaitSlot() {
			h.mu.Unlock()
			return
		}
		batch := h.unwritten
		if h.unwritten = nil; len(batch) == 0 {
			h.written = h.out.Take(h.written)
			batch = h.written
		}
		h.writing = len(batch) > 0
		h.mu.Unlock()

		if len(batch) > 0 {
			if _, err := p.socket.Write(batch); err != nil {
				return // the worker is dead, as its reader will find
			}
			continue
		}
		select {
		case <-h.wake:
		case <-h.life.Done():
			return
		}
	}
}

func (h *handle) needsSlot() bool { return h.slots != nil && !h.holdsSlot && h.busy > 0 }

// trySlot reports whether the worker may compute now. The caller holds the lock.
func (h *handle) trySlot() bool {
	if h.needsSlot() {
		h.holdsSlot = h.slots.TryAcquire(1)
	}
	return !h.needsSlot()
}

// awaitSlot waits until the worker may compute, and reports false if it is
// stopped first. The caller holds the lock, which is given up meanwhile.
func (h *handle) awaitSlot() bool {
	if h.needsSlot() {
		h.mu.Unlock()
		err := h.slots.Acquire(h.life, 1)
		h.mu.Lock()
		h.holdsSlot = err == nil
	}
	return h.life.Err() == nil
}

func (h *handle) freeSlot() {
	if h.holdsSlot {
		h.holdsSlot = false
		h.slots.Release(1)
	}
}

// live is the worker's goroutine. It is the only one that calls the Sinks of its runs.
func (h *handle) live() {
	culprit, fault := h.serve()
	h.stop()
	retired := h.pool.forget(h)
	h.mu.Lock()
	sessions := h.sessions
	h.sessions, h.closed, h.out, h.written = nil, true, wire.Writer{}, nil
	h.idle.Stop()
	h.freeSlot()
	h.mu.Unlock()

	h.verdict = fault
	close(h.gone)
	for id, s := range sessions {
		switch {
		case culprit != 0 && fault.Blame == hostcall.Suspect && retired && s.answers >= 0:
			// Those whose turn had yet to come would each stall the next worker in the same way.
			s.sink.Fault(abandoned)
		case culprit == 0 || culprit == id:
			s.sink.Fault(fault)
		default:
			s.sink.Fault(hostcall.Fault{Blame: hostcall.Bystander, Detail: "another run " + fault.Detail})
		}
	}
}

var (
	abandoned = hostcall.Fault{Blame: hostcall.Abandoned, Detail: "its worker was lost, and its version has been rolled back"}
	shutDown  = hostcall.Fault{Blame: hostcall.Unavailable, Detail: "the node is shutting down"}
)

// serve runs the worker to its end. It returns the fault of one run, or of all of them if that is 0.
func (h *handle) serve() (culprit uint64, fault hostcall.Fault) {
	h.mu.Lock()
	admitted := h.awaitSlot()
	h.mu.Unlock()
	h.pool.mu.Lock()
	h.trial = false
	h.pool.mu.Unlock()
	switch {
	case h.abandoned:
		return 0, abandoned
	case !admitted:
		return 0, shutDown
	}
	p, err := h.pool.launch(h.terms)
	if err != nil {
		return 0, hostcall.Fault{Blame: hostcall.Unavailable, Detail: err.Error()}
	}
	h.mu.Lock()
	h.process = p
	h.mu.Unlock()
	context.AfterFunc(h.life, p.kill)
	var writer sync.WaitGroup
	writer.Go(func() { h.write(p) })

	greeted, refusal, err := h.read(p)
	stopped := h.life.Err() != nil
	h.stop()
	end := p.reap()
	writer.Wait()
	if errors.Is(err, wire.ErrBroken) || errors.Is(err, wire.ErrTooLarge) {
		end.broken = err
	}
	switch {
	case refusal != "":
		return 0, hostcall.Fault{Blame: hostcall.Guilty, Detail: refusal}
	case stopped:
		return 0, shutDown
	}
	return h.judge(end, greeted)
}

// judge says whose doing a worker's death was.
func (h *handle) judge(end ending, greeted bool) (culprit uint64, fault hostcall.Fault) {
	charge := end.charge(h.terms)
	if h.terms.Role != wire.Step || charge == "" {
		h.pool.log.Warn("a worker was lost", "source", h.source, "cause", end.String(), "charge", charge)
	}
	switch {
	case charge != "" && !greeted:
		return 0, hostcall.Fault{Blame: hostcall.Unavailable, Detail: "a worker ended as it started: " + end.String()}
	case charge != "" && end.computing == wire.LoadID:
		return 0, hostcall.Fault{Blame: hostcall.Guilty, Detail: "the source " + charge}
	case charge != "" && h.terms.Role != wire.Shared:
		return 0, hostcall.Fault{Blame: hostcall.Guilty, Detail: charge}
	case charge != "" && end.computing != 0:
		return end.computing, hostcall.Fault{Blame: hostcall.Suspect, Detail: charge}
	}
	return 0, hostcall.Fault{Blame: hostcall.Bystander, Detail: "its worker was lost: " + end.String()}
}

// read hands on the worker's frames until there are no more, or it refuses its source.
func (h *handle) read(p *process) (greeted bool, refusal string, err error) {
	loaded := sync.OnceFunc(func() { close(h.loaded) })
	for f := new(wire.Frame); ; {
		if err := p.read(f); err != nil {
			return greeted, "", err
		}
		switch {
		case f.Kind == wire.Calls:
			if s := h.took(f.ID, f.Calls); s != nil {
				s.sink.Calls(f.Calls)
			}
		case f.Kind == wire.Fault && f.ID == wire.LoadID:
			return greeted, f.Fault.Detail, nil
		case f.Kind == wire.Fault:
			if s := h.end(f.ID); s != nil {
				s.sink.Fault(f.Fault)
			}
		case f.Kind == wire.Hello:
			greeted = true
			h.pool.noteWalls(f.Walls)
		case f.Kind == wire.Loaded:
			loaded()
		case f.Kind == wire.Full:
			h.pool.noteFull(h, int(f.ID))
		default:
			return greeted, "", wire.ErrBroken
		}
	}
}

// took accounts for calls, and returns their run unless it has been aborted.
func (h *handle) took(id uint64, calls []hostcall.Call) *Session {
	asked := 0
	for i := range calls {
		if wire.Last(calls[i].Kind) {
			return h.end(id)
		}
		if calls[i].Kind.Answered() && !calls[i].Local {
			asked++
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	s := h.sessions[id]
	if s != nil {
		h.count(s, -asked)
	}
	return s
}

func (h *handle) end(id uint64) *Session {
	h.mu.Lock()
	defer h.mu.Unlock()
	s := h.sessions[id]
	if s != nil {
		h.remove(s)
	}
	return s
}
