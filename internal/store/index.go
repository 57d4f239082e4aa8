package store

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/klauspost/compress/s2"
)

// loadAfterLookups is how many threads a node looks up in the log before it loads the index,
// which then tells for free that an id is new. A command that runs one goal does not load it.
const loadAfterLookups = 100

// index holds every thread's preview in memory. It is loaded when it is first needed.
type index struct {
	start   sync.Once
	started atomic.Bool
	lookups atomic.Int64

	mu    monitor
	slots map[string]*slot
	// order holds every thread that was ever listed. Its first sorted elements are oldest first.
	order  []listPosition
	sorted int
	// read is the sequence of the last pack that is applied.
	read uint64
	// loaded says that all that was stored when loading started is applied.
	loaded bool
	// missing counts the sequences up to read that had no pack.
	missing uint64
	// upgraded says that the index has all that an older format's lacks.
	upgraded bool
	broken   error
}

// slot is all that is known of an id that is taken.
type slot struct {
	id string
	// view is nil for a thread that is deleted, or has no state yet.
	view *view
	// packs are those that hold the thread's text.
	packs   []uint64
	deleted bool
	// damaged says that a verification found the thread's events lost.
	damaged bool
}

// listPosition is a thread's position in lists. It is stale if the slot's view has another creation time.
type listPosition struct {
	created int64
	*slot
}

func (p listPosition) compare(created int64, id string) int {
	if p.created != created {
		return cmp.Compare(p.created, created)
	}
	return strings.Compare(p.id, id)
}

func newIndex() *index { return &index{slots: map[string]*slot{}} }

// apply adds a record. pack is the sequence of the pack that holds it, or zero if it comes from a journal.
func (x *index) apply(line []byte, pack uint64) error {
	id := recordID(line)
	x.mu.Lock()
	s := x.slots[id]
	if s == nil {
		s = &slot{id: id}
		x.slots[id] = s
	}
	// An upgrade from format 1 stores a fork's record again at the same seq, now with its origin.
	known := s.view != nil && s.view.covers(recordSeq(line)) && !bytes.Contains(line, []byte(`"fork_of":`))
	if known {
		s.addPack(pack)
	}
	x.mu.Unlock()
	if known {
		return nil
	}
	r, err := decodeRecord(line)
	if err == nil {
		x.change(s, r, pack)
	}
	return err
}

func (s *slot) addPack(pack uint64) {
	if pack != 0 && !slices.Contains(s.packs, pack) {
		s.packs = append(s.packs, pack)
	}
}

func (x *index) change(s *slot, r record, pack uint64) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if r.Deleted {
		s.deleted, s.view = true, nil
	}
	if r.Thread == nil {
		return
	}
	if s.addPack(pack); s.deleted || s.view != nil && s.view.seq > r.Thread.Seq {
		return
	}
	v := newView(r.Thread)
	if s.view == nil || s.view.created != v.created {
		x.order = append(x.order, listPosition{v.created, s})
	}
	s.view = v
}

// get returns a copy of an id's slot, without its packs. It is zero for an id that is free.
func (x *index) get(id string) slot {
	x.mu.Lock()
	defer x.mu.Unlock()
	if s := x.slots[id]; s != nil {
		return slot{id: id, view: s.view, deleted: s.deleted, damaged: s.damaged}
	}
	return slot{}
}

func (x *index) markDamaged(id string) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.slots[id] == nil {
		x.slots[id] = &slot{id: id}
	}
	x.slots[id].damaged = true
}

// update makes a change under the lock, and wakes whoever waits.
func (x *index) update(change func()) {
	x.mu.Lock()
	defer x.mu.Unlock()
	change()
	x.mu.changed()
}

// applyFrames lets queries read what this process has written, before it is flushed.
func (x *index) applyFrames(data []byte) error {
	if !x.started.Load() {
		return nil
	}
	for f := range frames(data) {
		if line := f.section(sectionState); len(line) > 0 {
			if err := x.apply(line, 0); err != nil {
				return err
			}
		}
	}
	return nil
}

// sort puts the places that were added since it last ran in order. The lock is held.
func (x *index) sort() {
	if x.sorted == len(x.order) {
		return
	}
	byAge := func(a, b listPosition) int { return a.compare(b.created, b.id) }
	from, _ := slices.BinarySearchFunc(x.order[:x.sorted], slices.MinFunc(x.order[x.sorted:], byAge), byAge)
	slices.SortFunc(x.order[from:], byAge)
	x.order = x.order[:from+len(slices.Compact(x.order[from:]))]
	x.sorted = len(x.order)
}

func (s *Store) startIndex() {
	x := s.index
	fail := func(err error) { x.update(func() { x.broken = cmp.Or(x.broken, err) }) }
	x.start.Do(func() {
		x.started.Store(true)
		s.spawn(func() { fail(s.followIndex()) })
		s.spawn(func() { fail(s.loadIndex()) })
	})
}

func (s *Store) followIndex() error {
	x := s.index
	if err := s.packs.repairEnd(s.ctx, message(indexSubject, s2.Encode(nil, nil))); err != nil {
		return err
	}
	return s.packs.follow(s.ctx, indexSubject, 0, func(pack *stored) error {
		seq := pack.Sequence
		if err := eachRecord(pack, func(line []byte) error { return x.apply(line, seq) }); err != nil {
			return err
		}
		x.update(func() { x.read, x.missing = seq, x.missing+seq-x.read-1 })
		return nil
	})
}

// loadIndex applies the unflushed entries first. Any that it misses there have been flushed, so the packs have them.
func (s *Store) loadIndex() error {
	s.mu.Lock()
	owned := slices.Collect(maps.Keys(s.owned))
	s.mu.Unlock()
	for _, p := range owned {
		p.mu.Lock()
		groups := p.unflushed
		p.mu.Unlock()
		for _, g := range groups {
			if err := s.index.applyFrames(g.frames); err != nil {
				return err
			}
		}
	}
	// Twice, because a deletion may meanwhile move records that are not yet read to the stream's end.
	for range 2 {
		if err := s.catchUpIndex(s.ctx); err != nil {
			return err
		}
	}
	u, _, err := s.readUpkeep(s.ctx)
	if err != nil {
		return err
	}
	x := s.index
	var missing uint64
	x.update(func() { missing = x.missing })
	// Nobody may rely on an index that may have lost records until it has been compared with the log.
	suspected := s.suspected.Load() || missing > u.Gaps[s.packs.name]
	x.update(func() { x.loaded = !suspected })
	if suspected || u.Upgraded {
		found, err := s.verify(s.ctx)
		if err != nil {
			return err
		}
		for _, damage := range found.Damage[:min(len(found.Damage), 20)] {
			s.logger.Error("the stored data is damaged; `skein doctor` lists all the damage", "damage", damage.String())
		}
	}
	x.update(func() { x.loaded, x.upgraded = true, true })
	return nil
}

// catchUpIndex returns once every pack that is stored now is applied. The wait
// always ends, because a pack is removed only after a later one is stored.
func (s *Store) catchUpIndex(ctx context.Context) error {
	tip, err := s.packs.end(ctx)
	if err != nil {
		return err
	}
	return s.awaitIndex(ctx, func(x *index) bool { return x.read >= tip })
}

func (s *Store) awaitIndex(ctx context.Context, holds func(*index) bool) error {
	s.startIndex()
	var broken error
	err := s.index.mu.await(ctx, s.ctx, func() bool {
		broken = s.index.broken
		return broken != nil || holds(s.index)
	})
	return cmp.Or(err, broken)
}

// covers reports whether the index has every thread of a partition that this process owns. The lock is held.
func (x *index) covers(p *Partition) bool {
	return x.loaded && x.broken == nil && x.read >= p.inherited
}

// lookUp returns what the index has of a thread: a seq that its events have reached, and
// whether it is deleted. mayExist is false only if the id is certainly free.
func (p *Partition) lookUp(id string) (mayExist bool, seq int, deleted bool) {
	x := p.store.index
	if x.lookups.Add(1) == loadAfterLookups {
		p.store.startIndex()
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	switch s := x.slots[id]; {
	case s == nil:
		return !x.covers(p), 0, false
	case s.view == nil:
		return true, 0, s.deleted
	default:
		return true, s.view.seq, false
	}
}

// awaitOwned returns once the index is loaded, with all that this process has written or taken over.
func (s *Store) awaitOwned(ctx context.Context) error {
	var inherited uint64
	s.mu.Lock()
	for p := range s.owned {
		inherited = max(inherited, p.inherited)
	}
	s.mu.Unlock()
	return s.awaitIndex(ctx, func(x *index) bool { return x.loaded && x.read >= inherited })
}
