package store

import (
	"cmp"
	"context"
	"fmt"

	"github.com/skein/skein/internal/store/index"
	"github.com/skein/skein/protocol"
)

const (
	defaultPage = 100
	// threadPageBytes ends a page of threads early, which only very many labels or approvals do.
	threadPageBytes = 8 << 20
	// stepThreads is how many previews are read from the index at a time.
	stepThreads = 128
)

// steps reads a query to its end, or until visit returns false. It sees all that this process had written when it began.
func steps[T any](ctx context.Context, s *Store, q *index.Query, read func(*index.Index) ([]T, error), visit func(T) (more bool, err error)) error {
	var committed *index.Index
	for !q.Done() {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		found, err := withIndex(ctx, s, func(file *index.Index) ([]T, error) {
			if file != committed {
				if err := commitForQuery(file); err != nil {
					return nil, err
				}
				committed = file
			}
			return read(file)
		})
		if err != nil {
			return err
		}
		for _, item := range found {
			if more, err := visit(item); !more || err != nil {
				return err
			}
		}
	}
	return nil
}

func commitForQuery(file *index.Index) error {
	if err := file.Commit(); err != nil {
		return fmt.Errorf("cannot bring the index up to date: %w", err)
	}
	return nil
}

// awaitUpgradeFor waits for the index to be upgraded if a filter has words, since format 1 listed only those of previews.
func (s *Store) awaitUpgradeFor(ctx context.Context, f protocol.Filter) error {
	if f.Search == "" {
		return nil
	}
	_, err := s.awaitIndex(ctx, func(x *indexState) bool { return x.upgraded })
	return err
}

// scan visits the threads that match a filter and, unless it is nil, only; newest first. It expects that about so many are wanted.
func (s *Store) scan(ctx context.Context, f protocol.Filter, only func(index.Kind) bool, wanted int, visit func(index.Match) (more bool, err error)) error {
	q, err := index.NewQuery(f, only)
	if err != nil {
		return err
	}
	if err := s.awaitUpgradeFor(ctx, f); err != nil {
		return err
	}
	return steps(ctx, s, q, func(file *index.Index) ([]index.Match, error) { return file.Matches(q, min(wanted, stepThreads)) }, visit)
}

// scanLinks is scan for those who need no previews.
func (s *Store) scanLinks(ctx context.Context, f protocol.Filter, only func(index.Kind) bool, visit func(index.Links)) error {
	q, err := index.NewQuery(f, only)
	if err != nil {
		return err
	}
	if err := s.awaitUpgradeFor(ctx, f); err != nil {
		return err
	}
	return steps(ctx, s, q, func(file *index.Index) ([]index.Links, error) { return file.Links(q) }, func(l index.Links) (bool, error) {
		visit(l)
		return true, nil
	})
}

// Each visits the previews of all threads that match, newest first, until visit
// returns false. The filter's Limit plays no part. Since is inclusive and Until is not.
func (s *Store) Each(ctx context.Context, f protocol.Filter, visit func(protocol.Thread) bool) error {
	return s.scan(ctx, f, nil, stepThreads, func(m index.Match) (bool, error) {
		t, err := m.Thread()
		return err == nil && visit(*t), err
	})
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
	return s.page(ctx, f, nil)
}

// ThreadsWithApprovals is Threads for those that wait for an approval, which they also do while they reply to a message.
func (s *Store) ThreadsWithApprovals(ctx context.Context, f protocol.Filter) (protocol.ThreadPage, error) {
	return s.page(ctx, f, func(k index.Kind) bool { return k.Approvals })
}

func (s *Store) page(ctx context.Context, f protocol.Filter, only func(index.Kind) bool) (protocol.ThreadPage, error) {
	page := protocol.ThreadPage{Threads: []protocol.Thread{}}
	limit, size := min(cmp.Or(f.Limit, defaultPage), protocol.MaxPage), 0
	var last index.Match
	err := s.scan(ctx, f, only, limit+1, func(m index.Match) (bool, error) {
		if len(page.Threads) == limit || size > threadPageBytes {
			page.Cursor = last.Cursor()
			return false, nil
		}
		t, err := m.Thread()
		if err != nil {
			return false, err
		}
		page.Threads, last, size = append(page.Threads, *t), m, size+m.Size()
		return true, nil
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
	if err := s.awaitUpgradeFor(ctx, r.Filter); err != nil {
		return protocol.Stats{}, err
	}
	return withIndex(ctx, s, func(file *index.Index) (protocol.Stats, error) {
		if err := commitForQuery(file); err != nil {
			return protocol.Stats{}, err
		}
		return file.Stats(ctx, r)
	})
}
