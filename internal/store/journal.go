package store

import (
	"context"
	"slices"
	"time"
)

// maxUnflushedBytes is how far flush may lag before appends wait for it.
const maxUnflushedBytes = 16 << 20

// headerMore marks a journal message whose group goes on in the next one. A
// group that a fence cuts short was never acknowledged, and does not count.
const headerMore = "Skein-More"

// journaled is a group that is in the journal. Its frames never change.
type journaled struct {
	frames []byte
	// seq is that of its last message.
	seq uint64
}

// write keeps one append in flight until the partition ends. Entries that arrive meanwhile share the next append.
func (p *Partition) write() error {
	var dones []func(error)
	var spans spanWriter
	for {
		select {
		case <-p.toWrite:
		case <-p.ctx.Done():
			return p.Err()
		}
		if err := p.mu.await(p.ctx, p.ctx, func() bool { return p.unflushedBytes < maxUnflushedBytes }); err != nil {
			return err
		}
		p.mu.Lock()
		g := p.next
		if len(g.dones) == 0 {
			p.mu.Unlock()
			continue
		}
		p.next, p.sending = p.sending, g
		p.groups++
		p.mu.Unlock()

		began := time.Now()
		seq, err := p.writeGroup(g.frames)
		if err != nil {
			return err
		}
		took := time.Since(began)
		kept := g.frames
		if cap(kept) <= partBytes {
			kept = slices.Clone(kept)
		}

		p.mu.Lock()
		if g.frames = g.frames[:0]; cap(g.frames) > partBytes {
			g.frames = nil // it is kept, not used again
		}
		dones, g.dones = g.dones, dones[:0]
		p.unflushed = append(p.unflushed, journaled{kept, seq})
		p.unflushedBytes += len(kept)
		if p.unflushedBytes >= batchBytes {
			p.flushNow.notify()
		}
		p.written = seq
		// Under the lock, so that an index that starts to load now misses nothing.
		p.store.index.applyFrames(kept)
		p.acked = p.groups
		if p.journal.replicated {
			p.expectReturns(kept)
		}
		expected := len(p.expected)
		p.mu.changed()
		p.mu.Unlock()

		for i, done := range dones {
			done(nil)
			dones[i] = nil
		}
		p.toFlush.notify()
		for f := range frames(kept) {
			p.store.announceEvents(&spans, f)
			p.store.announceResults(f)
		}
		if expected > 0 {
			p.linger(expected, took)
		}
	}
}

func (p *Partition) writeGroup(data []byte) (seq uint64, err error) {
	const size = partBytes - 1024 // with its headers it fits NATS's default max_payload
	for seq = p.written; len(data) > 0 && err == nil; {
		msg := message(p.subject, data[:min(len(data), size)])
		if data = data[len(msg.Data):]; len(data) > 0 {
			msg.Header.Set(headerMore, "1")
		}
		seq, err = p.journal.putFenced(p.ctx, fence{after: seq, wholeStream: true, writer: p.writer}, msg)
	}
	return seq, err
}

// recoverJournal flushes the entries between the last marker and this owner's fence.
func (p *Partition) recoverJournal(ctx context.Context, f *flusher, epoch uint64) error {
	var left []journaled
	var data []byte
	for seq := f.through + 1; seq < epoch; seq++ {
		msg, err := f.unflushedAt(ctx, seq)
		if err != nil {
			return err
		}
		if len(msg.Data) == 0 {
			data = nil
			continue
		}
		if data = append(data, msg.Data...); msg.Header.Get(headerMore) != "" {
			continue
		}
		if !wellFramed(data) {
			return damaged("message %d of %s holds no entries", seq, p.journal.name)
		}
		left, data = append(left, journaled{data, seq}), nil
	}
	if len(left) == 0 {
		return nil
	}
	left[len(left)-1].seq = epoch
	// The last owner may have announced these already. Subscribers get an event at most
	// once and a result at least once, so only results are announced again.
	for _, g := range left {
		for frame := range frames(g.frames) {
			p.store.announceResults(frame)
		}
	}
	return f.flushGroups(ctx, left)
}

// unflushedAt returns a message of the journal that lies between the marker and this owner's fence.
func (f *flusher) unflushedAt(ctx context.Context, seq uint64) (*stored, error) {
	msg, err := f.journal.at(ctx, seq)
	if msg != nil || err != nil {
		return msg, err
	}
	// A later owner may have flushed and trimmed it, and then the marker has moved.
	if err := f.mark(ctx, nil, marker{Through: f.through}); err != nil {
		return nil, err
	}
	if msg, err = f.journal.first(ctx, seq-1, f.epoch); err == nil && (msg == nil || msg.Sequence != seq) {
		return nil, damaged("message %d of %s is missing", seq, f.journal.name)
	}
	return msg, err
}
