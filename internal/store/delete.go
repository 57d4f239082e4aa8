package store

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/store/index"
	"github.com/skein/skein/protocol"
)

// removalsAtOnce is how many subjects of one stream are being removed at a time.
const removalsAtOnce = 16

// Delete erases threads and the documents that they wrote, and keeps their ids taken until Expiry.IDs
// has passed, even one that no thread had. Nobody may be appending to them. A thread is gone once its tombstone is in
// the journal. If the call fails after that, this owner or the next finishes the erasure.
// The bytes leave each node's files within seconds; Store.Scrub waits for that.
func (p *Partition) Delete(ctx context.Context, ids ...string) error {
	for _, id := range ids {
		if err := p.checkThread(id); err != nil {
			return err
		}
	}
	if len(ids) == 0 || ctx.Err() != nil {
		return context.Cause(ctx)
	}
	now := time.Now()
	for _, id := range ids {
		p.append(tombstone(id, now), recoverErase, nil)
	}
	// The erasure goes on if the caller stops waiting.
	ids, erased := slices.Clone(ids), make(chan error, 1)
	if !p.store.spawn(func() { erased <- p.erase(p.ctx, ids) }) {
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

// erase removes all that is stored of deleted threads except their tombstones. Every step is idempotent.
func (p *Partition) erase(ctx context.Context, ids []string) error {
	p.erasing.Lock()
	defer p.erasing.Unlock()
	s := p.store
	if err := s.checkBeforeErasing(ctx); err != nil {
		return err
	}
	// With the journal flushed and trimmed, no later flush can store their text again.
	if err := p.flush(ctx, &flushRequest{trim: true}); err != nil {
		return err
	}
	if _, err := s.Directory(ctx); err != nil {
		return err
	}
	found, err := withIndex(ctx, s, func(file *index.Index) (location, error) { return locate(file, ids) })
	if err != nil {
		return err
	}
	ids = found.ids
	// Each stream has its own lock and files.
	streams, streamsCtx := errgroup.WithContext(ctx)
	streams.Go(func() error { return p.log.eraseSubjects(streamsCtx, prefixed(logPrefix, ids), 1) })
	streams.Go(func() error { return s.results.eraseSubjects(streamsCtx, prefixed(protocol.ResultsPrefix, ids), 0) })
	streams.Go(func() error { return p.rewritePacks(streamsCtx, found.packs, ids) })
	streams.Go(func() error { return s.Documents().deleteThreads(streamsCtx, ids) })
	streams.Go(func() error {
		parts, err := s.blobs.subjectsUnder(streamsCtx, ownPrefix, ids)
		if err != nil {
			return err
		}
		return s.blobs.eraseSubjects(streamsCtx, parts, 0)
	})
	if err := streams.Wait(); err != nil {
		return err
	}
	if err := s.noteDeletion(ctx, p.log, p.packs, s.results, s.blobs, s.documents); err != nil {
		return err
	}
	return p.flush(ctx, &flushRequest{erased: ids})
}

// checkBeforeErasing looks once for packs that were damaged while the node was down. An erasure
// would remove them, and take their gaps for its own. A cluster repairs them from another replica.
func (s *Store) checkBeforeErasing(ctx context.Context) error {
	s.checkingPacks.Lock()
	defer s.checkingPacks.Unlock()
	if s.packsChecked || s.meta.replicated || s.suspected.Load() { // loading a suspected index verifies it
		return nil
	}
	_, err := s.KnownDamage(ctx)
	s.packsChecked = err == nil
	return err
}

// noteDeletion tells every node, also one that is down, that its files need scrubbing.
func (s *Store) noteDeletion(ctx context.Context, from ...stream) error {
	return s.acceptGaps(ctx, from, func(u *upkeep) { u.Deletions++ })
}

func prefixed(prefix string, ids []string) []string {
	subjects := make([]string, len(ids))
	for i, id := range ids {
		subjects[i] = prefix + id
	}
	return subjects
}

// eraseSubjects removes each subject's messages but for the last keep, which is 0 or 1.
func (st stream) eraseSubjects(ctx context.Context, subjects []string, keep uint64) error {
	removals, ctx := errgroup.WithContext(ctx)
	removals.SetLimit(removalsAtOnce)
	if st.store.scrubber == nil {
		removals.SetLimit(1) // each rewrites a block, so a queue of them would time out
	}
	for _, subject := range subjects {
		removals.Go(func() error { return st.eraseSubject(ctx, subject, keep) })
	}
	return removals.Wait()
}

func (st stream) eraseSubject(ctx context.Context, subject string, keep uint64) error {
	if keep > 0 && st.store.suspected.Load() {
		// The server counts a message that it cannot read but does not remove it, and would take the tombstone in its place.
		last, err := readLogged(st.last(ctx, subject))
		if err != nil {
			return err
		}
		if last != nil && last.deleted && st.store.scrubber != nil {
			return st.purgeThrough(ctx, []string{subject}, last.Sequence-1)
		}
	}
	if st.store.scrubber == nil {
		return st.overwrite(ctx, subject, keep)
	}
	return st.purge(ctx, jetstream.WithPurgeSubject(subject), jetstream.WithPurgeKeep(keep))
}

// overwrite is for a server whose files cannot be scrubbed. It has the server overwrite the messages one by one, oldest first.
func (st stream) overwrite(ctx context.Context, subject string, keep uint64) error {
	count, err := st.count(ctx, subject)
	for ; err == nil && count > keep; count-- {
		var oldest *stored
		// Looking for the messages to keep first guards them against one that is counted but cannot be read.
		if oldest, err = st.following(ctx, subject, 0); err == nil && keep > 0 {
			_, err = st.following(ctx, subject, oldest.Sequence)
		}
		if err == nil {
			err = st.remove(ctx, oldest.Sequence)
		}
	}
	return unlessDamaged(err) // a message that cannot be read cannot be removed either
}

// location is where threads are stored.
type location struct {
	// ids are oldest first, so that a server which removes them in that order loads each block once.
	ids []string
	// packs are in order. Some may have been rewritten since.
	packs []uint64
}

func locate(file *index.Index, ids []string) (location, error) {
	found, first := location{ids: slices.Clone(ids)}, make(map[string]uint64, len(ids))
	for _, id := range ids {
		entry, err := file.Get(id)
		if err != nil {
			return location{}, err
		}
		if found.packs = append(found.packs, entry.Packs...); len(entry.Packs) > 0 {
			first[id] = entry.Packs[0]
		}
	}
	slices.SortFunc(found.ids, func(a, b string) int { return cmp.Compare(first[a], first[b]) })
	slices.Sort(found.packs)
	found.packs = slices.Compact(found.packs)
	return found, nil
}

// rewritePacks stores these packs' records again, except for some threads' previews, and then removes the packs.
func (sh *shard) rewritePacks(ctx context.Context, packs []uint64, ids []string) error {
	erased := make(map[string]bool, len(ids))
	for _, id := range ids {
		erased[id] = true
	}
	next := &stored{} // the first pack from the one that is looked for on
	for some := range slices.Chunk(packs, 32) {
		var kept packWriter
		for _, seq := range some {
			var err error
			if next.Sequence < seq {
				next, err = sh.packs.following(ctx, indexSubject, seq-1)
			}
			if err == nil && next.Sequence == seq {
				err = eachRecord(next, func(line []byte) error {
					if !erased[index.RecordID(line)] || index.RecordDeleted(line) {
						kept.add(append(line, '\n'))
					}
					return nil
				})
			}
			if err != nil {
				return err
			}
		}
		if _, err := sh.packs.put(ctx, kept.finishWithOne()...); err != nil {
			return err
		}
		for _, seq := range some {
			if err := sh.packs.remove(ctx, seq); err != nil {
				return err
			}
		}
	}
	return nil
}
