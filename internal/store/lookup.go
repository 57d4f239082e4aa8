package store

import (
	"context"
	"strconv"
	"time"

	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/store/index"
	"github.com/skein/skein/protocol"
)

// Summary is what the index knows of an id. It is zero for one that is free.
type Summary struct {
	Deleted bool
	// Damaged says that the thread's events are lost, so it can never go on.
	Damaged   bool
	Status    host.Status
	Parent    string
	UpdatedAt time.Time
}

// Taken reports whether a thread has the id, or had it.
func (s Summary) Taken() bool { return s.Deleted || s.Damaged || s.Status != "" }

// Ended reports whether the thread has ended, is deleted or is damaged.
func (s Summary) Ended() bool { return s.Deleted || s.Damaged || s.Status.Final() }

// Directory looks ids up in the index, which keeps following the data.
type Directory struct {
	store *Store
	// ctx bounds the wait for an index that is being built again.
	ctx context.Context
}

// Directory returns once the index has all that this process has written, and all that others have flushed.
func (s *Store) Directory(ctx context.Context) (Directory, error) {
	_, err := s.awaitOwned(ctx)
	if err == nil {
		_, err = s.catchUpIndex(ctx)
	}
	return Directory{s, ctx}, err
}

// Summary looks an id up. If the directory's context has ended, or the store is closed, the id may be reported as free.
func (d Directory) Summary(id string) Summary {
	summary, _ := withIndex(d.ctx, d.store, func(file *index.Index) (Summary, error) {
		entry, t, err := file.Preview(id)
		if t == nil {
			return Summary{Deleted: entry.Deleted}, err
		}
		return Summary{Status: t.Status, Parent: t.Parent, UpdatedAt: t.UpdatedAt}, err
	})
	_, summary.Damaged = d.store.index.damaged.Load(id)
	return summary
}

func (s *Store) indexEntry(ctx context.Context, id string) (index.Entry, error) {
	return withIndex(ctx, s, func(file *index.Index) (index.Entry, error) { return file.Get(id) })
}

// lookUp returns what the index has of a thread: a seq that its events have reached, and
// whether it is deleted. mayExist is false only if the id is certainly free.
func (p *Partition) lookUp(id string) (mayExist bool, seq int, deleted bool) {
	x := p.store.index
	if x.lookups.Add(1) == loadAfterLookups {
		p.store.LoadIndex()
	}
	state := x.state()
	if state.file != nil && state.read[p.shard.number] < p.inherited {
		return true, 0, false // it may know an earlier thread with this id
	}
	entry, read := x.peek(state.file, id)
	complete := read && state.loaded && state.checked
	_, damaged := x.damaged.Load(id)
	return entry.Taken || damaged || !complete, entry.Seq, entry.Deleted
}

// Children returns the children of each thread that has any.
func (s *Store) Children(ctx context.Context) (map[string][]string, error) {
	children := map[string][]string{}
	return children, s.scanLinks(ctx, protocol.Filter{}, func(k index.Kind) bool { return k.Child }, func(child index.Links) {
		children[child.Parent] = append(children[child.Parent], child.ID)
	})
}

// Forks returns the forks of each thread that has any. A thread that reuses a freed id does not have those of the earlier thread.
func (s *Store) Forks(ctx context.Context) (map[string][]string, error) {
	if _, err := s.awaitIndex(ctx, func(x *indexState) bool { return x.upgraded }); err != nil {
		return nil, err
	}
	var all []index.Links
	if err := s.scanLinks(ctx, protocol.Filter{}, func(k index.Kind) bool { return k.Fork }, func(fork index.Links) { all = append(all, fork) }); err != nil {
		return nil, err
	}
	return withIndex(ctx, s, func(file *index.Index) (map[string][]string, error) {
		forks := map[string][]string{}
		for _, fork := range all {
			_, original, err := file.Preview(fork.ForkOf)
			if err != nil {
				return nil, err
			}
			if original == nil || original.CreatedAt.UnixMicro() <= fork.Created {
				forks[fork.ForkOf] = append(forks[fork.ForkOf], fork.ID)
			}
		}
		return forks, nil
	})
}

// KeyOf returns an id that hashes to a partition, for addressing a command to that partition's owner.
func (s *Store) KeyOf(partition int) string {
	for n := 0; ; n++ {
		if key := "partition-" + strconv.Itoa(n); s.PartitionOf(key) == partition {
			return key
		}
	}
}
