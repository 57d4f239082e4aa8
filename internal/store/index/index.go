// Package index keeps the previews of threads in a bbolt file, for lists, statistics and looking up ids.
// The file is a projection of the records that it is given, and can be thrown away at any time.
// The package reaches no stream: its user feeds it, and builds a new one after ErrDamaged.
//
// The file has four buckets besides its state:
//
//	ids       id           → whether it is deleted, its seq and creation time, and its packs
//	previews  created + id → the record, as JSON
//	rows      created + id → what filters and statistics need of each of the few hundred threads from that key on
//	segments  created + id → a summary of those rows
//
// Only ids is written in random order, so a thread costs about one page write.
package index

import (
	"bytes"
	"maps"
	"slices"
	"sync"

	"github.com/skein/skein/protocol"
)

// BatchSize is how many threads' changes one transaction should hold. More would need more memory, and save no time.
const BatchSize = 1024

// Position is how far the stream of packs is applied.
type Position struct {
	// Read is the last pack's sequence, and Checksum is of its data.
	Read     uint64 `json:"read"`
	Checksum uint32 `json:"checksum"`
	// Missing counts the sequences up to Read that had no pack.
	Missing uint64 `json:"missing"`
}

// Index is safe for concurrent use. Changes wait in memory until Commit. Get and Preview see them at once.
type Index struct {
	file *file

	mu       sync.Mutex
	position Position
	// pending gathers changes while those in committing are being written.
	pending, committing map[string]change
}

// change is what some records say about one thread. line is the record at Seq.
type change struct {
	Entry
	line []byte
}

// then returns the effect of c and a later change.
func (c change) then(later change) change {
	if c.supersededBy(later) {
		c.Seq, c.line = later.Seq, later.line
	}
	if c.Taken, c.Deleted = c.Taken || later.Taken, c.Deleted || later.Deleted; c.Deleted {
		c.Seq, c.line = 0, nil
	}
	for _, pack := range later.Packs {
		if len(c.Packs) == 0 || c.Packs[len(c.Packs)-1] < pack {
			c.Packs = append(slices.Clip(c.Packs), pack)
		}
	}
	return c
}

// An upgrade from format 1 stores a fork's record again at the same seq, now with its origin.
func (c change) supersededBy(later change) bool {
	return later.Seq > c.Seq || later.Seq == c.Seq && bytes.Contains(later.line, []byte(`"fork_of":`))
}

// Open opens the file at a path, or with "" a temporary one. It starts afresh if the file is missing, cannot
// be read, is of other data than identity names, or may have lost writes when the machine stopped.
func Open(path, identity string) (*Index, error) {
	f, err := openFile(path, identity)
	if err != nil {
		return nil, err
	}
	return &Index{file: f, position: f.state.Position, pending: map[string]change{}}, nil
}

// Close commits, and syncs the file so that it outlasts a restart of the machine.
func (x *Index) Close() error {
	_ = x.Commit() // the next Open reads those packs again
	return x.file.close()
}

// Discard removes the file. Every later call fails with ErrDamaged.
func (x *Index) Discard() error { return x.file.discard() }

// Add applies a record's line, and never waits for the disk. pack is the sequence of the pack that
// holds it, or zero if it is in none yet. Packs are added in order; records may repeat.
func (x *Index) Add(line []byte, pack uint64) {
	id, c := RecordID(line), change{Entry: Entry{Taken: true, Seq: RecordSeq(line)}}
	if c.Seq == 0 {
		c.Deleted = RecordDeleted(line)
	} else if c.line = bytes.Clone(line); pack != 0 {
		c.Packs = []uint64{pack}
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.pending[id] = x.pending[id].then(c)
}

// Advance notes that every record up to a position has been added. It returns how many threads have changes to commit.
func (x *Index) Advance(to Position) int {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.position = to
	return len(x.pending)
}

// Position returns that of the last Advance, in this process or one before it.
func (x *Index) Position() Position {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.position
}

// Commit writes all that has been added, so that queries see it. If it fails, the changes wait for the next Commit.
func (x *Index) Commit() error {
	f := x.file
	f.writing.Lock()
	defer f.writing.Unlock()
	x.mu.Lock()
	changes, position := x.pending, x.position
	if len(changes) == 0 && position == f.state.Position {
		x.mu.Unlock()
		return nil
	}
	x.pending, x.committing = map[string]change{}, changes
	x.mu.Unlock()

	err := f.update(func(t *tables, s *state) error {
		s.Position = position
		return t.apply(changes, s)
	})

	x.mu.Lock()
	defer x.mu.Unlock()
	if x.committing = nil; err != nil {
		for id, c := range changes {
			x.pending[id] = c.then(x.pending[id])
		}
	}
	return err
}

func (t *tables) apply(changes map[string]change, s *state) error {
	listings := map[string]listing{}
	for _, id := range slices.Sorted(maps.Keys(changes)) {
		old, oldSum := t.entry(id)
		now := change{Entry: old}.then(changes[id])
		if old.Seq > 0 && (now.Deleted || now.line != nil) {
			listings[string(rowKey(old.created, id))] = listing{}
			s.Rows--
		}
		if now.line != nil {
			thread, err := decodePreview(now.line)
			if err != nil {
				return err
			}
			now.created = thread.CreatedAt.UnixMicro()
			listings[string(rowKey(now.created, id))] = listing{encodeRow(thread), now.line}
			s.Rows++
		}
		if now.Deleted && !old.Deleted {
			s.Deleted, now.created = s.Deleted+1, 0
		}
		if encoded := now.encode(); !old.Taken || !bytes.Equal(encoded, old.encode()) {
			value := seal([]byte(id), encoded)
			s.IDSum += checksumOf(value) - oldSum
			if err := t.ids.Put([]byte(id), value); err != nil {
				return err
			}
		}
	}
	return t.list(listings)
}

// listing is a thread's row and preview. It is zero if they are to be removed.
type listing struct{ row, preview []byte }

// list writes listings in the order of their keys, which fills the engine's pages.
func (t *tables) list(listings map[string]listing) (err error) {
	changed := make([]storedRow, 0, len(listings))
	for _, text := range slices.Sorted(maps.Keys(listings)) {
		key, l := []byte(text), listings[text]
		if l.row == nil {
			t.touch(randomRead)
			err = t.previews.Delete(key)
		} else {
			t.touch(4 * len(l.preview))
			err = t.previews.Put(key, seal(key, slices.Clip(l.preview)))
		}
		if err != nil {
			return err
		}
		changed = append(changed, storedRow{key, l.row})
	}
	return t.writeRows(changed)
}

// Get returns what is known of an id.
func (x *Index) Get(id string) (Entry, error) {
	c, err := x.find(id, false)
	return c.Entry, err
}

// Preview is Get with the thread's preview, which is nil if the entry's Seq is zero.
func (x *Index) Preview(id string) (Entry, *protocol.Thread, error) {
	c, err := x.find(id, true)
	if err != nil || c.line == nil {
		return c.Entry, nil, err
	}
	thread, err := decodePreview(c.line)
	return c.Entry, thread, err
}

// find reads the memory before the file, so that a commit in between hides nothing.
func (x *Index) find(id string, withLine bool) (found change, err error) {
	x.mu.Lock()
	waiting := x.committing[id].then(x.pending[id])
	x.mu.Unlock()
	err = x.file.view(func(t *tables) error {
		if found.Entry, _ = t.entry(id); withLine && found.Seq > 0 {
			found.line = t.preview(rowKey(found.created, id))
		}
		return nil
	})
	return found.then(waiting), err
}
