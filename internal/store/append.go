package store

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/protocol"
)

// group is the entries that share one write to the journal.
type group struct {
	frames []byte
	dones  []func(error)
	since  time.Time
}

func (g *group) add(f frame, done func(error)) {
	if len(g.dones) == 0 {
		g.since = time.Now()
	}
	g.frames, g.dones = append(g.frames, f...), append(g.dones, done)
}

func (g *group) waitedSince(t time.Time) bool { return len(g.dones) > 0 && g.since.Before(t) }

func (g *group) has(thread string) bool {
	for f := range frames(g.frames) {
		if f.of(thread) {
			return true
		}
	}
	return false
}

// blobWait queues a thread's entries behind one whose blobs are not yet on disk.
type blobWait struct {
	queue []heldEntry
	since time.Time
}

type heldEntry struct {
	frame       frame
	shared, own []events.Blob
	done        func(error)
}

var scratch = sync.Pool{New: func() any { return new([]byte) }}

// Append adds an entry, whole or not at all, and returns the size of its events' JSON. It never blocks.
// A thread's entries are stored, and their done is called, in order. done(nil) says that
// the entry is on disk. done may be nil, must not block, and may be called
// before Append returns. A blob's data must not change until then.
//
// While NATS is away or full, entries wait. ErrFenced and ErrClosed leave open
// whether the entry was stored. Any other error refuses an entry that breaks the
// rules of events.Entry or the limits of package protocol, and none of it is stored.
func (p *Partition) Append(e events.Entry, done func(error)) (bytes int) {
	return p.append(e, recoveryOf(e), done)
}

func (p *Partition) append(e events.Entry, d recoveryAction, done func(error)) (bytes int) {
	if done == nil {
		done = func(error) {}
	}
	if err := p.checkEntry(e); err != nil {
		done(err)
		return 0
	}
	buffer := scratch.Get().(*[]byte)
	f := encodeFrame(*buffer, e, d)
	bytes = len(f.section(sectionEvents))
	err := p.checkSize(f)
	if err == nil {
		err = p.enqueue(e.Thread, heldEntry{f, p.store.unstored(e.Shared), e.Own, done})
	}
	if cap(f) <= partBytes {
		*buffer = f
		scratch.Put(buffer)
	}
	if err != nil {
		done(err)
	}
	return bytes
}

// checkEntry keeps out of the journal what could never be flushed or read back.
func (p *Partition) checkEntry(e events.Entry) error {
	if err := p.checkThread(e.Thread); err != nil {
		return err
	}
	if len(e.Events) == 0 || e.Events[0].Seq < 1 {
		return protocol.ErrInvalid.Errorf("an entry of thread %s has no events, or numbers them from below 1", e.Thread)
	}
	for i, event := range e.Events {
		if event.Seq != e.Events[0].Seq+i || event.Thread != e.Thread {
			return protocol.ErrInvalid.Errorf("an entry of thread %s holds event %d of %.140q out of turn", e.Thread, event.Seq, event.Thread)
		}
	}
	for _, blobs := range [...][]events.Blob{e.Shared, e.Own} {
		for _, b := range blobs {
			if err := checkBlob(b); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *Partition) checkThread(id string) error {
	if err := protocol.CheckID(id); err != nil {
		return err
	}
	if n := p.store.PartitionOf(id); n != p.number {
		return protocol.ErrInvalid.Errorf("thread %s belongs to partition %d, not %d", id, n, p.number)
	}
	return nil
}

func (p *Partition) checkSize(f frame) error {
	if len(f) < partBytes/2 {
		return nil
	}
	const headers = 4 << 10
	limit := int(min(p.store.nc.MaxPayload(), protocol.MaxMessageBytes)) - headers
	for line := range lines(f[frameHead:]) {
		if len(line) > limit {
			return protocol.ErrTooLarge.Errorf("thread %s has an event or a result of %d bytes, and NATS's max_payload leaves room for %d", f.section(sectionThread), len(line), limit)
		}
	}
	return nil
}

// enqueue copies the frame.
func (p *Partition) enqueue(thread string, e heldEntry) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ended != nil {
		return p.ended
	}
	h := p.held[thread]
	if h == nil && len(e.shared)+len(e.own) == 0 {
		p.next.add(e.frame, e.done)
		p.noteEntry(thread)
		return nil
	}
	if h == nil {
		h = &blobWait{since: time.Now()}
		p.held[thread] = h
		go p.release(thread, h)
	}
	e.frame = slices.Clone(e.frame)
	h.queue = append(h.queue, e)
	return nil
}

// release stores the blobs of each waiting entry, and then passes the entry to the writer.
func (p *Partition) release(thread string, h *blobWait) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(h.queue) > 0 {
		e := h.queue[0]
		p.mu.Unlock()
		if err := p.store.putBlobs(p.ctx, thread, e.shared, e.own); err != nil {
			p.end(err)
		}
		p.mu.Lock()
		if p.ctx.Err() != nil {
			return // refuseAll answers the queue
		}
		p.next.add(e.frame, e.done)
		p.noteEntry(thread)
		h.queue[0] = heldEntry{}
		h.queue, h.since = h.queue[1:], time.Now()
	}
	delete(p.held, thread)
	p.mu.changed()
}

// awaitJournal returns once the entries appended so far are on disk: a thread's, or with "" everyone's.
func (p *Partition) awaitJournal(ctx context.Context, thread string) error {
	holds := map[string]*blobWait{}
	p.mu.Lock()
	for id, h := range p.held {
		if thread == "" || id == thread {
			holds[id] = h
		}
	}
	p.mu.Unlock()
	for id, h := range holds {
		if err := p.mu.await(ctx, p.ctx, func() bool { return p.held[id] != h }); err != nil {
			return err
		}
	}
	var last uint64
	waits := func(g *group) bool { return len(g.dones) > 0 && (thread == "" || g.has(thread)) }
	p.mu.Lock()
	if waits(p.next) {
		last = p.groups + 1
	} else if waits(p.sending) {
		last = p.groups
	}
	p.mu.Unlock()
	if err := p.mu.await(ctx, p.ctx, func() bool { return p.acked >= last }); err != nil {
		return err
	}
	return p.Err()
}

// refuseAll fails every waiting entry in order, including those that arrive meanwhile.
func (p *Partition) refuseAll() {
	err := p.Err()
	for {
		p.mu.Lock()
		dones := slices.Concat(p.sending.dones, p.next.dones)
		for _, h := range p.held {
			for _, e := range h.queue {
				dones = append(dones, e.done)
			}
		}
		p.sending, p.next = &group{}, &group{}
		clear(p.held)
		if len(dones) == 0 {
			p.ended = err
			p.mu.Unlock()
			return
		}
		p.mu.Unlock()
		for _, done := range dones {
			done(err)
		}
	}
}
