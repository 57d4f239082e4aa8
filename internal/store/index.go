package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/skein/skein/internal/retry"
	"github.com/skein/skein/internal/store/index"
	"github.com/skein/skein/protocol"
)

const (
	// loadAfterLookups is how many threads a node looks up in the log before it loads the index,
	// which then tells for free that an id is new. A command that runs one goal does not load it.
	loadAfterLookups = 100
	// commitIndexEvery is how long changes wait in memory when no query needs them. A short thread is thus written once.
	commitIndexEvery = time.Second
)

// localIndex is this node's projection of the packs, and of the entries that it has not yet flushed.
// It is loaded when it is first needed, and built again from the packs whenever its file cannot be trusted.
type localIndex struct {
	start   sync.Once
	started atomic.Bool
	lookups atomic.Int64
	// damaged holds the ids of the threads whose events a verification found lost.
	damaged sync.Map

	mu monitor
	indexState
}

// packSeqs holds a sequence of each shard's packs. One that has been shared is not changed.
type packSeqs []uint64

func (read packSeqs) reaches(wanted packSeqs) bool {
	for shard, seq := range wanted {
		if read[shard] < seq {
			return false
		}
	}
	return true
}

type indexState struct {
	// file is nil until it is open. stop ends the work on it.
	file *index.Index
	stop context.CancelCauseFunc
	// read is how far the packs are applied.
	read packSeqs
	// loaded says that all that was stored when loading started is applied.
	loaded bool
	// checked says that the file has lost no id.
	checked bool
	// upgraded says that the index has all that an older format's lacks.
	upgraded bool
	broken   error
}

// update changes the state if it is still that of a file, and wakes whoever waits.
func (x *localIndex) update(file *index.Index, change func()) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.file == file {
		change()
		x.mu.changed()
	}
}

func (x *localIndex) state() indexState {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.indexState
}

// rebuildIf starts to replace a file if an error is index.ErrDamaged, and reports whether it is.
func (x *localIndex) rebuildIf(file *index.Index, err error) bool {
	if file == nil || !errors.Is(err, index.ErrDamaged) {
		return false
	}
	x.update(file, func() {
		x.stop(err)
		x.indexState = indexState{}
	})
	return true
}

// applyFrames lets queries read what this process has written, before it is flushed.
func (x *localIndex) applyFrames(data []byte) {
	file := x.state().file
	if file == nil {
		return
	}
	for f := range frames(data) {
		if line := f.section(sectionState); len(line) > 0 {
			file.Add(line, 0)
		}
	}
}

// peek returns what the index has of an id so far, and whether it could be read.
func (x *localIndex) peek(file *index.Index, id string) (index.Entry, bool) {
	if file == nil {
		return index.Entry{}, false
	}
	entry, err := file.Get(id)
	x.rebuildIf(file, err)
	return entry, err == nil
}

// isDeleted does not wait for the index, so it may miss a deletion.
func (x *localIndex) isDeleted(id string) bool {
	entry, _ := x.peek(x.state().file, id)
	return entry.Deleted
}

// LoadIndex starts to load the index, so that the first list need not wait for it.
func (s *Store) LoadIndex() {
	x := s.index
	x.start.Do(func() {
		x.started.Store(true)
		s.spawn(s.keepIndex)
	})
}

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

// catchUpIndex returns once every pack that is stored now is applied. The wait
// always ends, because a pack is removed only after a later one is stored.
func (s *Store) catchUpIndex(ctx context.Context) (*index.Index, error) {
	tips, err := s.packEnds(ctx)
	if err != nil {
		return nil, err
	}
	return s.awaitIndex(ctx, func(x *indexState) bool { return x.read.reaches(tips) })
}

func (s *Store) packEnds(ctx context.Context) (packSeqs, error) {
	tips := make(packSeqs, len(s.shards))
	var asking errgroup.Group
	for n, sh := range s.shards {
		asking.Go(func() (err error) {
			tips[n], err = sh.packs.end(ctx)
			return err
		})
	}
	return tips, asking.Wait()
}

func (s *Store) awaitIndex(ctx context.Context, holds func(*indexState) bool) (*index.Index, error) {
	s.LoadIndex()
	var found indexState
	err := s.index.mu.await(ctx, s.ctx, func() bool {
		found = s.index.indexState
		return found.broken != nil || found.file != nil && holds(&found)
	})
	return found.file, cmp.Or(err, found.broken)
}

// awaitOwned returns once the index is loaded, with all that this process has written or taken over.
func (s *Store) awaitOwned(ctx context.Context) (*index.Index, error) {
	inherited := make(packSeqs, len(s.shards))
	s.mu.Lock()
	for p := range s.owned {
		inherited[p.shard.number] = max(inherited[p.shard.number], p.inherited)
	}
	s.mu.Unlock()
	return s.awaitIndex(ctx, func(x *indexState) bool { return x.loaded && x.read.reaches(inherited) })
}

// withIndex calls use after awaitOwned, and again with a new file if that one turns out to be damaged.
func withIndex[T any](ctx context.Context, s *Store, use func(*index.Index) (T, error)) (result T, err error) {
	for attempt := 1; ; attempt++ {
		file, err := s.awaitOwned(ctx)
		if err != nil {
			return result, err
		}
		if found, err := use(file); !s.index.rebuildIf(file, err) || attempt == 3 {
			return found, err
		}
	}
}

// wipeIndex returns once the index's file and the snapshots have no text of the threads that are deleted now.
func (s *Store) wipeIndex(ctx context.Context) error {
	if _, err := os.Stat(s.options.IndexFile); errors.Is(err, fs.ErrNotExist) && !s.index.started.Load() && !s.hasSnapshots() {
		return nil
	}
	for {
		file, err := s.catchUpIndex(ctx)
		if err != nil {
			return err
		}
		if err := s.commitAndWipe(ctx, file); !s.index.rebuildIf(file, err) {
			return err
		}
	}
}
