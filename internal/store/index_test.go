package store

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/store/index"
	"github.com/skein/skein/protocol"
)

// stillThere returns a function that reports whether a path still names the same file.
func stillThere(t *testing.T, path string) func() bool {
	file := must(os.Open(path)) // while it is open, no other file can get its number
	t.Cleanup(func() { _ = file.Close() })
	return func() bool { return os.SameFile(must(file.Stat()), must(os.Stat(path))) }
}

func TestASearchFindsTheWordsThatFormat1DidNotList(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	s, p := r.own(0)
	entry := with(notes("a", 1, ""), protocol.Thread{Status: host.StatusCompleted, Answer: strings.Repeat("A line. ", 100) + "Zebra"})
	whole := *entry.State
	entry.State = nil
	ok(t, appendNow(p, entry))
	ok(t, p.Close(r.ctx))
	var packs packWriter
	packs.add(appendLine(nil, index.Record{ID: "a", Thread: recordOf("a", whole).Thread}))
	must(s.shards[0].packs.put(r.ctx, packs.finish()...))
	must(s.updateUpkeep(r.ctx, func(u *upkeep) { u.Upgraded = true }))
	s.Close()

	s = must(Open(r.ctx, r.conn(0), Options{Replicas: 1, Partitions: 1, Fold: func([]events.Event) (protocol.Thread, error) { return whole, nil }}))
	defer s.Close()
	equal(t, "found at once", r.ids(s, protocol.Filter{Search: "zebra"}), []string{"a"})
	equal(t, "found by another node", r.ids(r.open(0), protocol.Filter{Search: "zebra"}), []string{"a"})
}

func TestTheIndexFileIsOnlyACopy(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	path := filepath.Join(t.TempDir(), "index.db")
	session := func(file string, work func(*Store, *Partition)) {
		r.indexFile = file
		s, p := r.own(0)
		work(s, p)
		ok(t, p.Close(r.ctx))
		must(s.Directory(r.ctx))
		s.Close()
	}
	lists := func(when string, s *Store, want ...string) {
		t.Helper()
		equal(t, "the threads "+when, r.ids(s, protocol.Filter{}), want)
	}
	hasText := func(id string) bool { return bytes.Contains(must(os.ReadFile(path)), []byte(secret(id))) }
	session(path, func(_ *Store, p *Partition) {
		r.fill(p, "", "a", "b")
		ok(t, p.Flush(r.ctx))
		r.fill(p, "", "c")
	})

	// Another node goes on while this one is down.
	session("", func(_ *Store, p *Partition) {
		r.fill(p, "", "d")
		ok(t, p.Delete(r.ctx, "a"))
	})
	kept := stillThere(t, path)
	stale := must(os.ReadFile(path))
	session(path, func(s *Store, _ *Partition) {
		lists("of a file that is behind", s, "d", "c", "b")
		equal(t, "the file is kept", kept() && hasText("b"), true)
		r.until("the deleted text has left the file", func() bool { return !hasText("a") })
	})

	session("", func(_ *Store, p *Partition) { ok(t, p.Delete(r.ctx, "c")) })
	ok(t, os.WriteFile(path, stale, 0o600))
	session(path, func(s *Store, p *Partition) {
		lists("of a file whose last pack is gone", s, "d", "b")
		equal(t, "deleted text", hasText("a") || hasText("c"), false)

		// Damage while the node runs.
		r.until("the file is checked", func() bool { return s.index.state().checked })
		file := must(os.OpenFile(path, os.O_WRONLY, 0))
		meta := int64(2 * os.Getpagesize())
		must(file.WriteAt(bytes.Repeat([]byte("x"), int(must(file.Stat()).Size()-meta)), meta))
		ok(t, file.Close())
		equal(t, "the events of b", len(r.texts(p, "b")), 3)
		ok(t, appendNow(p, with(notes("e", 1, ""), completed)))
		lists("after damage", s, "e", "d", "b")
	})

	// A pack is lost that the file has applied, so that only a backup would lack its records.
	losePacks := func(s *Store) {
		packs := must(withIndex(r.ctx, s, func(file *index.Index) (location, error) { return locate(file, []string{"b"}) })).packs
		for _, seq := range packs {
			ok(t, s.shards[0].packs.remove(r.ctx, seq))
		}
	}
	session(path, func(s *Store, _ *Partition) {
		losePacks(s)
		equal(t, "damage", must(s.KnownDamage(r.ctx)), nil)
	})
	session("", func(s *Store, _ *Partition) { lists("in the packs before a backup", s, "e", "d", "b") })
	session(path, func(s *Store, p *Partition) {
		ok(t, appendNow(p, with(notes("f", 1, ""), completed)))
		ok(t, p.Flush(r.ctx))
		losePacks(s)
		ok(t, p.Delete(r.ctx, "e"))
	})
	session("", func(s *Store, _ *Partition) { lists("in the packs after a deletion", s, "f", "d", "b") })

	other := newRig(t, 1)
	other.indexFile = path
	lists("of other data", other.open(0))
}
