package store

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

func TestSnapshots(t *testing.T) {
	const last = SnapshotEvery + 10
	// start stores a long thread, with a snapshot of all but its last ten events.
	start := func(r *rig, id string) (s *Store, p *Partition, file string) {
		r.snapshotDir = r.TempDir()
		s, p = r.own(0)
		ok(r, appendNow(p, with(notes(id, 1, slices.Repeat([]string{"text"}, last)...), completed)))
		ok(r, p.Flush(r.ctx))
		must(s.Directory(r.ctx))
		ok(r, p.SaveSnapshot(r.ctx, id, Snapshot{Seq: last - 10, Time: day, Data: []byte("state")}))
		return s, p, must(filepath.Glob(r.snapshotDir + "/*/*"))[0]
	}
	loads := func(r *rig, what string, p *Partition, id, data string, events int) {
		r.Helper()
		log := must(p.LoadSinceSnapshot(r.ctx, id))
		equal(r, what+": the snapshot", string(log.Snapshot.Data), data)
		equal(r, what+": events", len(log.Events), events)
	}
	onBoth(t, map[string]func(*rig){
		"one is used only if it is whole and fits the log": func(r *rig) {
			_, p, file := start(r, "fits")
			loads(r, "as saved", p, "fits", "state", 10)
			ok(r, appendNow(p, notes("fits", last+1, "unflushed")))
			loads(r, "with a newer event", p, "fits", "state", 11)
			ok(r, p.Flush(r.ctx))
			loads(r, "with a newer message in the log", p, "fits", "state", 11)

			whole := must(os.ReadFile(file))
			ok(r, appendNow(p, notes("other", 1, slices.Repeat([]string{"text"}, last)...)))
			ok(r, os.WriteFile(filepath.Join(filepath.Dir(file), snapshotNames.EncodeToString([]byte("other"))), whole, 0o600))
			loads(r, "another thread's", p, "other", "", last)
			for what, data := range map[string][]byte{"empty": nil, "cut": whole[:len(whole)-1], "changed": append([]byte("S"), whole[1:]...)} {
				ok(r, os.WriteFile(file, data, 0o600))
				loads(r, what, p, "fits", "", last+1)
			}
			for what, snapshot := range map[string]Snapshot{"of other events": {Seq: last, Time: day.Add(time.Second)}, "of later events": {Seq: last + 2, Time: day}} {
				snapshot.Data = []byte("state")
				ok(r, p.SaveSnapshot(r.ctx, "fits", snapshot))
				loads(r, what, p, "fits", "", last+1)
			}
		},
		"those of another build are removed": func(r *rig) {
			s, _, file := start(r, "upgraded")
			if dir := must(s.claimSnapshotDir("another build")); dir == filepath.Dir(file) {
				r.Error("two builds share a folder")
			}
			equal(r, "folders", len(must(os.ReadDir(r.snapshotDir))), 0)
		},
		"that of an earlier thread with the same id is removed": func(r *rig) {
			s, p, file := start(r, "kept")
			ok(r, appendNow(p, with(notes("reused", 1, "new"), completed)))
			ok(r, p.SaveSnapshot(r.ctx, "reused", Snapshot{Seq: last, Time: day.Add(-time.Hour), Data: []byte("deleted text")}))
			ok(r, p.Delete(r.ctx, "another"))
			ok(r, s.wipeIndex(r.ctx))
			equal(r, "files", must(filepath.Glob(r.snapshotDir+"/*/*")), []string{file})
		},
		"a folder that could not be read is tried again": func(r *rig) {
			r.snapshotDir = filepath.Join(r.TempDir(), "snapshots")
			ok(r, os.WriteFile(r.snapshotDir, nil, 0o600))
			_, p := r.own(0)
			if p.SaveSnapshot(r.ctx, "late", Snapshot{Seq: last, Time: day}) == nil {
				r.Error("a snapshot was saved in a file")
			}
			ok(r, os.Remove(r.snapshotDir))
			ok(r, p.SaveSnapshot(r.ctx, "late", Snapshot{Seq: last, Time: day}))
		},
		"a deletion on another node removes it for good": func(r *rig) {
			_, p, file := start(r, "erased")
			r.snapshotDir = ""
			_, next := r.own(1)
			ok(r, next.Delete(r.ctx, "erased"))
			r.until("the snapshot is gone", func() bool { return len(must(os.ReadDir(filepath.Dir(file)))) == 0 })
			ok(r, p.SaveSnapshot(r.ctx, "erased", Snapshot{Seq: last, Time: day}))
			equal(r, "files after a late save", len(must(os.ReadDir(filepath.Dir(file)))), 0)
		},
	})
}

func TestTheOldestSnapshotsMakeRoom(t *testing.T) {
	dir := t.TempDir()
	for age, name := range []string{"b-newest", "c-middle", "a-oldest"} {
		path := filepath.Join(dir, name)
		ok(t, os.WriteFile(path, make([]byte, 10), 0o600))
		ok(t, os.Chtimes(path, day, day.Add(-time.Duration(age)*time.Hour)))
	}
	equal(t, "bytes kept", must(keepNewest(dir, 25)), 20)
	equal(t, "files", must(filepath.Glob(dir+"/*")), []string{dir + "/b-newest", dir + "/c-middle"})
}
