package store

import (
	"cmp"
	"context"
	"errors"
	"math"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/skein/skein/events"
	"github.com/skein/skein/protocol"
)

// pageBytes bounds a page, unless its only event is larger.
const pageBytes = 1 << 20

// Log is a thread's events, and the size of their JSON.
type Log struct {
	// Snapshot, unless it is zero, stands for the events before Events.
	Snapshot Snapshot
	Events   []events.Event
	Bytes    int
}

// Load returns a thread's events, with those of every entry appended before the
// call. An unknown thread has none, and a deleted one only a ThreadDeleted.
func (p *Partition) Load(ctx context.Context, id string) (Log, error) {
	return p.load(ctx, id, func(r *threadReader) (Log, error) { return r.all(ctx) })
}

func (p *Partition) load(ctx context.Context, id string, read func(*threadReader) (Log, error)) (Log, error) {
	if err := p.checkThread(id); err != nil {
		return Log{}, err
	}
	if err := p.awaitJournal(ctx, id); err != nil {
		return Log{}, err
	}
	r, err := p.openThread(ctx, id, unbounded)
	if err != nil {
		return Log{}, p.noteDamage(ctx, id, err)
	}
	log, err := read(r)
	return log, p.noteDamage(ctx, id, err)
}

// noteDamage tells damage from a deletion that took a thread's messages while they were read.
func (p *Partition) noteDamage(ctx context.Context, id string, err error) error {
	if errors.Is(err, protocol.ErrDamaged) && p.store.index.isDeleted(id) {
		return errChanged(id)
	}
	return p.store.noteDamage(ctx, err)
}

// readFlushed returns a thread's events as far as they are in the log.
func (s *Store) readFlushed(ctx context.Context, id string) ([]events.Event, error) {
	r := &threadReader{log: s.shardOf(id).log, id: id}
	if err := r.findAll(ctx); err != nil {
		return nil, err
	}
	log, err := r.all(ctx)
	return log.Events, err
}

func (r *threadReader) all(ctx context.Context) (Log, error) { return r.after(ctx, 0) }

func (r *threadReader) after(ctx context.Context, seq int) (Log, error) {
	var log Log
	err := r.each(ctx, seq, func(line []byte) (bool, error) {
		var event events.Event
		if err := event.UnmarshalJSON(line); err != nil {
			return false, damaged("event %d of thread %s: %w", seq+len(log.Events)+1, r.id, err)
		}
		log.Bytes += len(line)
		if log.Events = append(log.Events, event); event.Seq != seq+len(log.Events) {
			return false, damaged("thread %s has event %d in the place of %d", r.id, event.Seq, seq+len(log.Events))
		}
		return true, nil
	})
	if err != nil {
		return Log{}, err
	}
	return log, nil
}

// Page returns about a megabyte of a thread's events that are on disk, from the one after a seq on.
// reached is a seq that the caller knows to be on disk, or zero.
func (p *Partition) Page(ctx context.Context, id string, after, reached int) (protocol.EventPage, error) {
	if err := p.checkThread(id); err != nil {
		return protocol.EventPage{}, err
	}
	r, err := p.openThread(ctx, id, reached)
	if err != nil {
		return protocol.EventPage{}, p.noteDamage(ctx, id, err)
	}
	switch {
	case r.deleted:
		return protocol.EventPage{}, protocol.ErrNotFound.Errorf("thread %s was deleted", id)
	case r.last == 0:
		return protocol.EventPage{}, protocol.ErrNotFound.Errorf("there is no thread %s; `skein threads` lists those there are", id)
	}
	after = max(after, 0)
	page, size := protocol.EventPage{Events: []jsontext.Value{}}, 0
	err = r.each(ctx, after, func(line []byte) (bool, error) {
		if size += len(line); size > pageBytes && len(page.Events) > 0 {
			return false, nil
		}
		page.Events = append(page.Events, line)
		return size < pageBytes, nil
	})
	if err != nil {
		return protocol.EventPage{}, p.noteDamage(ctx, id, err)
	}
	page.More = after+len(page.Events) < r.last
	return page, nil
}

// threadReader reads a thread as it was at one moment.
type threadReader struct {
	log stream
	id  string
	// tip is the thread's last message in the log, or nil if spans has every event.
	// spans are in memory, and follow on from the tip or overlap it.
	tip     *logged
	spans   []span
	last    int
	deleted bool
	// near, if set, is where in the log the wanted events probably begin.
	near uint64
}

// unbounded stands for a thread's last seq when the caller does not know it.
const unbounded = math.MaxInt

// openThread finds a thread's events, and checks them against the index: a thread that the log has lost is damaged, not new.
func (p *Partition) openThread(ctx context.Context, id string, reached int) (*threadReader, error) {
	if p.store.suspected.Load() {
		if _, err := p.store.awaitOwned(ctx); err != nil {
			return nil, err
		}
	}
	mayExist, indexed, deleted := p.lookUp(id)
	switch {
	case !mayExist:
		return &threadReader{}, p.Err()
	case deleted:
		return deletedThread(id), p.Err()
	}
	r, err := p.findEvents(ctx, id, reached, indexed)
	if err != nil {
		return nil, err
	}
	// An id whose tombstone has expired is free only once the index says so, where the deletion would otherwise hide a new thread.
	if r.last == 0 && p.freeing.Load() {
		entry, err := p.store.indexEntry(ctx, id)
		if err != nil || entry.Deleted {
			return deletedThread(id), err
		}
	}
	// An owner that has been replaced may see the next owner's index record before its events.
	if !r.deleted && r.last < indexed && p.Err() == nil {
		if end, err := p.journal.end(ctx); err != nil || end > p.lastWritten()+1 {
			return nil, cmp.Or(err, ErrFenced)
		}
		return nil, damaged("thread %s had %d events, and the log has %d of them", id, indexed, r.last)
	}
	return r, p.Err()
}

func deletedThread(id string) *threadReader {
	return &threadReader{id: id, spans: []span{encodeFrame(nil, tombstone(id, time.Now()), recoverErase).span()}, last: 1, deleted: true}
}

func (p *Partition) lastWritten() uint64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.written
}

// findEvents reads the unflushed entries before the log, so that a flush in between hides nothing.
// A deposed leader may report an old tip, so a tip is trusted only if it brings the thread as far as it is known to have got.
func (p *Partition) findEvents(ctx context.Context, id string, reached, indexed int) (*threadReader, error) {
	r := p.readUnflushed(id)
	if len(r.spans) > 0 && r.spans[0].first == 1 {
		return r, nil
	}
	// Without the index's word on how far the thread got, only a count shows that a message is missing.
	if tipped := *r; !r.log.replicated && indexed > 0 || reached != unbounded {
		if err := tipped.findTip(ctx); err != nil {
			return nil, err
		}
		if !r.log.replicated || tipped.deleted || tipped.reaches(max(reached, indexed)) {
			return &tipped, nil
		}
	}
	return r, r.findAll(ctx)
}

// reaches reports whether the tip and the spans get to a seq with no gap.
func (r *threadReader) reaches(seq int) bool {
	return r.tip != nil && r.last >= seq && (len(r.spans) == 0 || r.spans[0].first <= r.tip.last+1)
}

func errChanged(id string) error {
	return protocol.ErrUnavailable.Errorf("thread %s changed in the log while it was read; ask again", id)
}

func (p *Partition) readUnflushed(id string) *threadReader {
	r := &threadReader{log: p.log, id: id}
	p.mu.Lock()
	groups := p.unflushed
	p.mu.Unlock()
	for _, g := range groups {
		for f := range frames(g.frames) {
			if !f.of(id) {
				continue
			}
			s := f.span()
			if s.deleted {
				r.spans, r.deleted = nil, true
			}
			r.spans, r.last = append(r.spans, s), s.last
		}
	}
	return r
}

// findAll counts the thread's messages and then reads that many, so that a deposed leader cannot hide any.
func (r *threadReader) findAll(ctx context.Context) error {
	count, err := r.log.count(ctx, logPrefix+r.id)
	if err != nil {
		return err
	}
	var flushed []span
	for after := uint64(0); uint64(len(flushed)) < count; {
		// If the thread is erased meanwhile, this finds its tombstone.
		l, err := readLogged(r.log.following(ctx, logPrefix+r.id, after))
		if err != nil {
			return err
		}
		if l.deleted {
			r.endAt(l)
			return nil
		}
		s, err := l.expand()
		if err != nil {
			return err
		}
		flushed, after, r.last = append(flushed, s), l.Sequence, max(r.last, s.last)
	}
	r.spans = append(flushed, r.spans...)
	return nil
}

func (r *threadReader) findTip(ctx context.Context) error {
	tip, err := readLogged(r.log.last(ctx, logPrefix+r.id))
	if tip != nil {
		r.endAt(tip)
	} else if err == nil {
		err = r.log.checkAbsent(ctx, logPrefix+r.id)
	}
	return err
}

func (r *threadReader) endAt(tip *logged) {
	if r.tip = tip; tip.deleted {
		r.spans, r.last, r.deleted = nil, 0, true
	}
	r.last = max(r.last, tip.last)
}

// each visits the JSON of the events after a seq, until visit says no more.
// Events that a flush has repeated are visited once.
func (r *threadReader) each(ctx context.Context, after int, visit func(line []byte) (bool, error)) error {
	more := true
	take := func(s span) (err error) {
		if s.first > after+1 {
			return damaged("thread %s lacks its events %d to %d", r.id, after+1, s.first-1)
		}
		seq := s.first
		for line := range lines(s.lines) {
			if seq > after && more && err == nil {
				after = seq
				more, err = visit(line)
			}
			seq++
		}
		return err
	}
	needsLog := func() bool {
		return more && r.tip != nil && after < r.tip.last && (len(r.spans) == 0 || after+1 < r.spans[0].first)
	}
	for at := (*logged)(nil); needsLog(); {
		var err error
		if at == nil || r.tip.first <= after+1 {
			at, err = r.seek(ctx, after+1)
		} else {
			at, err = r.next(ctx, at.Sequence)
		}
		if err != nil {
			return err
		}
		s, err := at.expand()
		if err != nil {
			return err
		}
		if err := take(s); err != nil {
			return err
		}
		if at.Sequence >= r.tip.Sequence {
			break
		}
	}
	for _, s := range r.spans {
		if !more {
			break
		}
		if err := take(s); err != nil {
			return err
		}
	}
	return nil
}

// next returns the thread's message after a sequence that is below the tip's.
func (r *threadReader) next(ctx context.Context, after uint64) (*logged, error) {
	l, err := readLogged(r.log.following(ctx, logPrefix+r.id, after))
	if err == nil && l.deleted {
		return nil, errChanged(r.id)
	}
	return l, err
}

// seek returns a message that starts at or shortly before an event, by bisecting the log's sequences.
func (r *threadReader) seek(ctx context.Context, seq int) (*logged, error) {
	if r.tip.first <= seq {
		return r.tip, nil
	}
	if r.near > 0 && r.near < r.tip.Sequence {
		if l, err := r.next(ctx, r.near-1); err != nil || l.first <= seq {
			return l, err
		}
	}
	low, err := r.next(ctx, 0)
	// No message of use starts at high or later.
	for high := r.tip.Sequence; err == nil && low.last < seq-1 && low.Sequence+1 < high; {
		middle := low.Sequence + (high-low.Sequence)/2
		var l *logged
		if l, err = r.next(ctx, middle-1); err == nil && l.first <= seq {
			low = l
		} else {
			high = middle
		}
	}
	return low, err
}
