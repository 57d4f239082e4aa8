package store

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/skein/skein/internal/retry"
	"github.com/skein/skein/internal/store/index"
	"github.com/skein/skein/protocol"
)

func (s *Store) keepIndex() {
	// After a sign of damage the packs are read again, which shows what they have lost.
	for rebuild := s.suspected.Load(); ; {
		began := time.Now()
		err := s.runIndex(rebuild)
		if s.ctx.Err() != nil {
			return
		}
		if rebuild = errors.Is(err, index.ErrDamaged); rebuild {
			s.logger.Warn("building the index again", "reason", err)
		} else {
			s.logger.Error("cannot keep the index; trying again", "error", err)
			s.index.update(nil, func() { s.index.broken = protocol.AsError(err) })
		}
		if retry.Sleep(s.ctx, time.Second-time.Since(began)) != nil {
			return
		}
	}
}

// runIndex keeps one file up to date, until that fails or the store is closed.
func (s *Store) runIndex(rebuild bool) (err error) {
	file, err := s.openIndex(rebuild)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancelCause(s.ctx)
	x := s.index
	read, work := make(packSeqs, len(s.shards)), []func(context.Context, *index.Index) error{s.loadIndex, s.commitIndex}
	for n, sh := range s.shards {
		read[n], work = file.Position(n).Read, append(work, sh.followIndex)
	}
	x.update(nil, func() { x.indexState = indexState{file: file, stop: stop, read: read} })
	var jobs sync.WaitGroup
	for _, job := range work {
		jobs.Go(func() {
			if err := job(ctx, file); err != nil && !x.rebuildIf(file, err) {
				stop(err)
			}
		})
	}
	jobs.Wait()
	x.update(file, func() { x.indexState = indexState{} })
	if err = context.Cause(ctx); errors.Is(err, index.ErrDamaged) {
		return errors.Join(err, file.Discard())
	}
	return errors.Join(err, file.Close())
}

// openIndex keeps an earlier file only if the last pack that it applied of each shard is still stored as it was.
func (s *Store) openIndex(rebuild bool) (*index.Index, error) {
	path, identity := s.options.IndexFile, strconv.FormatInt(s.created.UnixMicro(), 10)
	if rebuild {
		if err := index.Remove(path); err != nil {
			return nil, err
		}
	}
	file, err := index.Open(path, identity)
	if err != nil {
		return nil, err
	}
	for n, sh := range s.shards {
		at := file.Position(n)
		if at.Read == 0 {
			continue
		}
		pack, err := sh.packs.at(s.ctx, at.Read)
		if err != nil {
			return nil, errors.Join(err, file.Close())
		}
		if pack == nil || crc32.ChecksumIEEE(pack.Data) != at.Checksum {
			if err := file.Discard(); err != nil {
				return nil, err
			}
			return index.Open(path, identity)
		}
	}
	return file, nil
}

func (sh *shard) followIndex(ctx context.Context, file *index.Index) error {
	if err := sh.packs.repairEnd(ctx, emptyPack()); err != nil {
		return err
	}
	x, at := sh.packs.store.index, file.Position(sh.number)
	if at.Read == 0 {
		var err error
		if at.Began, err = sh.packs.end(ctx); err != nil {
			return err
		}
	}
	return sh.packs.follow(ctx, indexSubject, at.Read, func(pack *stored) error {
		if err := sh.checkGap(ctx, max(at.Read, at.Began), pack.Sequence); err != nil {
			return err
		}
		if err := x.applyPack(ctx, file, pack); err != nil {
			return err
		}
		at.Read, at.Checksum, at.Missing = pack.Sequence, crc32.ChecksumIEEE(pack.Data), at.Missing+pack.Sequence-at.Read-1
		waiting := file.Advance(sh.number, at)
		x.update(file, func() {
			x.read = slices.Clone(x.read)
			x.read[sh.number] = at.Read
		})
		if waiting < index.BatchSize {
			return nil
		}
		return retryWrite(ctx, file.Commit)
	})
}

// checkGap fails if a pack that freed ids may have expired between two sequences. A file that missed it would keep those threads for ever.
func (sh *shard) checkGap(ctx context.Context, after, next uint64) error {
	if next <= after+1 {
		return nil
	}
	u, _, err := sh.packs.store.readUpkeep(ctx)
	if err == nil && u.ExpiredPacks[sh.packs.name] > after {
		return fmt.Errorf("%w: it is further behind than id_retention", index.ErrDamaged)
	}
	return err
}

func (x *localIndex) applyPack(ctx context.Context, file *index.Index, pack *stored) error {
	freed := map[string]uint64{}
	err := eachRecord(pack, func(line []byte) error {
		if deletedIn := index.RecordFreed(line); deletedIn != 0 {
			id := index.RecordID(line)
			freed[id] = deletedIn
			x.damaged.Delete(id)
		} else {
			file.Add(line, pack.Sequence)
		}
		return nil
	})
	if err != nil || len(freed) == 0 {
		return err
	}
	return retryWrite(ctx, func() error { return file.Free(freed) })
}

// commitIndex also removes deleted threads' text from the file, whichever node deleted them.
func (s *Store) commitIndex(ctx context.Context, file *index.Index) error {
	for retry.Sleep(ctx, commitIndexEvery) == nil {
		if err := retryWrite(ctx, func() error { return s.commitAndWipe(ctx, file) }); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) commitAndWipe(ctx context.Context, file *index.Index) error {
	if err := file.Commit(); err != nil {
		return err
	}
	if err := s.removeDeletedSnapshots(file); err != nil {
		return err
	}
	return file.Wipe(ctx)
}

// retryWrite repeats a write to the index's file while the disk fails it, as when it is full.
func retryWrite(ctx context.Context, write func() error) error {
	for range retry.Attempts(ctx) {
		if err := write(); err == nil || errors.Is(err, index.ErrDamaged) || errors.Is(err, protocol.ErrDamaged) {
			return err
		}
	}
	return context.Cause(ctx)
}

// loadIndex applies the unflushed entries first. Any that it misses there have been flushed, so the packs have them.
func (s *Store) loadIndex(ctx context.Context, file *index.Index) error {
	s.mu.Lock()
	owned := slices.Collect(maps.Keys(s.owned))
	s.mu.Unlock()
	x := s.index
	for _, p := range owned {
		p.mu.Lock()
		groups := p.unflushed
		p.mu.Unlock()
		for _, g := range groups {
			x.applyFrames(g.frames)
		}
	}
	// Twice, because a deletion may meanwhile move records that are not yet read to the stream's end.
	for range 2 {
		if _, err := s.catchUpIndex(ctx); err != nil {
			return err
		}
	}
	u, _, err := s.readUpkeep(ctx)
	if err != nil {
		return err
	}
	// Nobody may rely on an index that may have lost records until it has been compared with the log.
	suspected := s.suspected.Load() || slices.ContainsFunc(s.shards, func(sh *shard) bool { return file.Position(sh.number).Missing > u.Gaps[sh.packs.name] })
	x.update(file, func() { x.loaded = !suspected })
	if err := file.Check(); err != nil {
		return err
	}
	x.update(file, func() { x.checked = true })
	if suspected || u.Upgraded {
		found, err := s.verify(ctx, file)
		if err != nil {
			return err
		}
		for _, damage := range found.Damage[:min(len(found.Damage), 20)] {
			s.logger.Error("the stored data is damaged; `skein doctor` lists all the damage", "damage", damage.String())
		}
	}
	x.update(file, func() { x.loaded, x.upgraded = true, true })
	return nil
}
