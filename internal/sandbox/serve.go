package sandbox

import (
	"context"
	"errors"
	"sync"

	"github.com/skein/skein/internal/kernel/hostcall"
	"github.com/skein/skein/internal/sandbox/wire"
)

// supervise is the worker's goroutine. It is the only one that calls the Sinks of its runs.
func (h *handle) supervise() {
	blamed, fault := h.serve()
	h.stop()
	retired := h.pool.forget(h)
	h.mu.Lock()
	sessions := h.sessions
	h.sessions, h.closed, h.out, h.written = nil, true, wire.Writer{}, nil
	h.idle.Stop()
	h.freeSlot()
	h.mu.Unlock()

	h.exitFault = fault
	close(h.gone)
	for id, s := range sessions {
		switch {
		case blamed != 0 && fault.Blame == hostcall.NeedsIsolation && retired && s.answers >= 0:
			// The runs that are waiting to compute would each stall the next worker in the same way.
			s.sink.Fault(abandoned)
		case blamed == 0 || blamed == id:
			s.sink.Fault(fault)
		default:
			s.sink.Fault(hostcall.Fault{Blame: hostcall.WorkerLost, Detail: "another run " + fault.Detail})
		}
	}
}

var (
	abandoned = hostcall.Fault{Blame: hostcall.RolledBack, Detail: "its worker was lost, and its version has been rolled back"}
	shutDown  = hostcall.Fault{Blame: hostcall.Unavailable, Detail: "the node is shutting down"}
)

// serve runs the worker to its end. It returns the fault of one run, or of all of them if that is 0.
func (h *handle) serve() (blamed uint64, fault hostcall.Fault) {
	h.mu.Lock()
	admitted := h.awaitSlot()
	h.mu.Unlock()
	h.pool.mu.Lock()
	h.awaitsReplay = false
	h.pool.mu.Unlock()
	switch {
	case h.abandoned:
		return 0, abandoned
	case !admitted:
		return 0, shutDown
	}
	p, err := h.pool.launch(h.config)
	if err != nil {
		return 0, hostcall.Fault{Blame: hostcall.Unavailable, Detail: err.Error()}
	}
	h.mu.Lock()
	h.process = p
	h.mu.Unlock()
	context.AfterFunc(h.ctx, p.kill)
	var writer sync.WaitGroup
	writer.Go(func() { h.write(p) })

	greeted, refusal, err := h.read(p)
	stopped := h.ctx.Err() != nil
	h.stop()
	end := p.reap()
	writer.Wait()
	if errors.Is(err, wire.ErrBroken) || errors.Is(err, wire.ErrTooLarge) {
		end.broken = err
	}
	switch {
	case refusal != "":
		return 0, hostcall.Fault{Blame: hostcall.SourceFault, Detail: refusal}
	case stopped:
		return 0, shutDown
	}
	return h.assignBlame(end, greeted)
}

// assignBlame decides which run caused a worker's exit.
func (h *handle) assignBlame(end exitInfo, greeted bool) (blamed uint64, fault hostcall.Fault) {
	cause := end.cause(h.config)
	if h.config.Role != wire.Step || cause == "" {
		h.pool.log.Warn("a worker was lost", "source", h.source, "exit", end.String(), "cause", cause)
	}
	switch {
	case cause != "" && !greeted:
		return 0, hostcall.Fault{Blame: hostcall.Unavailable, Detail: "a worker ended as it started: " + end.String()}
	case cause != "" && end.computing == wire.LoadID:
		return 0, hostcall.Fault{Blame: hostcall.SourceFault, Detail: "the source " + cause}
	case cause != "" && h.config.Role != wire.Shared:
		return 0, hostcall.Fault{Blame: hostcall.SourceFault, Detail: cause}
	case cause != "" && end.computing != 0:
		return end.computing, hostcall.Fault{Blame: hostcall.NeedsIsolation, Detail: cause}
	}
	return 0, hostcall.Fault{Blame: hostcall.WorkerLost, Detail: "its worker was lost: " + end.String()}
}

// read dispatches the worker's frames until it exits or its source fails to compile.
func (h *handle) read(p *process) (greeted bool, refusal string, err error) {
	loaded := sync.OnceFunc(func() { close(h.loaded) })
	for f := new(wire.Frame); ; {
		if err := p.read(f); err != nil {
			return greeted, "", err
		}
		switch {
		case f.Kind == wire.Calls:
			if s := h.countCalls(f.ID, f.Calls); s != nil {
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
			h.pool.logProtections(f.Protections)
		case f.Kind == wire.Loaded:
			loaded()
		case f.Kind == wire.Full:
			h.pool.noteFull(h, int(f.ID))
		default:
			return greeted, "", wire.ErrBroken
		}
	}
}

// countCalls counts the answers that calls ask for, and returns their run unless it has been aborted.
func (h *handle) countCalls(id uint64, calls []hostcall.Call) *Session {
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
