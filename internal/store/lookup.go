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
	Deleted   bool
	Status    host.Status
	Parent    string
	UpdatedAt time.Time
}

// Taken reports whether a thread has the id, or had it.
func (s Summary) Taken() bool { return s.Deleted || s.Status != "" }

// Ended reports whether the thread has ended or is deleted.
func (s Summary) Ended() bool { return s.Deleted || s.Status.Final() }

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
	d.index.mu.Lock()
	defer d.index.mu.Unlock()
	slot := d.index.slots[id]
	if slot == nil || slot.view == nil {
		return Summary{Deleted: slot != nil && slot.deleted}
	}
	return Summary{Status: slot.view.kind.Value().status, Parent: slot.view.parent(), UpdatedAt: time.UnixMicro(slot.view.updated).UTC()}
}

// Children returns the children of each thread that has any.
func (s *Store) Children(ctx context.Context) (map[string][]string, error) {
	children := map[string][]string{}
	return children, s.scan(ctx, protocol.Filter{}, func(l listed) bool {
		if parent := l.view.parent(); parent != "" {
			children[parent] = append(children[parent], l.id)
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
