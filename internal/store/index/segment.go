package index

import (
	"bytes"
	"hash/crc32"
	"math"
	"slices"
	"sort"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/skein/skein/protocol"
)

// A segment is cut after segmentRows rows, unless fewer than half as many would be left.
const segmentRows = 256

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

func encodeSegment(rows []row) []byte {
	type group struct {
		kind string
		hour int64
	}
	firstEnded, lastEnded, lowestScore := int64(math.MaxInt64), int64(never), unscored
	var hashes []uint32
	totals := map[group]*total{}
	var groups []group // in the order of the rows, so that sums are always rounded alike
	for i := range rows {
		r := &rows[i]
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

// eachRow visits a segment's rows, oldest first.
func (t *tables) eachRow(s *segment, visit func(*row)) {
	var r row
	cursor, size := t.rows.Cursor(), 0
	key, value := cursor.Seek(s.first)
	for range s.rows {
		r.decode(key, value)
		visit(&r)
		size += len(value)
		key, value = cursor.Next()
	}
	if t.touch(4 * size); !bytes.Equal(r.key, s.last) { // the previews' pages lie between those of rows
		panic("rows are missing")
	}
}

// lastBefore moves a cursor to the last key that is lower than one.
func lastBefore(cursor *bolt.Cursor, bound []byte) (key, value []byte) {
	if key, _ = cursor.Seek(bound); key == nil {
		return cursor.Last()
	}
	return cursor.Prev()
}

// summarize writes again each segment in which one of the changed rows lies. They are given in order.
func (t *tables) summarize(changed []string) error {
	// The bounds are found first, because the engine's cursors cannot step back over a page that deletions have emptied.
	type bounds struct{ from, to []byte }
	var stale []bounds
	cursor := t.segments.Cursor()
	for _, key := range changed {
		if n := len(stale); n > 0 && (stale[n-1].to == nil || key < string(stale[n-1].to)) {
			continue
		}
		from, _ := lastBefore(cursor, []byte(key+"\x00"))
		if from == nil { // a row that is older than all others joins the first segment
			to, _ := cursor.First()
			if to != nil {
				to, _ = cursor.Next()
			}
			stale = append(stale, bounds{nil, to})
			continue
		}
		to, _ := cursor.Next()
		stale = append(stale, bounds{from, to})
	}
	for _, b := range stale {
		if err := t.rewriteSegment(b.from, b.to); err != nil {
			return err
		}
	}
	return nil
}

// rewriteSegment replaces the segment between two keys with as many as its rows now need. A nil key is no bound.
func (t *tables) rewriteSegment(from, to []byte) error {
	within := func(key []byte) bool { return key != nil && (to == nil || bytes.Compare(key, to) < 0) }
	if old, _ := t.segments.Cursor().Seek(from); within(old) {
		if err := t.segments.Delete(old); err != nil {
			return err
		}
	}
	rows := make([]row, 0, 2*segmentRows)
	cursor := t.rows.Cursor()
	for key, value := cursor.Seek(from); within(key); key, value = cursor.Next() {
		t.touch(4 * len(value))
		rows = append(rows, row{})
		rows[len(rows)-1].decode(key, value)
	}
	for len(rows) > 0 {
		n := segmentRows
		if len(rows) < segmentRows*3/2 {
			n = len(rows)
		}
		key := bytes.Clone(rows[0].key)
		if err := t.segments.Put(key, seal(key, encodeSegment(rows[:n]))); err != nil {
			return err
		}
		rows = rows[n:]
	}
	return nil
}
