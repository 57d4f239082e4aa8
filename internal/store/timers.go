package store

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

// A partition may have millions of timers: too many for one marker, and too many to read before it takes work. So
// a marker holds only changes to them, and links to the last marker that had any. A new owner reads that chain in
// the background. Once the chain is long, the following markers repeat all timers, a few each, and it is then cut.

const (
	// timersPerRewrite is how many unchanged timers one marker repeats.
	timersPerRewrite = 4096
	// Reading a marker takes about as long as reading timersPerRead of its timers.
	timersPerRead = 64
)

// Timers holds when each waiting thread must be woken, in Unix microseconds. Among changes, zero cancels a timer.
type Timers map[string]int64

// timerChain locates the markers that hold a partition's timers.
type timerChain struct {
	// LastTimers is the latest marker that has any. In a marker, it is the latest one before it.
	LastTimers uint64 `json:"earlier_timers,omitzero"`
	// TimersAfter is the last marker that is no longer part of the chain.
	TimersAfter uint64 `json:"timers_after,omitzero"`
}

func (c timerChain) empty() bool { return c.LastTimers <= c.TimersAfter }

// timerSet is what the flusher knows of the timers.
type timerSet struct {
	// at holds only this owner's changes until the inherited timers have been merged.
	at        Timers
	inherited chan inheritedTimers
	merged    bool
	// readCost is the work of reading the chain, counted in timers.
	readCost int
	// expired says that the chain holds back markers that have expired.
	expired bool
	// unwritten holds the threads whose timers a rewrite has yet to repeat.
	unwritten []string
	// When that is done, the chain is cut at the marker rewriteAfter, which saves rewriteSaves of readCost.
	rewriteAfter uint64
	rewriteSaves int
}

type inheritedTimers struct {
	at       Timers
	readCost int
}

// Timers delivers, once, the timers that the partition had when it was taken. The receiver owns the map.
func (p *Partition) Timers() <-chan Timers { return p.timers }

// loadTimers reads a chain, for the flusher and for the partition's user.
func (p *Partition) loadTimers(chain timerChain, flusher chan<- inheritedTimers) {
	found, err := p.readTimers(p.ctx, chain)
	if errors.Is(err, protocol.ErrDamaged) {
		if err = p.store.suspect(p.ctx, err); err == nil {
			found, err = p.timersFromIndex(p.ctx)
		}
	}
	if err != nil {
		p.end(err)
		return
	}
	p.timers <- maps.Clone(found.at)
	flusher <- found
}

func (p *Partition) readTimers(ctx context.Context, chain timerChain) (inheritedTimers, error) {
	found := inheritedTimers{at: Timers{}}
	for !chain.empty() {
		msg, err := p.log.following(ctx, markerSubject(p.number), chain.LastTimers-1)
		if err != nil {
			return found, err
		}
		m, err := decodeMarker(msg.Sequence, msg.Data)
		if err != nil {
			return found, err
		}
		if msg.Sequence != chain.LastTimers || m.LastTimers >= chain.LastTimers {
			return found, damaged("marker %d of the log is missing", chain.LastTimers)
		}
		for id, at := range m.Timers {
			if _, newer := found.at[id]; !newer {
				found.at[id] = at
			}
		}
		found.readCost += timersPerRead + len(m.Timers)
		chain.LastTimers = m.LastTimers
	}
	maps.DeleteFunc(found.at, func(_ string, at int64) bool { return at == 0 })
	return found, nil
}

// timersFromIndex stands in for a broken chain. The cost that it reports has the chain rewritten.
func (p *Partition) timersFromIndex(ctx context.Context) (inheritedTimers, error) {
	const endless = 1 << 30
	found := inheritedTimers{at: Timers{}, readCost: endless}
	if _, err := p.store.catchUpIndex(ctx); err != nil {
		return found, err
	}
	return found, p.store.Each(ctx, protocol.Filter{Status: host.StatusWaiting}, func(t protocol.Thread) bool {
		if !t.Until.IsZero() && p.store.PartitionOf(t.ID) == p.number {
			found.at[t.ID] = t.Until.UnixMicro()
		}
		return true
	})
}

// merge puts the inherited timers under this owner's changes, if they have been read by now.
func (s *timerSet) merge() {
	select {
	case found := <-s.inherited:
		changes := s.at
		s.at, s.merged, s.readCost = found.at, true, s.readCost+found.readCost
		for id, at := range changes {
			s.set(id, at)
		}
	default:
	}
}

func (s *timerSet) set(id string, at int64) {
	if at == 0 && s.merged {
		delete(s.at, id)
	} else {
		s.at[id] = at
	}
}

// markTimers returns the timers for the marker that ends a flush of these threads, and may cut the chain.
func (f *flusher) markTimers(threads []*threadFrames) Timers {
	s, changes := &f.timerSet, Timers{}
	s.merge()
	for _, t := range threads {
		was, known := s.at[t.id]
		mayHaveInherited := !known && !s.merged && !f.chain.empty()
		if at := t.recovery.wakeAt(); t.recovery != recoverUnchanged && (at != was || mayHaveInherited) {
			changes[t.id] = at
			s.set(t.id, at)
		}
	}
	if s.merged && s.rewriteAfter == 0 && (s.expired || s.readCost > 8*timersPerRead+2*len(s.at)) {
		s.unwritten, s.rewriteAfter, s.rewriteSaves = slices.Collect(maps.Keys(s.at)), f.last, s.readCost
	}
	if s.rewriteAfter != 0 {
		n := min(len(s.unwritten), timersPerRewrite)
		for _, id := range s.unwritten[:n] {
			changes[id] = s.at[id]
		}
		if s.unwritten = s.unwritten[n:]; len(s.unwritten) == 0 {
			f.chain.TimersAfter, s.readCost = s.rewriteAfter, s.readCost-s.rewriteSaves
			s.unwritten, s.rewriteAfter, s.expired = nil, 0, false
		}
	}
	if len(changes) > 0 {
		s.readCost += timersPerRead + len(changes)
	}
	return changes
}
