package store

import (
	"context"
	"strconv"
	"time"

	"github.com/skein/skein/host"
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
type Directory struct{ index *index }

// Directory returns once the index has all that this process has written, and all that others have flushed.
func (s *Store) Directory(ctx context.Context) (Directory, error) {
	if err := s.awaitOwned(ctx); err != nil {
		return Directory{}, err
	}
	return Directory{s.index}, s.catchUpIndex(ctx)
}

// LoadIndex starts to load the index, so that the first list need not wait for it.
func (s *Store) LoadIndex() { s.startIndex() }

// Summary looks an id up.
func (d Directory) Summary(id string) Summary {
	slot := d.index.get(id)
	if slot.view == nil {
		return Summary{Deleted: slot.deleted, Damaged: slot.damaged}
	}
	return Summary{Damaged: slot.damaged, Status: slot.view.kind.Value().status, Parent: slot.view.parent(), UpdatedAt: time.UnixMicro(slot.view.updated).UTC()}
}

// Children returns the children of each thread that has any.
func (s *Store) Children(ctx context.Context) (map[string][]string, error) {
	return s.groupBy(ctx, (*view).parent)
}

// Forks returns the forks of each thread that has any.
func (s *Store) Forks(ctx context.Context) (map[string][]string, error) {
	if err := s.awaitIndex(ctx, func(x *index) bool { return x.upgraded }); err != nil {
		return nil, err
	}
	return s.groupBy(ctx, (*view).forkOf)
}

// groupBy returns the ids of the threads by a key. Those whose key is empty are left out.
func (s *Store) groupBy(ctx context.Context, keyOf func(*view) string) (map[string][]string, error) {
	groups := map[string][]string{}
	return groups, s.scan(ctx, protocol.Filter{}, func(l listed) bool {
		if key := keyOf(l.view); key != "" {
			groups[key] = append(groups[key], l.id)
		}
		return true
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
