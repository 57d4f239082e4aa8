package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/skein/skein/events"
	"github.com/skein/skein/protocol"
)

func TestNewerDataIsRefusedUntouched(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	s := r.open(0)
	config := s.meta.CachedInfo().Config
	config.Metadata[keyFormat] = strconv.Itoa(events.Format + 1)
	must(s.js.UpdateStream(r.ctx, config))
	ok(t, s.js.DeleteStream(r.ctx, s.blobs.name))
	if _, err := Open(r.ctx, s.nc, Options{}); err == nil || !strings.Contains(err.Error(), "newer skein") {
		t.Fatalf("opening newer data: %v", err)
	}
	if _, err := s.js.Stream(r.ctx, s.blobs.name); err == nil {
		t.Fatal("a stream was created in newer data")
	}
}

func TestALostJournalIsNamed(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	s, p := r.own(0)
	ok(t, appendNow(p, notes("a", 1, "")))
	ok(t, p.Close(r.ctx))
	ok(t, s.js.DeleteStream(r.ctx, p.journal.name))
	if _, err := r.open(0).Own(r.ctx, 0); err == nil || !strings.Contains(err.Error(), "damaged: SKEIN_JOURNAL_0") {
		t.Fatalf("owning without a journal: %v", err)
	}
}

func followRuns(ctx context.Context, s *Store, after events.RunCursor, into *collected[string]) error {
	return s.Runs(ctx, after, func(position events.RunPosition, runs []events.RunRecord) {
		for _, run := range runs {
			into.add(fmt.Sprint(run.Thread, " ", run.Seq))
		}
	})
}

func TestSeveralNodes(t *testing.T) {
	onBoth(t, map[string]func(*rig){"share partitions": func(r *rig) {
		stores := make([]*Store, 3)
		var opening sync.WaitGroup
		for i := range stores {
			opening.Go(func() { stores[i] = r.openOn(r.conn(i), 2+i%2) })
		}
		opening.Wait()
		s := r.openOn(r.conn(0), 7)
		var parts []*Partition
		for n := range s.Partitions() {
			parts = append(parts, must(stores[n].Own(r.ctx, n)))
		}
		for _, other := range stores {
			equal(r, "partitions", other.Partitions(), len(parts))
			equal(r, "creation", other.Created(), s.Created())
		}
		for _, st := range must(s.Streams(r.ctx)) {
			if !strings.HasPrefix(st.Name, "SKEIN_") || st.Replicas != len(r.servers) {
				r.Errorf("stream %+v", st)
			}
		}
		equal(r, "threads", r.ids(s, protocol.Filter{}), nil)
		var want []string
		for i := range 12 {
			id := fmt.Sprint("t", i)
			n := s.PartitionOf(id)
			if err := appendNow(parts[(n+1)%len(parts)], notes(id, 1, "")); !errors.Is(err, protocol.ErrInvalid) {
				r.Fatalf("an append to the wrong partition: %v", err)
			}
			parts[n].Append(with(notes(id, 1, ""), running), nil)
			ok(r, parts[n].Flush(r.ctx))
			parts[n].Append(with(notes(id, 2, ""), completed), nil)
			ok(r, parts[n].Flush(r.ctx))
			want = append(want, id+" 2")
		}
		r.until("another node lists them", func() bool { return len(r.ids(s, protocol.Filter{Status: completed.Status})) == len(want) })

		var positions collected[events.RunCursor]
		r.background(func(ctx context.Context) error {
			var cursor events.RunCursor
			return s.Runs(ctx, nil, func(at events.RunPosition, _ []events.RunRecord) {
				cursor = cursor.With(at)
				positions.add(cursor)
			})
		})
		r.until("runs are followed", func() bool { return len(positions.all()) == len(want) })
		var rest collected[string]
		r.background(func(ctx context.Context) error { return followRuns(ctx, stores[1], positions.all()[4], &rest) })
		r.until("the rest is followed", func() bool { return len(rest.all()) >= 7 })
		equal(r, "runs after a position", rest.all(), want[5:])
		batches := 0
		ok(r, s.RunsAfter(r.ctx, positions.all()[4], func(events.RunPosition, []events.RunRecord) { batches++ }))
		equal(r, "flushes up to now", batches, 7)
		var recent []string
		for _, run := range must(s.RecentRuns(r.ctx, 5)) {
			recent = append(recent, fmt.Sprint(run.Thread, " ", run.Seq))
		}
		equal(r, "recent runs", recent, want[7:])

		ledgers(r, stores)
		cells(r, stores)
	}})
}

func ledgers(r *rig, stores []*Store) {
	var lengths collected[int]
	watched := stores[0].Ledger("count")
	r.background(func(ctx context.Context) error {
		return watched.Watch(ctx, func() error {
			entries, _, err := watched.Read(ctx)
			lengths.add(len(entries))
			return err
		})
	})
	r.until("it watches", func() bool { return slices.Equal(lengths.all(), []int{0}) })
	var writers sync.WaitGroup
	var won collected[string]
	for _, s := range stores {
		writers.Go(func() {
			for ledger, wins := s.Ledger("count"), 0; wins < 4; {
				entries, revision, err := ledger.Read(r.ctx)
				if err == nil {
					_, err = ledger.Append(r.ctx, revision, []byte{byte('a' + len(entries))})
				}
				if err == nil {
					wins++
					won.add(string(rune('a' + len(entries))))
				} else if !errors.Is(err, protocol.ErrConflict) {
					r.Error(err)
					return
				}
			}
		})
	}
	writers.Wait()
	equal(r, "appends that won", strings.Join(slices.Sorted(slices.Values(won.all())), ""), "abcdefghijkl")
	entries, revision, err := stores[1].Ledger("count").Read(r.ctx)
	ok(r, err)
	equal(r, "entries", string(slices.Concat(entries...)), "abcdefghijkl")
	if _, err := stores[0].Ledger("count").Append(r.ctx, revision+9, nil); !errors.Is(err, protocol.ErrConflict) {
		r.Fatalf("a revision that never was: %v", err)
	}
	r.until("the last entry is seen", func() bool { return slices.Contains(lengths.all(), 12) })
	must(compareAndSet(r.ctx, watched.meta, revision, message(watched.subject, nil)))
	r.until("an entry of which no word came is seen", func() bool { return slices.Contains(lengths.all(), 13) })
}

func cells(r *rig, stores []*Store) {
	before := must(stores[0].meta.info(r.ctx)).State.Msgs
	first := must(stores[0].Cell("c").Set(r.ctx, 0, []byte("one")))
	second := must(stores[1].Cell("c").Set(r.ctx, first, []byte("two")))
	for _, stale := range []uint64{0, first} {
		if _, err := stores[2].Cell("c").Set(r.ctx, stale, nil); !errors.Is(err, protocol.ErrConflict) {
			r.Fatalf("setting from revision %d: %v", stale, err)
		}
	}
	value, revision, err := stores[2].Cell("c").Get(r.ctx)
	ok(r, err)
	equal(r, "the cell", fmt.Sprint(string(value), revision), fmt.Sprint("two", second))
	equal(r, "messages", must(stores[0].meta.info(r.ctx)).State.Msgs, before+1)
}
