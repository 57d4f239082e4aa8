package store

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

const (
	defaultPage = 100
	// threadPageBytes ends a page of threads early, which only very many labels or approvals do.
	threadPageBytes = 8 << 20
	// scanStep is how many threads a scan looks at before it releases the index's lock for the journal's writer.
	scanStep = 1024
)

// listed is a thread that a scan has reached. As a cursor, it selects the threads older than it.
type listed struct {
	created int64
	id      string
	view    *view
}

func (l listed) cursor() string { return strconv.FormatInt(l.created, 36) + "." + l.id }

func parseCursor(text string) (listed, error) {
	if text == "" {
		return listed{created: math.MaxInt64}, nil
	}
	number, id, _ := strings.Cut(text, ".")
	created, err := strconv.ParseInt(number, 36, 64)
	if err != nil || protocol.CheckID(id) != nil {
		return listed{}, protocol.ErrInvalid.Errorf("the cursor %.80q is not valid; pass that of the page before, unchanged", text)
	}
	return listed{created: created, id: id}, nil
}

// scan visits the threads that match, newest first, from the filter's cursor on. No lock is held during visit.
func (s *Store) scan(ctx context.Context, f protocol.Filter, visit func(listed) bool) error {
	if err := f.Validate(); err != nil {
		return err
	}
	since, until, err := f.Period(time.Now())
	if err != nil {
		return err
	}
	endedSince, endedUntil, err := f.EndedPeriod(time.Now())
	if err != nil {
		return err
	}
	words := strings.Fields(strings.ToLower(f.Search))
	from, err := parseCursor(f.Cursor)
	if err != nil {
		return err
	}
	if !until.IsZero() && until.UnixMicro() <= from.created {
		from = listed{created: until.UnixMicro()}
	}
	if err := s.awaitOwned(ctx); err != nil {
		return err
	}
	var found []listed
	for more := true; more; {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		found, more = s.index.step(&from, since.UnixMicro(), &f, found[:0])
		for _, l := range found {
			if f.EndedSince+f.EndedUntil != "" && !l.view.endedIn(endedSince, endedUntil) || len(words) > 0 && !l.view.has(words) {
				continue
			}
			if !visit(l) {
				return nil
			}
		}
	}
	return nil
}

// step appends the matches among the next threads older than from, and moves from past them.
func (x *index) step(from *listed, since int64, f *protocol.Filter, found []listed) (_ []listed, more bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.sort()
	end, _ := slices.BinarySearchFunc(x.order, *from, func(p listPosition, l listed) int { return p.compare(l.created, l.id) })
	for _, p := range slices.Backward(x.order[max(end-scanStep, 0):end]) {
		if p.created < since {
			return found, false
		}
		*from = listed{p.created, p.id, p.view}
		if p.view != nil && p.view.created == p.created && p.view.matches(f) {
			found = append(found, *from)
		}
	}
	return found, end > scanStep
}

// Each visits the previews of all threads that match, newest first, until visit
// returns false. The filter's Limit plays no part. Since is inclusive and Until is not.
func (s *Store) Each(ctx context.Context, f protocol.Filter, visit func(protocol.Thread) bool) error {
	return s.scan(ctx, f, func(l listed) bool { return visit(l.view.thread(l.id)) })
}

// EachOfAll is Each for ordinary threads, and then for the runs of evaluations.
func (s *Store) EachOfAll(ctx context.Context, f protocol.Filter, visit func(protocol.Thread)) error {
	for _, f.Evaluation = range []string{"", protocol.AnyEvaluation} {
		if err := s.Each(ctx, f, func(t protocol.Thread) bool { visit(t); return true }); err != nil {
			return err
		}
	}
	return nil
}

// Threads returns a page of previews. It has what this process has written at once, and what others have once it is flushed.
func (s *Store) Threads(ctx context.Context, f protocol.Filter) (protocol.ThreadPage, error) {
	return s.page(ctx, f, func(*view) bool { return true })
}

// ThreadsWithApprovals is Threads for those that wait for an approval, which they also do while they reply to a message.
func (s *Store) ThreadsWithApprovals(ctx context.Context, f protocol.Filter) (protocol.ThreadPage, error) {
	return s.page(ctx, f, func(v *view) bool { return v.rest != nil && len(v.rest.Approvals) > 0 })
}

func (s *Store) page(ctx context.Context, f protocol.Filter, wanted func(*view) bool) (protocol.ThreadPage, error) {
	page := protocol.ThreadPage{Threads: []protocol.Thread{}}
	limit, size := min(cmp.Or(f.Limit, defaultPage), protocol.MaxPage), 0
	var last listed
	err := s.scan(ctx, f, func(l listed) bool {
		if !wanted(l.view) {
			return true
		}
		if len(page.Threads) == limit || size > threadPageBytes {
			page.Cursor = last.cursor()
			return false
		}
		t := l.view.thread(l.id)
		page.Threads, last, size = append(page.Threads, t), l, size+len(protocol.Marshal(t))
		return true
	})
	if err != nil {
		return protocol.ThreadPage{}, err
	}
	return page, nil
}

// Stats sums up threads by a key. Those that lack the label that is asked for have the key "".
func (s *Store) Stats(ctx context.Context, r protocol.StatsRequest) (protocol.Stats, error) {
	if err := r.Validate(); err != nil {
		return protocol.Stats{}, err
	}
	keyOf := grouping(r.By)
	r.Filter.Cursor = ""
	groups := map[string]*protocol.Group{}
	group := func(key string) *protocol.Group {
		if groups[key] == nil {
			groups[key] = &protocol.Group{Key: key, Statuses: map[host.Status]int{}, Reasons: map[host.Reason]int{}}
		}
		return groups[key]
	}
	scoreSums := map[string]float64{}
	err := s.scan(ctx, r.Filter, func(l listed) bool {
		key, k := keyOf(l.view), l.view.kind.Value()
		g := group(key)
		g.Threads, g.Usage = g.Threads+1, g.Usage.Add(l.view.usage)
		if g.Statuses[k.status]++; k.reason != "" {
			g.Reasons[k.reason]++
		}
		if score := l.view.score(); score != nil {
			if r.By == "version" { // a follow-up may be running on another version than the one that answered
				key = strconv.Itoa(l.view.rest.Scored.Version)
			}
			group(key).Scored++
			scoreSums[key] += *score
		}
		return true
	})
	if err != nil {
		return protocol.Stats{}, err
	}
	keys := slices.Sorted(maps.Keys(groups))
	if r.By == "version" { // 10 comes after 9
		slices.SortStableFunc(keys, func(a, b string) int { return len(a) - len(b) })
	}
	stats := protocol.Stats{Groups: make([]protocol.Group, len(keys))}
	for i, key := range keys {
		g := groups[key]
		if g.Scored > 0 {
			g.Score = new(scoreSums[key] / float64(g.Scored))
		}
		stats.Groups[i] = *g
	}
	return stats, nil
}

func grouping(by string) func(*view) string {
	switch key, isLabel := strings.CutPrefix(by, "label:"); {
	case by == "version":
		return func(v *view) string { return strconv.Itoa(v.kind.Value().version) }
	case by == "day":
		return func(v *view) string { return time.UnixMicro(v.created).UTC().Format(time.DateOnly) }
	case by == "hour":
		return func(v *view) string { return time.UnixMicro(v.created).UTC().Truncate(time.Hour).Format(time.RFC3339) }
	case isLabel:
		return func(v *view) string {
			value, _ := v.label(key)
			return value
		}
	}
	return func(v *view) string { return v.kind.Value().agent }
}
