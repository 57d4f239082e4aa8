package store

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/store/backup"
	"github.com/skein/skein/internal/store/index"
	"github.com/skein/skein/protocol"
)

// ownSecond takes the second of two partitions, so that its shard is not the first.
func (r *rig) ownSecond(i int) (*Store, *Partition) {
	s := r.openOn(r.conn(i), 2)
	return s, must(s.Own(r.ctx, 1))
}

// idIn returns an id of the partition that starts with a name.
func idIn(p *Partition, name string) string {
	for p.store.PartitionOf(name) != p.number {
		name += "x"
	}
	return name
}

// complete stores a thread that ends with one event for each text.
func (r *rig) complete(p *Partition, id string, texts ...string) {
	ok(r, appendNow(p, with(notes(id, 1, texts...), completed)))
	ok(r, p.Flush(r.ctx))
}

// expire removes all that was stored before now, and that the readers have read.
func (r *rig) expire(p *Partition, readers ...events.RunCursor) {
	ok(r, (&expirer{Partition: p}).sweep(r.ctx, time.Now().Add(time.Hour), Expiry{
		IDs: time.Hour, Markers: time.Hour, Readers: func(context.Context) ([]events.RunCursor, error) { return readers, nil },
	}))
}

func (r *rig) checkReused(s *Store, id string) {
	r.Helper()
	must(s.Directory(r.ctx))
	equal(r, "the new thread's seq", must(s.indexEntry(r.ctx, id)).Seq, 1)
	equal(r, "it is listed", slices.Contains(r.ids(s, protocol.Filter{}), id), true)
}

func TestExpiry(t *testing.T) {
	onBoth(t, map[string]func(*rig){
		"frees an id on every node, also one that was down": func(r *rig) {
			_, p := r.ownSecond(0)
			id, gone := idIn(p, "reused"), idIn(p, "gone")
			r.complete(p, id, "old", "old")
			r.complete(p, gone, "old")
			r.complete(p, idIn(p, "stays"), "its pack is the last that the files apply")
			files := []string{filepath.Join(r.TempDir(), "a"), filepath.Join(r.TempDir(), "b")}
			for _, r.indexFile = range files {
				down := r.open(1)
				must(down.Directory(r.ctx))
				down.Close()
			}
			r.indexFile = ""
			live := r.open(2)
			live.LoadIndex()
			ok(r, p.Delete(r.ctx, id, gone))
			ok(r, (&expirer{Partition: p}).sweep(r.ctx, time.Now(), Expiry{IDs: time.Hour}))
			equal(r, "too soon", r.texts(p, id), []string{"thread_deleted"})
			r.expire(p)
			equal(r, "once expired", r.texts(p, id), nil)
			r.complete(p, id, "new")
			// The first file has missed the deletion, and the second also the pack that freed the ids.
			for _, r.indexFile = range files {
				for _, s := range []*Store{live, r.open(1)} {
					r.checkReused(s, id)
					equal(r, "the other id", must(s.indexEntry(r.ctx, gone)).Taken, false)
				}
				r.expire(p)
			}
			r.indexFile = ""
			s, p := r.ownSecond(1)
			equal(r, "suspected", s.suspected.Load(), false)
			equal(r, "the new thread", r.texts(p, id), []string{"new"})
			equal(r, "damage", must(s.Verify(r.ctx)).Damage, nil)
		},
		"gives a reused id none of the earlier thread's forks": func(r *rig) {
			s, p := r.ownSecond(0)
			original, fork := idIn(p, "original"), idIn(p, "fork")
			forkAt := func(id, from string, at time.Time) {
				thread := completed
				thread.ForkOf, thread.CreatedAt = from, at
				ok(r, appendNow(p, with(notes(id, 1, ""), thread)))
			}
			r.complete(p, original, "")
			forkAt(fork, original, day.Add(time.Hour))
			ok(r, p.Delete(r.ctx, original))
			equal(r, "of a deleted thread", must(s.Forks(r.ctx)), map[string][]string{original: {fork}})
			r.expire(p)
			forkAt(original, fork, day.Add(2*time.Hour))
			equal(r, "with no cycle", must(s.Forks(r.ctx)), map[string][]string{fork: {original}})
		},
		"is safe to interrupt": func(r *rig) {
			s, p := r.ownSecond(0)
			id := idIn(p, "interrupted")
			r.complete(p, id, "old", "old")
			ok(r, p.Delete(r.ctx, id))
			deletions := map[string]uint64{id: must(s.indexEntry(r.ctx, id)).DeletedIn}
			ok(r, (&expirer{Partition: p}).setFreeing(r.ctx, true))
			ok(r, p.log.purgeThrough(r.ctx, []string{logPrefix + id}, must(p.log.end(r.ctx))))
			s, p = r.ownSecond(1)
			equal(r, "without its tombstone", r.texts(p, id), []string{"thread_deleted"})

			ok(r, (&expirer{Partition: p}).removeTombstones(r.ctx, deletions))
			r.complete(p, id, "new")
			var page backup.Page
			for at := new(Position); !must(s.ExportIndex(r.ctx, at, &page)); {
				continue
			}
			var kinds []backup.Kind
			for _, record := range must(backup.Records(page.Take())) {
				if record.Thread == id {
					kinds = append(kinds, record.Kind)
				}
			}
			equal(r, "in a backup, while the old deletion is still stored", kinds, []backup.Kind{backup.Ended})
			must(p.packs.put(r.ctx, new(packWriter).with(index.Record{ID: id, Freed: deletions[id]}).finish()...)) // as a frozen owner would
			r.expire(p)
			equal(r, "the new thread", r.texts(p, id), []string{"new"})
			r.checkReused(s, id)
			r.checkReused(r.open(2), id)
			if err := s.CheckNothingExpiredSince(r.ctx, time.Now().Add(-time.Minute)); !errors.Is(err, protocol.ErrConflict) {
				r.Fatalf("a backup that took too long: %v", err)
			}
		},
		"keeps the streams bounded, and the timers and unread runs": func(r *rig) {
			s, p := r.ownSecond(0)
			sleeper, runner := idIn(p, "sleeper"), idIn(p, "runner")
			p.Append(sleeping(sleeper, 1, day), nil)
			p.Append(with(notes(runner, 1, ""), running), nil)
			var sizes []uint64
			for round := range 4 {
				var ids []string
				for n := range 10 {
					ids = append(ids, idIn(p, fmt.Sprint("r", round, "-", n)))
					r.complete(p, ids[n], "")
				}
				ok(r, p.Delete(r.ctx, ids...))
				r.expire(p, nil)
				equal(r, "the oldest unread run", must(s.RecentRuns(r.ctx, 10))[0].Thread, ids[0])
				r.expire(p)
				sizes = append(sizes, must(p.log.state(r.ctx)).Msgs+must(p.packs.state(r.ctx)).Msgs)
			}
			// A round stores over 30 messages. Up to 10 markers since the last whole set of recovery actions stay.
			if sizes[3] > sizes[1]+10 {
				r.Fatalf("after each round the streams had %v messages", sizes)
			}
			_, p = r.ownSecond(1)
			equal(r, "timers", <-p.Timers(), Timers{sleeper: day.UnixMicro()})
			equal(r, "unfinished", p.Unfinished(), []string{runner})
		},
	})
}

func (w *packWriter) with(record index.Record) *packWriter {
	w.add(appendLine(nil, record))
	return w
}
