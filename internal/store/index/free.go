package index

import (
	"maps"
	"slices"
)

// Free forgets ids, each of which comes with the pack of its deletion. It keeps one that a later pack
// has deleted again or given to a new thread. All that has been added is committed first.
func (x *Index) Free(deletions map[string]uint64) error {
	if err := x.Commit(); err != nil {
		return err
	}
	x.file.writing.Lock()
	defer x.file.writing.Unlock()
	return x.file.update(func(t *tables, s *state) error {
		// An index that was behind has not read the deletion, whose pack is removed by now.
		missed := map[string]change{}
		for id, pack := range deletions {
			if e, _ := t.entry(id); !e.Deleted && len(e.Packs) > 0 && e.Packs[len(e.Packs)-1] < pack {
				missed[id] = change{Entry: Entry{Taken: true, Deleted: true}}
			}
		}
		if err := t.apply(missed, s); err != nil {
			return err
		}
		for _, id := range slices.Sorted(maps.Keys(deletions)) {
			if e, sum := t.entry(id); e.Deleted && e.DeletedIn <= deletions[id] {
				s.IDSum -= sum
				if err := t.ids.Delete([]byte(id)); err != nil {
					return err
				}
			}
		}
		return nil
	})
}
