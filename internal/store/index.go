package store

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/skein/skein/internal/store/index"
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
