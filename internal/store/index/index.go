// Package index keeps the previews of threads in a bbolt file, for lists, statistics and looking up ids.
// The file is a projection of the records that it is given, and can be thrown away at any time.
// The package reaches no stream: its user feeds it, and builds a new one after ErrDamaged.
//
// The file has five buckets besides its state:
//
//	ids       id           → whether it is deleted, its seq and creation time, and its packs
//	previews  created + id → the record without its words, as JSON
//	words     created + id → its distinct words, if it has any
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

	bolt "go.etcd.io/bbolt"

	"github.com/skein/skein/protocol"
)

// BatchSize is how many threads' changes one transaction should hold. More would need more memory, and save no time.
const BatchSize = 1024

// Position is how far one shard's stream of packs is applied.
type Position struct {
	// Read is the last pack's sequence, and Checksum is of its data.
	Read     uint64 `json:"read"`
	Checksum uint32 `json:"checksum"`
	// Missing counts the sequences up to Read that had no pack.
	Missing uint64 `json:"missing"`
	// Began is where the stream ended when the file was new.
	Began uint64 `json:"began"`
}

// Index is safe for concurrent use. Changes wait in memory until Commit. Get and Preview see them at once.
type Index struct {
	file *file

	mu        sync.Mutex
	positions map[int]Position
	// pending gathers changes while those in committing are being written.
	pending, committing map[string]change
}

// change is what some records say about one thread. line is the record at Seq.
type change struct {
	Entry
	line []byte
	// words is set if line is read from the file, which keeps them apart.
	words string
}

// then returns the effect of c and a later change.
func (c change) then(later change) change {
	if c.supersededBy(later) {
		c.Seq, c.HasWords, c.line = later.Seq, later.HasWords, later.line
	}
	if c.Taken, c.Deleted = c.Taken || later.Taken, c.Deleted || later.Deleted; c.Deleted {
		c.Seq, c.HasWords, c.line = 0, false, nil
	}
	c.DeletedIn = max(c.DeletedIn, later.DeletedIn)
	for _, pack := range later.Packs {
		if len(c.Packs) == 0 || c.Packs[len(c.Packs)-1] < pack {
			c.Packs = append(slices.Clip(c.Packs), pack)
		}
	}
	return c
}

// An upgrade from format 1 stores a record again at the same seq, now with its words or a fork's origin.
func (c change) supersededBy(later change) bool {
	return later.Seq > c.Seq || later.Seq == c.Seq && (later.HasWords && !c.HasWords || bytes.Contains(later.line, []byte(`"fork_of":`)))
}

// Open opens the file at a path, or with "" a temporary one. It starts afresh if the file is missing, cannot
// be read, is of other data than identity names, or may have lost writes when the machine stopped.
func Open(path, identity string) (*Index, error) {
	f, err := openFile(path, identity)
	if err != nil {
		return nil, err
	}
	x := &Index{file: f, positions: map[int]Position{}, pending: map[string]change{}}
	maps.Copy(x.positions, f.state.Positions)
	return x, nil
}

// Close commits, and syncs the file so that it outlasts a restart of the machine.
func (x *Index) Close() error {
	_ = x.Commit() // the next Open reads those packs again
	return x.file.close()
}

// Discard removes the file. Every later call fails with ErrDamaged.
func (x *Index) Discard() error { return x.file.discard() }

// Add applies a record's line, and never waits for the disk. pack is the sequence of the pack that
// holds it, or zero if it is in none yet. A shard's packs are added in order; records may repeat.
func (x *Index) Add(line []byte, pack uint64) {
	id, c := RecordID(line), change{Entry: Entry{Taken: true, Seq: RecordSeq(line), HasWords: recordHasWords(line)}}
	if c.Seq > 0 {
		c.line = bytes.Clone(line)
	} else {
		c.Deleted = RecordDeleted(line)
	}
	if c.Deleted {
		c.DeletedIn = pack
	} else if pack != 0 {
		c.Packs = []uint64{pack}
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.pending[id] = x.pending[id].then(c)
}

// Advance notes that every record up to a position has been added. It returns how many threads have changes to commit.
func (x *Index) Advance(shard int, to Position) int {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.positions[shard] = to
	return len(x.pending)
}

// Position returns that of the last Advance, in this process or one before it.
func (x *Index) Position(shard int) Position {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.positions[shard]
}

// Commit writes all that has been added, so that queries see it. If it fails, the changes wait for the next Commit.
func (x *Index) Commit() error {
	f := x.file
	f.writing.Lock()
	defer f.writing.Unlock()
	x.mu.Lock()
	changes, positions := x.pending, maps.Clone(x.positions)
	if len(changes) == 0 && maps.Equal(positions, f.state.Positions) {
		x.mu.Unlock()
		return nil
	}
	x.pending, x.committing = map[string]change{}, changes
	x.mu.Unlock()

	err := f.update(func(t *tables, s *state) error {
		s.Positions = positions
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
			listings[string(rowKey(old.created, id))] = listing{hadWords: old.HasWords}
			s.Rows--
		}
		if now.line != nil {
			record, err := decodeListed(now.line)
			if err != nil {
				return err
			}
			now.created = record.Thread.CreatedAt.UnixMicro()
			key := string(rowKey(now.created, id))
			l := listing{preview: now.line, hadWords: listings[key].hadWords}
			if now.HasWords {
				l.preview, l.words = protocol.Marshal(Record{ID: id, Thread: record.Thread}), distinctWords(record.Words)
			}
			l.row = encodeRow(record.Thread, newSignature(l.words))
			listings[key] = l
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

// listing is a thread's row, preview and words. Those that are nil are to be removed.
type listing struct {
	row, preview, words []byte
	hadWords            bool
}

// list writes listings in the order of their keys, which fills the engine's pages.
func (t *tables) list(listings map[string]listing) error {
	changed := make([]storedRow, 0, len(listings))
	for _, text := range slices.Sorted(maps.Keys(listings)) {
		key, l := []byte(text), listings[text]
		err := t.set(t.previews, key, l.preview)
		if err == nil && (l.words != nil || l.hadWords) {
			err = t.set(t.words, key, l.words)
		}
		if err != nil {
			return err
		}
		changed = append(changed, storedRow{key, l.row})
	}
	return t.writeRows(changed)
}

// set stores a value, or with nil removes one.
func (t *tables) set(bucket *bolt.Bucket, key, value []byte) error {
	if value == nil {
		t.touch(randomRead)
		return bucket.Delete(key)
	}
	t.touch(4 * len(value))
	return bucket.Put(key, seal(key, slices.Clip(value)))
}

// Get returns what is known of an id.
func (x *Index) Get(id string) (Entry, error) {
	c, err := x.find(id, false)
	return c.Entry, err
}

// Preview is Get with the thread's preview, which is nil if the entry's Seq is zero.
func (x *Index) Preview(id string) (Entry, *protocol.Thread, error) {
	entry, record, err := x.Record(id)
	return entry, record.Thread, err
}

// Record is Get with the thread's record, which is zero if the entry's Seq is.
func (x *Index) Record(id string) (Entry, Record, error) {
	c, err := x.find(id, true)
	if err != nil || c.line == nil {
		return c.Entry, Record{}, err
	}
	record, err := decodeListed(c.line)
	if c.HasWords && record.Words == "" {
		record.Words = c.words + " "
	}
	return c.Entry, record, err
}

// find reads the memory before the file, so that a commit in between hides nothing.
func (x *Index) find(id string, withLine bool) (found change, err error) {
	x.mu.Lock()
	waiting := x.committing[id].then(x.pending[id])
	x.mu.Unlock()
	err = x.file.view(func(t *tables) error {
		if found.Entry, _ = t.entry(id); withLine && found.Seq > 0 {
			key := rowKey(found.created, id)
			if found.line = t.preview(key); found.HasWords {
				found.words = string(t.wordsOf(key))
			}
		}
		return nil
	})
	return found.then(waiting), err
}
