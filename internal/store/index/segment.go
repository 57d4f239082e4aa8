package index

import (
	"bytes"
	"errors"
	"hash/crc32"
	"math"
	"slices"
	"sort"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/skein/skein/protocol"
)

// A segment is cut after this many rows or bytes, once it has half as much again.
const (
	segmentRows  = 256
	segmentBytes = 96 << 10
)

// segment summarizes the rows from its key up to the next segment's. A
// query skips those that cannot match, and statistics take the totals of those that match whole.
type segment struct {
	// first, which is its key, and last are the keys of rows.
	first, last           []byte
	rows                  int
	firstEnded, lastEnded int64
	lowestScore           float64
	// tags holds the hashes of its rows' tags, 32 bits each and in order.
	tags []byte
	// totals holds one for each kind and hour of creation.
	totals reader
}

type total struct {
	threads, scored int
	scoreSum        float64
	usage           protocol.Usage
}

func (t *total) add(other total) {
	*t = total{t.threads + other.threads, t.scored + other.scored, t.scoreSum + other.scoreSum, t.usage.Add(other.usage)}
}

func hashTag(tag []byte) uint32 { return crc32.Checksum(tag, castagnoli) }

// hourOf returns the start of the hour in which a row's thread was created.
func hourOf(key []byte) int64 {
	const hour = int64(time.Hour / time.Microsecond)
	created := createdOf(key)
	return created - (created%hour+hour)%hour
}

func encodeSegment(rows []storedRow) []byte {
	type group struct {
		kind string
		hour int64
	}
	firstEnded, lastEnded, lowestScore := int64(math.MaxInt64), int64(never), unscored
	var hashes []uint32
	totals := map[group]*total{}
	var groups []group // in the order of the rows, so that sums are always rounded alike
	var r row
	for _, stored := range rows {
		r.decode(stored.key, stored.value)
		if lastEnded, lowestScore = max(lastEnded, r.ended), min(lowestScore, r.score); r.ended != never {
			firstEnded = min(firstEnded, r.ended)
		}
		for tags := r.tags; len(tags) > 0; {
			hashes = append(hashes, hashTag(tags.bytes()))
		}
		sum := totals[group{string(r.kind), hourOf(r.key)}]
		if sum == nil {
			g := group{string(r.kind), hourOf(r.key)}
			sum = &total{}
			totals[g], groups = sum, append(groups, g)
		}
		sum.add(r.total())
	}
	slices.Sort(hashes)
	var w, tags writer
	for _, hash := range slices.Compact(hashes) {
		tags = le.AppendUint32(tags, hash)
	}
	w.bytes(rows[len(rows)-1].key)
	w.int(int64(len(rows)))
	w.fixed(firstEnded)
	w.fixed(lastEnded)
	w.float(lowestScore)
	w.bytes(tags)
	for _, g := range groups {
		w.bytes([]byte(g.kind))
		w.fixed(g.hour)
		w.int(int64(totals[g].threads))
		w.int(int64(totals[g].scored))
		w.float(totals[g].scoreSum)
		w.usage(totals[g].usage)
	}
	return w
}

func (t *tables) segment(key, value []byte) segment {
	t.touch(2 * len(value))
	r := unseal(key, value)
	s := segment{first: key, last: r.bytes(), rows: int(r.int()), firstEnded: r.fixed(), lastEnded: r.fixed(), lowestScore: r.float(), tags: r.bytes()}
	s.totals = r
	return s
}

// eachTotal visits totals until visit returns false, and reports whether it visited all.
func (s *segment) eachTotal(visit func(kind []byte, hour int64, t total) bool) bool {
	for r := s.totals; len(r) > 0; {
		if !visit(r.bytes(), r.fixed(), total{int(r.int()), int(r.int()), r.float(), r.usage()}) {
			return false
		}
	}
	return true
}

func (s *segment) mayHaveTag(hash uint32) bool {
	at := func(i int) uint32 { return le.Uint32(s.tags[4*i:]) }
	i := sort.Search(len(s.tags)/4, func(i int) bool { return at(i) >= hash })
	return i < len(s.tags)/4 && at(i) == hash
}

// rowsOf returns the keys and values of a segment's rows, oldest first.
func (t *tables) rowsOf(first []byte) reader {
	value := t.rows.Get(first)
	t.touch(len(value) + randomRead)
	return unseal(first, value)
}

func (t *tables) eachRow(s *segment, visit func(*row)) {
	var r row
	for rows := t.rowsOf(s.first); len(rows) > 0; {
		r.decode(rows.bytes(), rows.bytes())
		visit(&r)
	}
}

// lastBefore moves a cursor to the last key that is lower than one.
func lastBefore(cursor *bolt.Cursor, bound []byte) (key, value []byte) {
	if key, _ = cursor.Seek(bound); key == nil {
		return cursor.Last()
	}
	return cursor.Prev()
}

// writeRows applies changes, which are in order, to the segments in which they lie.
func (t *tables) writeRows(changed []storedRow) error {
	// All segments are found first, because the engine's cursors cannot step back over a page that deletions have emptied.
	type update struct {
		first   []byte
		changed []storedRow
	}
	var updates []update
	for cursor := t.segments.Cursor(); len(changed) > 0; {
		first, _ := lastBefore(cursor, append(slices.Clip(changed[0].key), 0))
		if first == nil { // a row that is older than all others joins the first segment
			first, _ = cursor.First()
		}
		n := len(changed)
		if next, _ := cursor.Next(); next != nil {
			n, _ = slices.BinarySearchFunc(changed, next, func(r storedRow, key []byte) int { return bytes.Compare(r.key, key) })
		}
		if n == 0 {
			panic("the segments are out of order")
		}
		updates, changed = append(updates, update{first, changed[:n]}), changed[n:]
	}
	for _, u := range updates {
		if err := t.rewriteSegment(u.first, u.changed); err != nil {
			return err
		}
	}
	return nil
}

// rewriteSegment replaces a segment with as many as its rows need after some changes. first is nil if there is none yet.
func (t *tables) rewriteSegment(first []byte, changed []storedRow) error {
	var old reader
	if first != nil {
		old = t.rowsOf(first)
		if err := errors.Join(t.segments.Delete(first), t.rows.Delete(first)); err != nil {
			return err
		}
	}
	for rows := mergeRows(old, changed); len(rows) > 0; {
		n, size := cutSegment(rows)
		w := make(writer, 0, size+8*n)
		for _, r := range rows[:n] {
			w.bytes(r.key)
			w.bytes(r.value)
		}
		key := bytes.Clone(rows[0].key)
		if err := errors.Join(t.rows.Put(key, seal(key, w)), t.segments.Put(key, seal(key, encodeSegment(rows[:n])))); err != nil {
			return err
		}
		rows = rows[n:]
	}
	return nil
}

func mergeRows(old reader, changed []storedRow) []storedRow {
	rows := make([]storedRow, 0, 2*segmentRows)
	for len(old) > 0 {
		r := storedRow{old.bytes(), old.bytes()}
		for len(changed) > 0 && bytes.Compare(changed[0].key, r.key) < 0 {
			rows, changed = append(rows, changed[0]), changed[1:]
		}
		if len(changed) == 0 || !bytes.Equal(changed[0].key, r.key) {
			rows = append(rows, r)
		}
	}
	return slices.DeleteFunc(append(rows, changed...), func(r storedRow) bool { return r.value == nil })
}

// cutSegment returns how many rows go into the next segment, and their size.
func cutSegment(rows []storedRow) (n, size int) {
	all := 0
	for i, r := range rows {
		if all += len(r.key) + len(r.value); i < segmentRows && size < segmentBytes {
			n, size = i+1, all
		}
		if i >= segmentRows*3/2 || all >= segmentBytes*3/2 {
			return n, size
		}
	}
	return len(rows), all
}
