package index

import (
	"bytes"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/skein/skein/protocol"
)

// segmentsPerStep is how many segments' rows one transaction reads.
const segmentsPerStep = 32

// Query selects committed threads, newest first. It is read in steps, each of which goes on where the last one
// that succeeded ended, on the same Index or on one that replaces it. It is not safe for concurrent use.
type Query struct {
	filter protocol.Filter
	only   func(Kind) bool
	// The keys that are left to read are from since, and before before.
	since, before []byte
	done          bool
	// byEnd says that only threads that ended from endedSince and before endedUntil match.
	byEnd                  bool
	endedSince, endedUntil int64
	tags, words            [][]byte
	kinds                  map[string]*judgedKind
}

type judgedKind struct {
	Kind
	matches bool
}

// NewQuery selects the threads that match a filter, from its cursor on, and whose kind passes only unless that is nil.
func NewQuery(f protocol.Filter, only func(Kind) bool) (*Query, error) {
	if err := f.Validate(); err != nil {
		return nil, err
	}
	now := time.Now()
	since, until, err := f.Period(now)
	if err != nil {
		return nil, err
	}
	endedSince, endedUntil, err := f.EndedPeriod(now)
	if err != nil {
		return nil, err
	}
	q := &Query{
		filter: f, only: only, kinds: map[string]*judgedKind{},
		since: rowKey(since.UnixMicro(), ""), before: rowKey(upperBound(until), ""),
		byEnd: f.EndedSince != "" || f.EndedUntil != "", endedSince: endedSince.UnixMicro(), endedUntil: upperBound(endedUntil),
		words: searchWords(f.Search),
	}
	evaluation := f.Evaluation
	if evaluation == protocol.AnyEvaluation || f.Parent != "" {
		evaluation = ""
	}
	q.tags = tagsOf(f.Labels, f.Owner, f.Parent, f.ForkOf, evaluation)
	if f.Cursor == "" {
		return q, nil
	}
	number, id, _ := strings.Cut(f.Cursor, ".")
	created, err := strconv.ParseInt(number, 36, 64)
	if err != nil || protocol.CheckID(id) != nil {
		return nil, protocol.ErrInvalid.Errorf("the cursor %.80q is not valid; pass that of the page before, unchanged", f.Cursor)
	}
	if key := rowKey(created, id); bytes.Compare(key, q.before) < 0 {
		q.before = key
	}
	return q, nil
}

func upperBound(t time.Time) int64 {
	if t.IsZero() {
		return math.MaxInt64
	}
	return t.UnixMicro()
}

// Done reports whether every step has been read.
func (q *Query) Done() bool { return q.done }

func (q *Query) kind(encoded []byte) *judgedKind {
	k := q.kinds[string(encoded)]
	if k == nil {
		k = &judgedKind{Kind: decodeKind(encoded)}
		k.matches = q.admits(k.Kind)
		q.kinds[string(encoded)] = k
	}
	return k
}

func (q *Query) admits(k Kind) bool {
	switch f := &q.filter; {
	case f.Status != "" && f.Status != k.Status, f.Reason != "" && f.Reason != k.Reason, f.WaitingFor != "" && f.WaitingFor != k.WaitingFor:
		return false
	case f.Agent != "" && f.Agent != k.Agent, f.Agents != nil && !slices.Contains(f.Agents, k.Agent):
		return false
	case f.Evaluation != "" && !k.Evaluation, f.Evaluation == "" && f.Parent == "" && k.Evaluation:
		return false
	}
	return q.only == nil || q.only(k)
}

func (q *Query) inPeriod(key []byte) bool {
	return bytes.Compare(key, q.since) >= 0 && bytes.Compare(key, q.before) < 0
}

func (q *Query) matches(t *tables, r *row) bool {
	if q.byEnd && (r.ended < q.endedSince || r.ended >= q.endedUntil) || q.filter.ScoreBelow != nil && r.score >= *q.filter.ScoreBelow {
		return false
	}
	for _, tag := range q.tags {
		if rest, found := r.tag(tag); !found || len(rest) > 0 {
			return false
		}
	}
	return q.inPeriod(r.key) && q.kind(r.kind).matches && t.hasWords(r, q.words)
}

func (q *Query) mayMatch(s *segment) bool {
	if q.byEnd && (s.lastEnded < q.endedSince || s.firstEnded >= q.endedUntil) || q.filter.ScoreBelow != nil && s.lowestScore >= *q.filter.ScoreBelow {
		return false
	}
	for _, tag := range q.tags {
		if !s.mayHaveTag(hashTag(tag)) {
			return false
		}
	}
	return !s.eachTotal(func(kind []byte, _ int64, _ total) bool { return !q.kind(kind).matches })
}

// decidedByKind reports whether a segment's rows match if their kinds do.
func (q *Query) decidedByKind(s *segment) bool {
	return !q.byEnd && q.filter.ScoreBelow == nil && len(q.tags)+len(q.words) == 0 && q.inPeriod(s.first) && q.inPeriod(s.last)
}

// step visits the next segments that may match, newest first. visit returns nil to go on, or the key before which the next step starts.
func (x *Index) step(q *Query, visit func(*tables, *segment) (stopAt []byte)) error {
	var next []byte
	err := x.file.view(func(t *tables) error {
		cursor := t.segments.Cursor()
		for key, value := lastBefore(cursor, q.before); key != nil && next == nil; key, value = cursor.Prev() {
			s := t.segment(key, value)
			if bytes.Compare(s.last, q.since) < 0 {
				break
			}
			if q.mayMatch(&s) {
				next = bytes.Clone(visit(t, &s))
			}
		}
		return nil
	})
	if err == nil {
		q.before, q.done = next, next == nil
	}
	return err
}

// rows visits the next matching rows, at most limit.
func (x *Index) rows(q *Query, limit int, visit func(*tables, *row)) error {
	var matches []row
	read := 0
	return x.step(q, func(t *tables, s *segment) []byte {
		matches = matches[:0]
		t.eachRow(s, func(r *row) {
			if q.matches(t, r) {
				matches = append(matches, *r)
			}
		})
		for i := range slices.Backward(matches) {
			visit(t, &matches[i])
			if limit--; limit == 0 {
				return matches[i].key
			}
		}
		if read++; read == segmentsPerStep {
			return s.first
		}
		return nil
	})
}

// Match is a thread that a query has selected.
type Match struct {
	key, line []byte
}

// Thread returns the preview.
func (m Match) Thread() (*protocol.Thread, error) {
	r, err := decodeListed(m.line)
	return r.Thread, err
}

// Size is about that of the preview's JSON.
func (m Match) Size() int { return len(m.line) }

// Cursor selects the threads that are older than this one.
func (m Match) Cursor() string { return strconv.FormatInt(createdOf(m.key), 36) + "." + idOf(m.key) }

// Matches reads a step of at most limit threads. It may be empty before the query is done.
func (x *Index) Matches(q *Query, limit int) (found []Match, err error) {
	err = x.rows(q, limit, func(t *tables, r *row) { found = append(found, Match{bytes.Clone(r.key), t.preview(r.key)}) })
	return found, err
}

// Links names a thread, and those that it comes from.
type Links struct {
	ID, Parent, ForkOf string
	// Created is in Unix microseconds.
	Created int64
}

// Links is Matches without reading previews.
func (x *Index) Links(q *Query) (found []Links, err error) {
	err = x.rows(q, math.MaxInt, func(_ *tables, r *row) {
		parent, _ := r.tag([]byte(tagParent))
		forkOf, _ := r.tag([]byte(tagForkOf))
		found = append(found, Links{idOf(r.key), string(parent), string(forkOf), createdOf(r.key)})
	})
	return found, err
}
