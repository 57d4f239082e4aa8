package sandbox

import (
	"runtime"

	"github.com/skein/skein/internal/sandbox/wire"
)

// send queues a frame. If no other run is likely to add one, it writes it at
// once, which saves waking the writer goroutine.
func (h *handle) send(s *Session, f *wire.Frame) {
	size := h.out.Put(f)
	s.bytes += size
	h.bytes += size
	if h.writing {
		return
	}
	if len(h.sessions) == 1 && h.trySlot() {
		h.written = h.out.Take(h.written)
		if h.unwritten = h.process.tryWrite(h.written); len(h.unwritten) == 0 {
			return
		}
	}
	h.writing = true
	h.wake <- struct{}{}
}

// write is the goroutine that writes what send has left.
func (h *handle) write(p *process) {
	for {
		// Yield, so that answers to other runs can join this write.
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
		case <-h.ctx.Done():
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
// stopped first. The caller holds the lock, which is released while it waits.
func (h *handle) awaitSlot() bool {
	if h.needsSlot() {
		h.mu.Unlock()
		err := h.slots.Acquire(h.ctx, 1)
		h.mu.Lock()
		h.holdsSlot = err == nil
	}
	return h.ctx.Err() == nil
}

func (h *handle) freeSlot() {
	if h.holdsSlot {
		h.holdsSlot = false
		h.slots.Release(1)
	}
}
