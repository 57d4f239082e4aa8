package index

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

var day = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func secret(id string) string { return "secret-of-" + id + "-ends" }

func randomThread(random *rand.Rand, id string, seq int, created time.Time) protocol.Thread {
	t := protocol.Thread{
		ID: id, Seq: seq, CreatedAt: created, UpdatedAt: created, Goal: secret(id), Agent: fmt.Sprint("a", random.IntN(3)),
		Status: []host.Status{host.StatusRunning, host.StatusCompleted, host.StatusFailed}[random.IntN(3)],
		Labels: map[string]string{"k": fmt.Sprint(random.IntN(200))}, Owner: fmt.Sprint("o", random.IntN(500)),
		Usage: protocol.Usage{InputTokens: random.IntN(100)},
	}
	if t.Status.Final() {
		t.EndedAt = created.Add(time.Duration(random.IntN(100)) * time.Minute)
	}
	if random.IntN(50) == 0 {
		t.Score, t.Scored = new(float64(random.IntN(5))/4), &protocol.Scored{}
	}
	return t
}

// add gives the records of even seqs some words.
func add(x *Index, t protocol.Thread) {
	record := Record{ID: t.ID, Thread: &t}
	if t.Seq%2 == 0 {
		record.Words = "Later later " + secret(t.ID) + " Über-" + string(t.Status)
	}
	x.Add(protocol.Marshal(record), 0)
}

func list(x *Index, f protocol.Filter) (threads []protocol.Thread, err error) {
	for q := must(NewQuery(f, nil)); !q.Done(); {
		found, err := x.Matches(q, 77)
		if err != nil {
			return nil, err
		}
		for _, m := range found {
			threads = append(threads, *must(m.Thread()))
		}
	}
	return threads, nil
}

// Threads are added out of order, changed, moved in time and deleted, singly and in whole periods.
func TestQueriesAgreeWithAPlainScan(t *testing.T) {
	t.Parallel()
	random, path := rand.New(rand.NewPCG(1, 2)), filepath.Join(t.TempDir(), "index")
	x := must(Open(path, "data"))
	defer func() { ok(t, x.Close()) }()
	live, deleted := map[string]protocol.Thread{}, map[string]bool{}
	remove := func(id string) {
		x.Add(protocol.Marshal(Record{ID: id, Deleted: true}), 0)
		deleted[id] = true
		delete(live, id)
	}
	minute := func() time.Time { return day.Add(time.Duration(random.IntN(3000)) * time.Minute) }
	for round := range 12 {
		for range 500 {
			id := fmt.Sprint("t", random.IntN(4000))
			old, known := live[id]
			created := old.CreatedAt
			if !known || random.IntN(20) == 0 {
				created = minute()
			}
			switch thread := randomThread(random, id, 1+random.IntN(6), created); {
			case random.IntN(15) == 0:
				remove(id)
			case thread.Seq > old.Seq && !deleted[id]:
				live[id] = thread
				fallthrough
			default:
				add(x, thread)
			}
		}
		if from := []time.Time{day, minute()}[round%2]; round > 6 {
			for id, thread := range live {
				if age := thread.CreatedAt.Sub(from); 0 <= age && age < 10*time.Hour {
					remove(id)
				}
			}
		}
		for id := range 40 {
			id := fmt.Sprint("t", 100*id)
			if e := must(x.Get(id)); e.Seq != live[id].Seq || e.Deleted != deleted[id] || e.Taken != (e.Seq > 0 || e.Deleted) {
				t.Fatalf("round %d: %s is %+v before the commit", round, id, e)
			}
		}
		ok(t, x.Commit())
		ok(t, x.CheckRows())
		if round%4 == 3 {
			ok(t, x.Close())
			x = must(Open(path, "data"))
			checkQueries(t, x, live, minute())
		}
	}

	holds := func(id string) bool { return bytes.Contains(must(os.ReadFile(path)), []byte(secret(id))) }
	last := slices.Min(slices.Collect(maps.Keys(live)))
	remove(last)
	ok(t, x.Commit())
	if !holds(last) {
		t.Fatal("the free pages have no text to wipe")
	}
	ok(t, x.Wipe(t.Context()))
	for _, rest := range bytes.Split(must(os.ReadFile(path)), []byte("secret-of-"))[1:] {
		if id, _, _ := bytes.Cut(rest, []byte("-ends")); deleted[string(id)] {
			t.Fatalf("the file has the text of %s", id)
		}
	}
	checkQueries(t, x, live, minute())
}

func checkQueries(t *testing.T, x *Index, live map[string]protocol.Thread, at time.Time) {
	t.Helper()
	all := slices.SortedFunc(maps.Values(live), func(a, b protocol.Thread) int {
		return cmp.Or(b.CreatedAt.Compare(a.CreatedAt), cmp.Compare(b.ID, a.ID))
	})
	when := at.Format(time.RFC3339)
	for _, c := range []struct {
		filter protocol.Filter
		wants  func(protocol.Thread) bool
	}{
		{protocol.Filter{}, func(protocol.Thread) bool { return true }},
		{protocol.Filter{Status: host.StatusFailed, Since: when}, func(t protocol.Thread) bool { return t.Status == host.StatusFailed && !t.CreatedAt.Before(at) }},
		{protocol.Filter{Agents: []string{"a1", "b"}, Until: when}, func(t protocol.Thread) bool { return t.Agent == "a1" && t.CreatedAt.Before(at) }},
		{protocol.Filter{Labels: map[string]string{"k": "1"}}, func(t protocol.Thread) bool { return t.Labels["k"] == "1" }},
		{protocol.Filter{Owner: "o1"}, func(t protocol.Thread) bool { return t.Owner == "o1" }},
		{protocol.Filter{ScoreBelow: new(0.25)}, func(t protocol.Thread) bool { return t.Score != nil && *t.Score < 0.25 }},
		{protocol.Filter{EndedSince: when}, func(t protocol.Thread) bool { return !t.EndedAt.Before(at) }},
		{protocol.Filter{EndedUntil: when}, func(t protocol.Thread) bool { return t.Status.Final() && t.EndedAt.Before(at) }},
		{protocol.Filter{Search: "über-FAIL secret te"}, func(t protocol.Thread) bool { return t.Seq%2 == 0 && t.Status == host.StatusFailed }},
		{protocol.Filter{Search: "OF-t1 7-ends"}, func(t protocol.Thread) bool { return strings.HasPrefix(t.ID, "t1") && strings.HasSuffix(t.ID, "7") }},
	} {
		var want []protocol.Thread
		wantHours, gotHours := map[string][3]int{}, map[string][3]int{}
		for _, thread := range all {
			if !c.wants(thread) {
				continue
			}
			hour := thread.CreatedAt.Truncate(time.Hour).Format(time.RFC3339)
			sums := wantHours[hour]
			if thread.Score != nil {
				sums[2]++
			}
			want, wantHours[hour] = append(want, thread), [3]int{sums[0] + 1, sums[1] + thread.Usage.InputTokens, sums[2]}
		}
		if got := must(list(x, c.filter)); !reflect.DeepEqual(got, want) {
			t.Fatalf("%+v: got %d threads, want %d", c.filter, len(got), len(want))
		}
		for _, g := range must(x.Stats(t.Context(), protocol.StatsRequest{By: "hour", Filter: c.filter})).Groups {
			gotHours[g.Key] = [3]int{g.Threads, g.Usage.InputTokens, g.Scored}
		}
		if !maps.Equal(gotHours, wantHours) {
			t.Fatalf("%+v: got %v, want %v", c.filter, gotHours, wantHours)
		}
	}
}

func filled(t *testing.T, path string, threads int) *Index {
	x, random := must(Open(path, "data")), rand.New(rand.NewPCG(3, 4))
	for n := range threads {
		add(x, randomThread(random, fmt.Sprint("t", n), 1, day.Add(time.Duration(n)*time.Second)))
	}
	x.Advance(0, Position{Read: 7})
	ok(t, x.Commit())
	return x
}

func TestOnlyAFileThatCanBeTrustedIsKept(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	path := filepath.Join(dir, "index")
	kept := func(path, identity string) bool {
		x := must(Open(path, identity))
		defer func() { ok(t, x.Close()) }()
		return x.Position(0).Read == 7 && must(x.Get("t1")).Taken
	}
	copyOf := func(edit func([]byte) []byte) string {
		ok(t, os.WriteFile(path+".copy", edit(must(os.ReadFile(path))), 0o600))
		return path + ".copy"
	}
	empty := must(Open("", "data"))
	x := filled(t, path, 100)
	for _, id := range []string{"", "a", "t1x", "z"} {
		if must(empty.Get(id)).Taken || must(x.Get(id)).Taken {
			t.Errorf("%q is taken", id)
		}
	}
	ok(t, empty.Close())
	if _, err := Open(path, "data"); err == nil {
		t.Error("a file that is in use was opened")
	}
	if kept(copyOf(bytes.Clone), "data") {
		t.Error("a copy of an open file, which may lack some of its writes, was kept")
	}
	ok(t, x.Close())
	if !kept(path, "data") || !kept(copyOf(bytes.Clone), "data") {
		t.Error("a closed file was not kept")
	}
	for name, edit := range map[string]func([]byte) []byte{
		"cut short": func(b []byte) []byte { return b[:len(b)/2] },
		"a stub":    func(b []byte) []byte { return b[:100] },
		"zeros":     func(b []byte) []byte { return make([]byte, len(b)) },
		"text":      func([]byte) []byte { return bytes.Repeat([]byte("text\n"), 10_000) },
	} {
		if kept(copyOf(edit), "data") {
			t.Errorf("a file that is %s was kept", name)
		}
	}
	if kept(path, "other data") {
		t.Error("the file of other data was kept")
	}
}

// Whichever byte changes, an answer is right or says that the file is damaged.
func TestDamageGivesNoWrongAnswer(t *testing.T) {
	t.Parallel()
	const threads = 120
	path := filepath.Join(t.TempDir(), "index")
	x := filled(t, path, threads)
	want := must(list(x, protocol.Filter{}))
	ok(t, x.Close())
	sound, random, noticed := must(os.ReadFile(path)), rand.New(rand.NewPCG(5, 6)), 0
	for range 200 {
		data, pageSize := bytes.Clone(sound), os.Getpagesize()
		// A page's header and its table of contents come first.
		at := random.IntN(len(data)/pageSize)*pageSize + random.IntN([]int{16, 200, pageSize}[random.IntN(3)])
		data[at] ^= 1 << random.IntN(8)
		ok(t, Remove(path))
		ok(t, os.WriteFile(path, data, 0o600))
		x := must(Open(path, "data"))
		err := x.Check()
		for n := 0; n < threads && err == nil && x.Position(0).Read == 7; n++ {
			var e Entry
			if e, err = x.Get(fmt.Sprint("t", n)); err == nil && e.Seq != 1 {
				t.Fatalf("byte %d: thread %d is %+v", at, n, e)
			}
		}
		if err == nil && x.Position(0).Read == 7 {
			var got []protocol.Thread
			if got, err = list(x, protocol.Filter{}); err == nil && !reflect.DeepEqual(got, want) {
				t.Fatalf("byte %d: the list is wrong", at)
			}
		}
		if errors.Is(err, ErrDamaged) {
			noticed++
		} else {
			ok(t, err)
		}
		ok(t, x.Discard())
	}
	if noticed < 50 {
		t.Fatalf("only %d changes were noticed, so the test misses the data", noticed)
	}
}
