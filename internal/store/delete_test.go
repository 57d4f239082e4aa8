package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/store/backup"
	"github.com/skein/skein/natsconf"
	"github.com/skein/skein/protocol"
)

func secret(id string) string { return "secret" + events.Hash([]byte(id)) }

// fill puts each thread's secret, and a label, wherever a thread's text goes. Its last entry is not yet flushed.
func (r *rig) fill(p *Partition, label string, ids ...string) {
	for seq := 1; seq <= 3; seq++ {
		ok(r, p.Flush(r.ctx))
		for _, id := range ids {
			e := with(notes(id, seq, secret(id)), protocol.Thread{Status: host.StatusCompleted, Goal: secret(id), Labels: map[string]string{"of": label}})
			e.Own = []events.Blob{events.NewBlob([]byte(secret(id)))}
			p.Append(e, nil)
		}
	}
	ok(r, p.awaitJournal(r.ctx, ""))
}

// traces names the streams in which a thread's secret can be read.
func (r *rig) traces(s *Store, id string) (names []string) {
	if len(r.results(s, id)) > 0 {
		names = append(names, "results")
	}
	if _, err := s.Blob(r.ctx, id, events.Hash([]byte(secret(id)))); !errors.Is(err, protocol.ErrNotFound) {
		names = append(names, "blobs")
	}
	if !must(readLogged(s.shards[0].log.next(r.ctx, logPrefix+id, 0))).deleted {
		names = append(names, "log")
	}
	for msg := must(s.shards[0].packs.next(r.ctx, indexSubject, 0)); msg != nil; msg = must(s.shards[0].packs.next(r.ctx, indexSubject, msg.Sequence)) {
		ok(r, eachRecord(msg, func(line []byte) error {
			if bytes.Contains(line, []byte(secret(id))) {
				names = append(names, "index")
			}
			return nil
		}))
	}
	return slices.Compact(names)
}

func (r *rig) checkDeleted(s *Store, p *Partition, id string) {
	r.Helper()
	equal(r, "events of "+id, r.texts(p, id), []string{"thread_deleted"})
	if _, err := p.Page(r.ctx, id, 0, 0); !errors.Is(err, protocol.ErrNotFound) {
		r.Fatalf("a page of %s: %v", id, err)
	}
	equal(r, "traces of "+id, r.traces(s, id), nil)
}

func TestDelete(t *testing.T) {
	onBoth(t, map[string]func(*rig){
		"leaves only tombstones": func(r *rig) {
			s, p := r.own(0)
			r.fill(p, "d", "d1", "d2", "d3", "d4")
			ok(r, p.Delete(r.ctx, "d1"))
			ok(r, p.Delete(r.ctx, "d2", "d1"))
			ok(r, p.Delete(r.ctx, "d3")) // from packs that have been rewritten
			if err := p.Delete(r.ctx, "d4", "*"); !errors.Is(err, protocol.ErrInvalid) {
				r.Fatalf("deleting a wildcard: %v", err)
			}
			for node := range 2 {
				equal(r, "listed", r.ids(s, protocol.Filter{Labels: map[string]string{"of": "d"}}), []string{"d4"})
				for _, id := range []string{"d1", "d2", "d3"} {
					r.checkDeleted(s, p, id)
				}
				equal(r, "the neighbour's events", len(r.texts(p, "d4")), 3)
				equal(r, "the neighbour's traces", r.traces(s, "d4"), []string{"results", "blobs", "log", "index"})
				equal(r, "runs kept", len(slices.DeleteFunc(must(s.RecentRuns(r.ctx, 1000)), func(run events.RunRecord) bool { return run.Thread != "d1" })), 3)
				s, p = r.own(node + 1)
			}
		},
		"of neighbours, one after the other, leaves an index that loads": func(r *rig) {
			_, p := r.own(0)
			for _, id := range []string{"n1", "n2"} {
				p.Append(with(notes(id, 1, "x"), completed), nil)
			}
			ok(r, p.Flush(r.ctx))
			for _, id := range []string{"n1", "n2"} {
				p.append(tombstone(id, day), recoverErase, nil)
			}
			for _, id := range []string{"n1", "n2"} {
				ok(r, p.erase(r.ctx, []string{id}))
			}
			s, _ := r.own(1)
			equal(r, "deleted", must(s.Directory(r.ctx)).Summary("n2").Deleted, true)
		},
		"of the newest thread hides no other from a backup": func(r *rig) {
			s, p := r.own(0)
			r.fill(p, "", "older")
			r.fill(p, "", "newest")
			ok(r, p.Delete(r.ctx, "newest"))
			for _, export := range []func(context.Context, *Position, *backup.Page) (bool, error){s.ExportResults, s.ExportBlobs, s.ExportIndex} {
				var page backup.Page
				must(export(r.ctx, &Position{}, &page))
				if !slices.ContainsFunc(must(backup.Records(page.Take())), func(record backup.Record) bool { return record.Thread == "older" }) {
					r.Fatal("an export lacks the older thread")
				}
			}
		},
		"is finished by the next owner": func(r *rig) {
			for i, d := range []recoveryAction{recoverErase, recoverErase - 1} {
				id := fmt.Sprint("half", i)
				s, p := r.own(0)
				r.fill(p, "half", id)
				p.append(events.Entry{Thread: id, Events: []events.Event{{Thread: id, Seq: 1, Body: &events.ThreadDeleted{}}}}, d, nil)
				equal(r, "events once the tombstone is in the journal", r.texts(p, id), []string{"thread_deleted"})
				if i == 1 {
					ok(r, p.Flush(r.ctx))
				}
				s.Close()
				s, p = r.own(1)
				equal(r, "unfinished", p.Unfinished(), nil)
				r.until("no recoveryAction is left", func() bool {
					var ms markers
					ok(r, ms.read(r.ctx, s.shards[0].log, markerSubject(0)))
					return len(ms.recovery) == 0
				})
				r.checkDeleted(s, p, id)
			}
		},
	})
}

// holders returns the folders under dir that have a file with a thread's secret.
func holders(dir, id string) (folders []string) {
	// The server removes files meanwhile, so errors say nothing.
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		// Compression may split the secret at its ends, but has nothing to match its middle with.
		if data, _ := os.ReadFile(path); bytes.Contains(data, []byte(secret(id)[14:30])) {
			folders = append(folders, filepath.Base(filepath.Dir(filepath.Dir(path))))
		}
		return nil
	})
	return slices.Compact(folders)
}

func TestDeletedBytesLeaveTheDisk(t *testing.T) {
	t.Parallel()
	if !natsconf.CanScrub() {
		t.Fatal("nats-server has another version than natsconf/filestore.go was checked against")
	}
	for _, scrubs := range []bool{true, false} {
		dir := t.TempDir()
		r := newRigIn(t, dir, 1, nil)
		r.scrubs, r.indexFile = scrubs, filepath.Join(dir, "n0", "index.db")
		s, p := r.own(0)
		r.fill(p, "", "kept", "gone")
		must(s.Documents().Put(r.ctx, protocol.Document{ID: "d", Thread: "gone", Text: secret("gone")}))
		equal(t, "listed", len(r.ids(s, protocol.Filter{})), 2)
		equal(t, "before", holders(dir, "gone"), []string{filepath.Base(dir), "SKEIN_BLOBS", "SKEIN_INDEX", "SKEIN_JOURNAL_0", "SKEIN_LOG", "SKEIN_MEMORY", "SKEIN_RESULTS"})
		ok(t, p.Delete(r.ctx, "gone"))
		ok(t, s.Scrub(r.ctx))
		r.until("no file holds the secret", func() bool { return len(holders(dir, "gone")) == 0 })

		// The last result was the deleted thread's. Without the state that a clean stop saves, as after a crash, its sequence must not be used again.
		lastResult := must(s.results.end(r.ctx))
		ok(t, appendNow(p, notes("kept", 4, "")))
		ok(t, p.Close(r.ctx))
		s.Close()
		r.server(0).Close()
		for _, state := range must(filepath.Glob(dir + "/*/nats/jetstream/*/streams/*/msgs/index.db")) {
			ok(t, os.Remove(state))
		}
		r.start(0)
		s, p = r.own(0)
		equal(t, "the neighbour's events", len(r.texts(p, "kept")), 4)
		equal(t, "the last result's sequence", must(s.results.end(r.ctx)), lastResult)
		equal(t, "damage", must(s.Verify(r.ctx)).Damage, nil)
	}
}

func TestAnInterruptedDeletionOfADocumentIsFinished(t *testing.T) {
	t.Parallel()
	for _, removed := range []bool{false, true} {
		dir := t.TempDir()
		r := newRigIn(t, dir, 1, nil)
		r.scrubs = true
		s := r.open(0)
		must(s.Documents().Put(r.ctx, protocol.Document{ID: "kept", Text: secret("kept")}))
		must(s.Documents().Put(r.ctx, protocol.Document{ID: "gone", Text: secret("gone")}))
		subjects := []string{documentPrefix + Digest("") + ".gone"}
		must(s.updateUpkeep(r.ctx, func(u *upkeep) { u.Documents = subjects }))
		if removed {
			ok(t, s.Documents().remove(r.ctx, subjects))
		}
		s.Close()

		s = r.open(0)
		ok(t, s.Scrubbed(r.ctx))
		equal(t, "streams with the deleted text", len(holders(dir, "gone")), 0)
		equal(t, "streams with the other text", holders(dir, "kept"), []string{"SKEIN_MEMORY"})
		equal(t, "damage", must(s.Verify(r.ctx)).Damage, nil)
	}
}

func TestADocumentThatIsDeletedTwiceIsNotLost(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	s := r.open(0)
	documents := s.Documents()
	must(documents.Put(r.ctx, protocol.Document{ID: "lost"}))
	for range 2 {
		must(documents.Put(r.ctx, protocol.Document{ID: "again"}))
		ok(t, documents.Delete(r.ctx, []string{"again"}))
	}
	equal(t, "damage", must(s.Verify(r.ctx)).Damage, nil)

	// A deletion that is recorded again, as after a crash, hides no loss.
	ok(t, documents.remove(r.ctx, []string{documentPrefix + Digest("") + ".again"}))
	ok(t, s.documents.remove(r.ctx, 1))
	equal(t, "reports after a loss", len(must(s.Verify(r.ctx)).Damage), 1)
}

func TestDeletedBytesLeaveEveryReplica(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	r := newRigIn(t, dir, 3, nil)
	r.scrubs = true
	s, p := r.own(0)
	r.open(1)
	r.fill(p, "", "kept", "gone")
	ok(t, p.Flush(r.ctx))
	r.until("the third server has the secret in each stream and each Raft log", func() bool { return len(holders(dir+"/n2", "gone")) == 10 })
	r.server(2).Close()

	// The files are rewritten while other threads append.
	load, stop := context.WithCancel(r.ctx)
	defer stop()
	wait := busy(load, p, "busy", func() {})
	ok(t, p.Delete(r.ctx, "gone"))
	ok(t, s.Scrub(r.ctx))
	r.until("no server that is up has the secret", func() bool { return len(holders(dir+"/n0", "gone"))+len(holders(dir+"/n1", "gone")) == 0 })
	r.start(2)
	ok(t, r.open(2).Scrubbed(r.ctx))
	stop()
	acked, _ := wait()
	for id, count := range acked {
		equal(t, "the events of "+id, len(r.texts(p, id)), count)
	}
	r.until("no server has the secret", func() bool { return len(holders(dir, "gone")) == 0 })
	equal(t, "the neighbour's streams on the server that was down", len(slices.DeleteFunc(holders(dir+"/n2", "kept"), func(name string) bool { return !strings.HasPrefix(name, "SKEIN") })), 4)
	ok(t, p.Flush(r.ctx))
	equal(t, "damage", must(s.Verify(r.ctx)).Damage, nil)
}
