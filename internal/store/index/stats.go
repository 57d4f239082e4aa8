package index

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

// tally adds up totals by kind, and by the period or the label that is asked for.
type tally struct {
	by string
	// label is a prefix of tags, or nil.
	label  []byte
	totals map[tallyKey]*total
	// order has the keys as they were met, so that sums are always rounded alike.
	order []tallyKey
}

type tallyKey struct {
	kind  *judgedKind
	hour  int64
	label string
}

// Stats sums up committed threads by a key. Those that lack the label that is asked for have the key "".
func (x *Index) Stats(ctx context.Context, r protocol.StatsRequest) (protocol.Stats, error) {
	r.Filter.Cursor = ""
	q, err := NewQuery(r.Filter, nil)
	if err != nil {
		return protocol.Stats{}, err
	}
	sums := &tally{by: r.By, totals: map[tallyKey]*total{}}
	if key, isLabel := strings.CutPrefix(r.By, "label:"); isLabel {
		sums.label = []byte(tagLabel(key))
	}
	for !q.done {
		read := 0
		err := x.step(q, func(t *tables, s *segment) []byte {
			if sums.label == nil && q.decidedByKind(s) {
				sums.addSegment(q, s)
				return nil
			}
			t.eachRow(s, func(r *row) {
				if q.matches(t, r) {
					sums.addRow(q, r)
				}
			})
			if read++; read == segmentsPerStep {
				return s.first
			}
			return nil
		})
		if err != nil || ctx.Err() != nil {
			return protocol.Stats{}, cmp.Or(err, context.Cause(ctx))
		}
	}
	return sums.stats(), nil
}

func (t *tally) addSegment(q *Query, s *segment) {
	s.eachTotal(func(kind []byte, hour int64, more total) bool {
		if k := q.kind(kind); k.matches {
			t.add(k, hour, nil, more)
		}
		return true
	})
}

func (t *tally) addRow(q *Query, r *row) {
	var label []byte
	if t.label != nil {
		label, _ = r.tag(t.label)
	}
	t.add(q.kind(r.kind), hourOf(r.key), label, r.total())
}

func (t *tally) add(kind *judgedKind, hour int64, label []byte, more total) {
	if t.by != "hour" && t.by != "day" {
		hour = 0
	}
	sum := t.totals[tallyKey{kind, hour, string(label)}]
	if sum == nil {
		key := tallyKey{kind, hour, string(label)}
		sum = &total{}
		t.totals[key], t.order = sum, append(t.order, key)
	}
	sum.add(more)
}

// groupOf returns the key of a group, for threads on a version.
func (t *tally) groupOf(key tallyKey, version int) string {
	switch {
	case t.by == "version":
		return strconv.Itoa(version)
	case t.by == "hour":
		return time.UnixMicro(key.hour).UTC().Format(time.RFC3339)
	case t.by == "day":
		return time.UnixMicro(key.hour).UTC().Format(time.DateOnly)
	case t.label != nil:
		return key.label
	}
	return key.kind.Agent
}

func (t *tally) stats() protocol.Stats {
	groups, scoreSums := map[string]*protocol.Group{}, map[string]float64{}
	group := func(name string) *protocol.Group {
		if groups[name] == nil {
			groups[name] = &protocol.Group{Key: name, Statuses: map[host.Status]int{}, Reasons: map[host.Reason]int{}}
		}
		return groups[name]
	}
	for _, key := range t.order {
		k, sum := key.kind, t.totals[key]
		g := group(t.groupOf(key, k.Version))
		g.Threads, g.Usage = g.Threads+sum.threads, g.Usage.Add(sum.usage)
		if g.Statuses[k.Status] += sum.threads; k.Reason != "" {
			g.Reasons[k.Reason] += sum.threads
		}
		if sum.scored > 0 {
			g = group(t.groupOf(key, k.ScoredVersion))
			g.Scored += sum.scored
			scoreSums[g.Key] += sum.scoreSum
		}
	}
	names := slices.Sorted(maps.Keys(groups))
	if t.by == "version" { // 10 comes after 9
		slices.SortStableFunc(names, func(a, b string) int { return len(a) - len(b) })
	}
	stats := protocol.Stats{Groups: make([]protocol.Group, len(names))}
	for i, name := range names {
		g := groups[name]
		if g.Scored > 0 {
			g.Score = new(scoreSums[name] / float64(g.Scored))
		}
		stats.Groups[i] = *g
	}
	return stats
}
