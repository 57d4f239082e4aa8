package store

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/skein/skein/events"
	"github.com/skein/skein/protocol"
)

// Delete erases threads, of which nobody may be appending to any, and keeps their
// ids taken, even one that no thread had. Once a tombstone is in the journal
// the thread is gone, and if the call fails after that, this owner or the next
// finishes the erasing. It overwrites their bytes, which writes a block of 4 MB again
// for each message: the server compacts only a block that is over half deleted.
func (p *Partition) Delete(ctx context.Context, ids ...string) error {
	return p.deleteThreads(ctx, ids, recoverOverwrite)
}

// Expire is Delete with no overwriting: the bytes leave the disk with the blocks
// that hold them. It is for retention, whose threads share their blocks.
func (p *Partition) Expire(ctx context.Context, ids ...string) error {
	return p.deleteThreads(ctx, ids, recoverRemove)
}

func (p *Partition) deleteThreads(ctx context.Context, ids []string, d recoveryAction) error {
	for _, id := range ids {
		if err := p.checkThread(id); err != nil {
			return err
		}
	}
	if len(ids) == 0 {
		return nil
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	now := time.Now()
	for _, id := range ids {
		p.append(tombstone(id, now), d, nil)
	}
	// The erasing goes on if the caller stops waiting.
	ids, erased := slices.Clone(ids), make(chan error, 1)
	if !p.store.spawn(func() { erased <- p.erase(p.ctx, ids, d) }) {
		return ErrClosed
	}
	select {
	case err := <-erased:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func tombstone(id string, now time.Time) events.Entry {
	deleted := events.Event{Thread: id, Seq: 1, Time: now.UTC().Truncate(time.Microsecond), Body: &events.ThreadDeleted{}}
	return events.Entry{Thread: id, Events: []events.Event{deleted}}
}

// erase removes all but the tombstones of deleted threads. Each step may be done twice.
func (p *Partition) erase(ctx context.Context, ids []string, d recoveryAction) error {
	p.erasing.Lock()
	defer p.erasing.Unlock()
	// After this no flush can bring anything back.
	if err := p.flush(ctx, &flushRequest{trim: true}); err != nil {
		return err
	}
	s, overwrite := p.store, d == recoverOverwrite
	oldestFirst, packs, err := s.locate(ctx, ids)
	if err != nil {
		return err
	}
	// Each stream has its own lock and files.
	streams, streamsCtx := errgroup.WithContext(ctx)
	eraseFrom := func(st stream, prefix, suffix string, keep uint64) {
		streams.Go(func() error {
			for _, id := range oldestFirst {
				if err := st.erase(streamsCtx, prefix+id+suffix, keep, overwrite); err != nil {
					return err
				}
			}
			return nil
		})
	}
	eraseFrom(s.log, logPrefix, "", 1)
	eraseFrom(s.results, protocol.ResultsPrefix, "", 0)
	eraseFrom(s.blobs, ownPrefix, ".*.*", 0)
	streams.Go(func() error { return s.rewritePacks(streamsCtx, packs, ids, overwrite) })
	if err := streams.Wait(); err != nil {
		return err
	}
	return p.flush(ctx, &flushRequest{erased: ids})
}

// erase removes a subject's messages but for the last keep, which is 0 or 1.
func (st stream) erase(ctx context.Context, subject string, keep uint64, overwrite bool) error {
	if !overwrite {
		return st.purge(ctx, jetstream.WithPurgeSubject(subject), jetstream.WithPurgeKeep(keep))
	}
	for {
		count, err := st.count(ctx, subject)
		if err != nil || count <= keep {
			return err
		}
		if err := st.overwrite(ctx, subject, int(keep)); err != nil {
			return err
		}
	}
}

// overwrite makes one pass. It removes a message only once it has seen those that it keeps after it.
func (st stream) overwrite(ctx context.Context, subject string, keep int) error {
	var seen []uint64
	for after := uint64(0); ; {
		msg, err := st.next(ctx, subject, after)
		if msg == nil {
			return err
		}
		if after, seen = msg.Sequence, append(seen, msg.Sequence); len(seen) > keep {
			if err := st.remove(ctx, seen[0], true); err != nil {
				return err
			}
			seen = seen[1:]
		}
	}
}

// locate returns the packs that hold threads' text, and the threads in the order
// in which they were stored, so that the server loads each block once.
func (s *Store) locate(ctx context.Context, ids []string) (oldestFirst []string, packs []uint64, err error) {
	if err := s.catchUpIndex(ctx); err != nil {
		return nil, nil, err
	}
	byFirstPack := map[uint64][]string{}
	s.index.mu.Lock()
	for _, id := range ids {
		var first uint64
		if slot := s.index.slots[id]; slot != nil && len(slot.packs) > 0 {
			first, packs = slot.packs[0], append(packs, slot.packs...)
		}
		byFirstPack[first] = append(byFirstPack[first], id)
	}
	s.index.mu.Unlock()
	for _, first := range slices.Sorted(maps.Keys(byFirstPack)) {
		oldestFirst = append(oldestFirst, byFirstPack[first]...)
	}
	slices.Sort(packs)
	return oldestFirst, slices.Compact(packs), nil
}

// rewritePacks stores other threads' records again, and then removes the packs that held them.
func (s *Store) rewritePacks(ctx context.Context, packs []uint64, ids []string, overwrite bool) error {
	erased := make(map[string]bool, len(ids))
	for _, id := range ids {
		erased[id] = true
	}
	for some := range slices.Chunk(packs, 64) {
		// It is never empty, so that no pack is removed before a later one is stored.
		var kept packWriter
		kept.add(appendLine(nil, record{ID: ids[0], Deleted: true}))
		var moved []string
		for _, seq := range some {
			msg, err := s.packs.following(ctx, indexSubject, seq-1)
			if err == nil && msg.Sequence == seq {
				err = eachRecord(seq, msg.Data, func(r record, line []byte) {
					if moved = append(moved, r.ID); r.Deleted && r.ID != ids[0] || !erased[r.ID] {
						kept.add(append(line, '\n'))
					}
				})
			}
			if err != nil {
				return err
			}
		}
		if _, err := s.packs.put(ctx, kept.finish()...); err != nil {
			return err
		}
		for _, seq := range some {
			if err := s.packs.remove(ctx, seq, overwrite); err != nil {
				return err
			}
		}
		s.index.forget(moved, some)
	}
	return nil
}

// forget notes that packs, in order, no longer hold these threads.
func (x *index) forget(ids []string, packs []uint64) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, id := range ids {
		if s := x.slots[id]; s != nil {
			s.packs = slices.DeleteFunc(s.packs, func(seq uint64) bool {
				_, gone := slices.BinarySearch(packs, seq)
				return gone
			})
		}
	}
}
