package store

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/retry"
	"github.com/skein/skein/internal/store/index"
	"github.com/skein/skein/protocol"
)

// freedAtOnce bounds the ids of one step, during which the partition erases nothing.
const freedAtOnce = 2000

// Expiry says when what is left of deleted threads is removed too. A zero duration keeps it for ever.
type Expiry struct {
	// IDs is how long an id stays taken after its thread was deleted.
	IDs time.Duration
	// Markers is how long markers are kept, with their run records. It takes effect only with IDs, and must not be shorter.
	Markers time.Duration
	// Readers returns the stored cursors of those who must see every run. Markers that one of them has not read are kept.
	Readers func(context.Context) ([]events.RunCursor, error)
}

// SweepEvery returns how often to look for what expires after a duration.
func SweepEvery(age time.Duration) time.Duration {
	return min(max(age/10, 100*time.Millisecond), 10*time.Minute)
}

// expirer removes a partition's old tombstones and markers. One goroutine uses it.
type expirer struct {
	*Partition
	// scanned is the pack up to which all deletions are dealt with, and trimmed the log's sequence up to which the markers are gone.
	scanned, trimmed uint64
}

func (e *expirer) run(ctx context.Context) {
	expiry := e.store.options.Expiry
	if expiry.IDs == 0 {
		return
	}
	retry.Forever(ctx, e.store.logger, "remove expired ids and run records", func(ctx context.Context) (err error) {
		for err == nil {
			if err = e.sweep(ctx, time.Now(), expiry); err == nil {
				err = retry.Sleep(ctx, SweepEvery(expiry.IDs))
			}
		}
		return err
	})
}

// sweep takes the markers first, so that a mission's id is not freed while the failures that it is named after can still be read.
func (e *expirer) sweep(ctx context.Context, now time.Time, expiry Expiry) error {
	if e.store.restoring.Load() {
		return nil
	}
	if expiry.Markers > 0 {
		if err := e.trimMarkers(ctx, now.Add(-expiry.Markers), expiry.Readers); err != nil {
			return err
		}
	}
	return e.freeIDs(ctx, now.Add(-expiry.IDs))
}

// trimMarkers removes the markers from before a time that neither a reader of runs nor the next owner needs.
func (e *expirer) trimMarkers(ctx context.Context, before time.Time, readers func(context.Context) ([]events.RunCursor, error)) error {
	through, err := e.log.lastBefore(ctx, before)
	if err != nil || through <= e.trimmed {
		return err
	}
	cursors, err := readers(ctx)
	if err != nil {
		return err
	}
	for _, cursor := range cursors {
		through = min(through, cursor.Of(e.shard.number))
	}
	err = e.flush(ctx, &flushRequest{do: func(_ context.Context, f *flusher) error {
		if through = min(through, f.base-1); !f.chain.empty() && f.chain.TimersAfter < through {
			through, f.timerSet.expired = f.chain.TimersAfter, true
		}
		return nil
	}})
	if err != nil || through <= e.trimmed {
		return err
	}
	subjects := []string{markerSubject(e.number)}
	if e.number == 0 {
		subjects = append(subjects, restoredMarkers)
	}
	if err := e.noteExpiry(ctx, before, 0); err != nil {
		return err
	}
	if err := e.log.purgeThrough(ctx, subjects, through); err != nil {
		return err
	}
	e.trimmed = through
	return e.store.acceptGaps(ctx, []stream{e.log}, func(*upkeep) {})
}

// expiredPacks is what one step finds among a partition's old packs.
type expiredPacks struct {
	// deletions holds the pack of each id's latest deletion.
	deletions map[string]uint64
	// spent packs have no preview. mixed ones have previews and deletions, as in format 1.
	spent, mixed []uint64
	// lastFreeing is the latest of the spent packs that frees ids.
	lastFreeing uint64
}

// add leaves out the pack that ends the stream, since none is removed before a later one is stored. It takes
// one with deletions all the same, which is followed by the pack that frees them.
func (found *expiredPacks) add(pack *stored, isLast bool, owns func(id string) bool) (taken bool, _ error) {
	var deleted []string
	var others, freeing bool
	err := eachRecord(pack, func(line []byte) error {
		switch id := index.RecordID(line); {
		case !owns(id):
			others = true
		case index.RecordDeleted(line):
			deleted = append(deleted, id)
		case index.RecordFreed(line) != 0:
			freeing = true
		default:
			others = true
		}
		return nil
	})
	switch {
	case err != nil, isLast && len(deleted) == 0:
		return false, err
	case others && len(deleted) > 0:
		found.mixed = append(found.mixed, pack.Sequence)
	case !others:
		if found.spent = append(found.spent, pack.Sequence); freeing {
			found.lastFreeing = pack.Sequence
		}
		for _, id := range deleted {
			found.deletions[id] = pack.Sequence
		}
	}
	return true, nil
}

// freeIDs frees the ids that were deleted before a time. Deletions have packs of their own, so a pack's time is theirs.
func (e *expirer) freeIDs(ctx context.Context, before time.Time) error {
	end, err := e.packs.end(ctx)
	if err != nil {
		return err
	}
	owns := func(id string) bool { return e.store.PartitionOf(id) == e.number }
	for full := true; full; {
		found, reached := expiredPacks{deletions: map[string]uint64{}}, e.scanned
		full = false
		_, err := e.packs.scan(ctx, e.scanned, end, func(pack *stored) (bool, error) {
			if !pack.Time.Before(before) {
				return false, nil
			}
			taken, err := found.add(pack, pack.Sequence == end, owns)
			if taken {
				reached, full = pack.Sequence, len(found.deletions)+len(found.spent) >= freedAtOnce
			}
			return !full, err
		})
		if err != nil {
			return err
		}
		if done, err := e.free(ctx, found, before); !done || err != nil {
			return err
		}
		e.scanned = reached
	}
	return e.setFreeing(ctx, false)
}

// free removes the tombstones, then stores the records that free the ids, and last removes the deletions' records. Each
// step names the sequences that it is about, so one that is repeated, even by an earlier owner, spares a new thread with the same id.
// It does nothing, and returns false, while one of the threads is still being erased.
func (e *expirer) free(ctx context.Context, found expiredPacks, before time.Time) (done bool, _ error) {
	if len(found.spent)+len(found.mixed) == 0 {
		return true, nil
	}
	e.erasing.Lock()
	defer e.erasing.Unlock()
	erasing := false
	err := e.flush(ctx, &flushRequest{do: func(_ context.Context, f *flusher) error {
		for id := range found.deletions {
			erasing = erasing || f.recovery[id].erases()
		}
		return nil
	}})
	if err != nil || erasing {
		return false, err
	}
	if err := e.noteExpiry(ctx, before, found.lastFreeing); err != nil {
		return false, err
	}
	if len(found.deletions) > 0 {
		if err := e.removeTombstones(ctx, found.deletions); err != nil {
			return false, err
		}
	}
	if err := e.rewritePacks(ctx, found.mixed, nil); err != nil { // their deletions get packs of their own
		return false, err
	}
	for _, seq := range found.spent {
		if err := e.packs.remove(ctx, seq); err != nil {
			return false, err
		}
	}
	return true, e.store.acceptGaps(ctx, []stream{e.log, e.packs}, func(*upkeep) {})
}

// removeTombstones passes over the ids that have been deleted again, or freed, since the packs that are given.
func (e *expirer) removeTombstones(ctx context.Context, deletions map[string]uint64) error {
	s := e.store
	through, err := e.log.end(ctx)
	if err != nil {
		return err
	}
	if _, err := s.Directory(ctx); err != nil {
		return err
	}
	var ids []string
	for id, pack := range deletions {
		if entry, err := s.indexEntry(ctx, id); err != nil {
			return err
		} else if entry.DeletedIn == pack {
			ids = append(ids, id)
		}
	}
	// Oldest first, so that the server loads each block once.
	slices.SortFunc(ids, func(a, b string) int { return cmp.Compare(deletions[a], deletions[b]) })
	if err := e.setFreeing(ctx, true); err != nil {
		return err
	}
	if err := e.log.purgeThrough(ctx, prefixed(logPrefix, ids), through); err != nil {
		return err
	}
	var freed packWriter
	for _, id := range ids {
		freed.add(appendLine(nil, index.Record{ID: id, Freed: deletions[id]}))
	}
	if _, err := e.packs.put(ctx, freed.finishWithOne()...); err != nil {
		return err
	}
	_, err = s.catchUpIndex(ctx)
	return err
}

// setFreeing records in a marker whether there may be ids that the log lacks and the index has not yet freed.
func (e *expirer) setFreeing(ctx context.Context, freeing bool) error {
	if e.freeing.Load() == freeing {
		return nil
	}
	return e.flush(ctx, &flushRequest{do: func(ctx context.Context, f *flusher) error {
		f.freeing.Store(freeing)
		return f.mark(ctx, nil, marker{Through: f.through})
	}})
}

// noteExpiry comes before any removal. freeing is the latest pack to be removed that frees ids, or zero.
func (e *expirer) noteExpiry(ctx context.Context, before time.Time, freeing uint64) error {
	if err := e.store.checkBeforeErasing(ctx); err != nil {
		return err
	}
	_, err := e.store.updateUpkeep(ctx, func(u *upkeep) {
		if before.After(u.ExpiredBefore) {
			u.ExpiredBefore = before
		}
		if u.ExpiredPacks == nil {
			u.ExpiredPacks = map[string]uint64{}
		}
		u.ExpiredPacks[e.packs.name] = max(u.ExpiredPacks[e.packs.name], freeing)
	})
	return err
}

// purgeThrough removes each subject's messages up to a sequence.
func (st stream) purgeThrough(ctx context.Context, subjects []string, through uint64) error {
	removals, ctx := errgroup.WithContext(ctx)
	removals.SetLimit(removalsAtOnce)
	for _, subject := range subjects {
		removals.Go(func() error {
			return st.purge(ctx, jetstream.WithPurgeSubject(subject), jetstream.WithPurgeSequence(through+1))
		})
	}
	return removals.Wait()
}

// CheckNothingExpiredSince fails if anything that was stored after a time may have expired. A backup that began then would be wrong.
func (s *Store) CheckNothingExpiredSince(ctx context.Context, began time.Time) error {
	u, _, err := s.readUpkeep(ctx)
	if err == nil && u.ExpiredBefore.After(began) {
		return protocol.ErrConflict.Errorf("the backup took longer than id_retention, so it may mix two threads with one id; raise id_retention and start it again")
	}
	return err
}

// ExpiredBefore returns the time before which a deletion may have left no trace. It is zero if nothing has expired.
func (s *Store) ExpiredBefore(ctx context.Context) (time.Time, error) {
	u, _, err := s.readUpkeep(ctx)
	return u.ExpiredBefore, err
}

// RestoreExpiredBefore takes over that time from the data that was backed up.
func (s *Store) RestoreExpiredBefore(ctx context.Context, before time.Time) error {
	_, err := s.updateUpkeep(ctx, func(u *upkeep) { u.ExpiredBefore = before })
	return err
}
