package store

import (
	"context"
	"strconv"
	"time"

	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

// Standing is what the index knows of an id. It is zero for one that is free.
type Standing struct {
	Deleted   bool
	Status    host.Status
	Parent    string
	UpdatedAt time.Time
}

// Taken reports whether a thread has the id, or had it.
func (s Standing) Taken() bool { return s.Deleted || s.Status != "" }

// Ended reports whether the thread has ended or is deleted.
func (s Standing) Ended() bool { return s.Deleted || s.Status.Final() }

// Directory answers from the index, which goes on following the data.
type Directory struct{ index *index }

// Directory returns once the index has all that this process has written, and all that others have filed.
func (s *Store) Directory(ctx context.Context) (Directory, error) {
	if err := s.awaitOwned(ctx); err != nil {
		return Directory{}, err
	}
	return Directory{s.index}, s.catchUpIndex(ctx)
}

// LoadIndex starts to load the index, so that the first list need not wait for it.
func (s *Store) LoadIndex() { s.startIndex() }

// Standing looks an id up.
func (d Directory) Standing(id string) Standing {
	d.index.mu.Lock()
	defer d.index.mu.Unlock()
	slot := d.index.slots[id]
	if slot == nil || slot.view == nil {
		return Standing{Deleted: slot != nil && slot.deleted}
	}
	standing := Standing{Status: slot.view.kind.Value().status, UpdatedAt: time.UnixMicro(slot.view.updated).UTC()}
	if slot.view.rare != nil {
		standing.Parent = slot.view.rare.parent
	}
	return standing
}

// Children returns the children of each thread that has any.
func (s *Store) Children(ctx context.Context) (map[string][]string, error) {
	children := map[string][]string{}
	return children, s.scan(ctx, protocol.Filter{}, func(l listed) bool {
		if rare := l.view.rare; rare != nil && rare.parent != "" {
			children[rare.parent] = append(children[rare.parent], l.id)
		}
		return true
	})
}

// KeyOf returns an id that belongs to a partition, by which a command reaches its owner.
func (s *Store) KeyOf(partition int) string {
	for n := 0; ; n++ {
		if key := "partition-" + strconv.Itoa(n); s.PartitionOf(key) == partition {
			return key
		}
	}
}
