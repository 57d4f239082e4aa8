package memory

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/actions"
	"github.com/skein/skein/internal/store"
	"github.com/skein/skein/internal/testsupport/testport"
	"github.com/skein/skein/natsconf"
	"github.com/skein/skein/protocol"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// serve starts a server. Calling stop early is allowed.
func serve(t testing.TB, config natsconf.Config) (nc *nats.Conn, stop func()) {
	if config.Dir == "" {
		config.Dir = t.TempDir()
	}
	config.Listen = "127.0.0.1:0"
	server := must(natsconf.Start(t.Context(), config))
	nc = must(server.NodeConn())
	stop = sync.OnceFunc(func() { nc.Close(); server.Close() })
	t.Cleanup(stop)
	return nc, stop
}

func open(t testing.TB, nc *nats.Conn, options Options) *Memory {
	s := must(store.Open(t.Context(), nc, store.Options{}))
	t.Cleanup(s.Close)
	return openOn(t, s, options)
}

func openOn(t testing.TB, s *store.Store, options Options) *Memory {
	if options.Dir == "" {
		options.Dir = filepath.Join(t.TempDir(), "l'index été")
	}
	m := must(Open(t.Context(), s.Documents(), options))
	t.Cleanup(m.Close)
	return m
}

func fresh(t testing.TB) *Memory {
	nc, _ := serve(t, natsconf.Config{})
	return open(t, nc, Options{})
}

func note(title, text string) protocol.Document {
	return protocol.Document{Type: "note", Title: title, Text: text}
}

func by(thread string, d protocol.Document) protocol.Document {
	d.Thread = thread
	return d
}

func add(t testing.TB, m *Memory, documents ...protocol.Document) (ids []string) {
	for _, d := range documents {
		ids = append(ids, must(m.Add(t.Context(), d, "")).ID)
	}
	return ids
}

func titles(t testing.TB, m *Memory, q protocol.MemoryQuery) string {
	var found []string
	for _, d := range must(m.Search(t.Context(), q)) {
		found = append(found, d.Title)
	}
	return strings.Join(found, "|")
}

func want(t *testing.T, m *Memory, query, found string) {
	t.Helper()
	if got := titles(t, m, protocol.MemoryQuery{Query: query}); got != found {
		t.Errorf("%.60q found %q, want %q", query, got, found)
	}
}

// follows waits until m has indexed all that writer has stored.
func follows(t *testing.T, m, writer *Memory) {
	seq := writer.documents.Committed()
	check(m.wait(t.Context(), func() bool { return m.indexed >= seq }))
}

func TestOnlyRelevantDocumentsMatch(t *testing.T) {
	m := fresh(t)
	add(t, m,
		note("Refund policy", "Anything over 100 euros needs a manager's approval."),
		note("Deploying", "\ufeffAlways run the migrations first.\r\nThe staging database is shared."),
		note("Café Zoë", "It doesn’t deliver on Mondays. They gave one refund, once, in the spring."),
		note("东京办公室", "报销需要经理批准"),
		note("Write tests", "Use the helper."),
	)
	for query, found := range map[string]string{
		"refunds":                           "Refund policy|Café Zoë",
		"Refund order 17 for customer Anna": "Refund policy",
		"MIGRATION":                         "Deploying",
		"always":                            "Deploying",
		"Is the staging database safe to wipe before lunch?": "Deploying",
		"cafe zoe":                             "Café Zoë",
		"Cafe\u0301":                           "Café Zoë",
		"managers":                             "Refund policy",
		"谁批准报销":                                "东京办公室",
		"What is the first planet?":            "",
		"Write a poem":                         "",
		"Plan a spring holiday in Norway":      "",
		"the is a it doesn’t doesn't":          "",
		"":                                     "",
		"*":                                    "",
		"title:* OR /.*/ ref* refun~2":         "",
		`-migrations "staging`:                 "Deploying",
		strings.Repeat("migrations ", 200_000): "Deploying",
		strings.Repeat("x", 2<<20):             "",
	} {
		want(t, m, query, found)
	}
}

func TestAWordInMostDocumentsIsWeak(t *testing.T) {
	m := fresh(t)
	for i := range commonFrom {
		add(t, m, note(fmt.Sprint("Acme ", 100+i), "An entry."))
	}
	want(t, m, "Acme holiday", "")
	want(t, m, "Acme 107", "Acme 107")
	want(t, m, "acme", "Acme 119|Acme 118|Acme 117|Acme 116|Acme 115")
	if got := titles(t, m, protocol.MemoryQuery{Query: "acme", Limit: 1}); got != "Acme 119" {
		t.Errorf("a limit of 1 gave %q", got)
	}
}

func TestScopesAreKeptApart(t *testing.T) {
	m := fresh(t)
	scopes := []string{"c42", "C42", "c4", "c42 ", "*", "c.42"}
	add(t, m, note("shared", "invoice"))
	for _, scope := range scopes {
		add(t, m, protocol.Document{Type: "note", Title: "of <" + scope + ">", Text: "invoice invoice", Scope: scope})
	}
	for _, scope := range scopes {
		if got := titles(t, m, protocol.MemoryQuery{Query: "invoice", Scope: scope}); got != "of <"+scope+">|shared" {
			t.Errorf("scope %q found %q", scope, got)
		}
	}
	want(t, m, "invoice", "shared")
}

func TestEachDocumentHasOneAudience(t *testing.T) {
	m := fresh(t)
	add(t, m,
		note("admin", "zebra"),
		by("t1", note("unscoped", "zebra")),
		protocol.Document{Type: "note", Title: "scoped", Text: "zebra", Scope: "a", Thread: "t2"},
		protocol.Document{Type: "lesson", Title: LessonTitle + "2", Text: "zebra", Thread: "mission"},
	)
	for _, c := range []struct {
		search      func(context.Context, protocol.MemoryQuery) ([]protocol.Document, error)
		scope, want string
	}{
		{m.Search, "", "admin t1"}, {m.Search, "a", "admin t2"}, {m.Search, "b", "admin"}, {m.Search, "missions", "admin"},
		{m.SearchForMission, "", "admin mission"},
		{m.SearchForPerson, "", "admin mission t1"}, {m.SearchForPerson, "a", "admin t2"},
	} {
		var writers []string
		for _, d := range must(c.search(t.Context(), protocol.MemoryQuery{Query: "zebra", Scope: c.scope})) {
			writers = append(writers, cmp.Or(d.Thread, "admin"))
		}
		if slices.Sort(writers); strings.Join(writers, " ") != c.want {
			t.Errorf("scope %q found the documents of %v, want %s", c.scope, writers, c.want)
		}
	}
	if _, err := documentIn(actions.Invocation{Arguments: `{"title": "` + LessonTitle + `3", "content": "x", "type": "lesson"}`}); err == nil {
		t.Error("a model can write a lesson for missions")
	}
}

func TestBadDocumentsAreRefused(t *testing.T) {
	m := fresh(t)
	for _, c := range []struct {
		protocol.Document
		code protocol.Code
	}{
		{protocol.Document{Type: "memo", Title: "a", Text: "b"}, protocol.ErrInvalid},
		{note(" ", "b"), protocol.ErrInvalid},
		{note("a", ""), protocol.ErrInvalid},
		{note("a", "\xff"), protocol.ErrInvalid},
		{note(strings.Repeat("a", MaxTitleBytes+1), "b"), protocol.ErrTooLarge},
		{note("a", strings.Repeat("b", MaxTextBytes+1)), protocol.ErrTooLarge},
	} {
		if _, err := m.Add(t.Context(), c.Document, ""); !errors.Is(err, c.code) {
			t.Errorf("%.40v: got %v, want %s", c.Title, err, c.code)
		}
	}
	if want(t, m, "b", ""); !m.Empty() {
		t.Error("something was stored")
	}
	add(t, m, note("the", strings.Repeat("\x01", MaxTextBytes)))
	if m.Empty() {
		t.Error("empty straight after a write")
	}
}

func TestAKeyWritesOnce(t *testing.T) {
	nc, _ := serve(t, natsconf.Config{})
	nodes := []*Memory{open(t, nc, Options{}), open(t, nc, Options{})}
	got := make([]protocol.Document, 8)
	var wg sync.WaitGroup
	for i := range got {
		wg.Go(func() { got[i] = must(nodes[i%2].Add(t.Context(), note("Once", fmt.Sprint("zebra ", i)), "key *.>")) })
	}
	wg.Wait()
	if len(slices.Compact(got)) != 1 || got[0].ID == "" || got[0].CreatedAt.IsZero() {
		t.Errorf("got %v", got)
	}
	for _, m := range nodes {
		if found := must(m.Search(t.Context(), protocol.MemoryQuery{Query: "zebra"})); !slices.Equal(found, got[:1]) {
			t.Errorf("found %v, want %v", found, got[0])
		}
	}
}

// filesHolding lists the files under dirs in which text can be read.
func filesHolding(text string, dirs ...string) (paths []string) {
	for _, dir := range dirs {
		check(filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
			if data, _ := os.ReadFile(path); bytes.Contains(data, []byte(text)) {
				paths = append(paths, path)
			}
			return nil
		}))
	}
	return paths
}

func TestDeletionErasesEveryCopy(t *testing.T) {
	const secret = "qzx7wv9kj"
	dirs := []string{t.TempDir(), t.TempDir(), t.TempDir(), t.TempDir()}
	nc, _ := serve(t, natsconf.Config{Dir: dirs[0]})
	m, other, away := open(t, nc, Options{Dir: dirs[1]}), open(t, nc, Options{Dir: dirs[2]}), open(t, nc, Options{Dir: dirs[3]})
	gone := add(t, m, by("t1", note("Gone", "zebra "+secret)), note("Gone too", "zebra "+secret))
	add(t, m, by("t10", note("Kept", "zebra")), note("Added", "zebra"))
	for _, node := range []*Memory{m, other, away} {
		follows(t, node, m)
	}
	away.Close()
	for _, dir := range dirs {
		if len(filesHolding(secret, dir)) == 0 {
			t.Fatalf("the text cannot be seen in %s even before", dir)
		}
	}

	if err := m.Delete(t.Context(), []string{gone[0], "unknown"}); !errors.Is(err, protocol.ErrNotFound) {
		t.Errorf("deleting an unknown document: %v", err)
	}
	if err := m.Delete(t.Context(), []string{"*"}); !errors.Is(err, protocol.ErrInvalid) {
		t.Errorf("deleting a wildcard: %v", err)
	}
	check(m.Delete(t.Context(), gone))
	follows(t, other, m)
	for _, node := range []*Memory{m, other, open(t, nc, Options{Dir: dirs[3]}), open(t, nc, Options{})} {
		want(t, node, "zebra", "Added|Kept")
		want(t, node, secret, "")
	}
	if paths := filesHolding(secret, dirs...); len(paths) > 0 {
		t.Errorf("the text is still in %v", paths)
	}
}

func TestTheIndexIsRebuilt(t *testing.T) {
	eachFile := func(pattern string, change func([]byte) []byte) func(*testing.T, string) {
		return func(_ *testing.T, dir string) {
			for _, path := range must(filepath.Glob(filepath.Join(dir, pattern))) {
				check(os.WriteFile(path, change(must(os.ReadFile(path))), 0o600))
			}
		}
	}
	elsewhere := func(documents int) func(*testing.T, string) {
		return func(t *testing.T, dir string) {
			check(os.RemoveAll(dir))
			nc, _ := serve(t, natsconf.Config{})
			m := open(t, nc, Options{Dir: dir})
			add(t, m, slices.Repeat([]protocol.Document{note("Foreign", "zebra")}, documents)...)
			follows(t, m, m)
			m.Close()
		}
	}
	for name, c := range map[string]struct {
		harm   func(t *testing.T, dir string)
		logged string
	}{
		"sound":                {func(*testing.T, string) {}, ""},
		"missing":              {func(_ *testing.T, dir string) { check(os.RemoveAll(dir)) }, ""},
		"one bit":              {eachFile("*.zap", func(b []byte) []byte { b[len(b)/2] ^= 1; return b }), "damaged"},
		"cut short":            {eachFile("*.zap", func(b []byte) []byte { return b[:10] }), "damaged"},
		"no list":              {eachFile(stateFile, func([]byte) []byte { return nil }), "rebuilding"},
		"another format":       {eachFile(stateFile, func([]byte) []byte { return []byte(`{"format":-1}`) }), "format"},
		"of a shorter stream":  {elsewhere(1), "not in the stream"},
		"of a longer stream":   {elsewhere(3), "not in the stream"},
		"a segment is missing": {func(_ *testing.T, dir string) { check(os.Remove(must(filepath.Glob(dir + "/*.zap"))[0])) }, "no such file"},
	} {
		t.Run(name, func(t *testing.T) {
			data, dir := t.TempDir(), t.TempDir()
			nc, stop := serve(t, natsconf.Config{Dir: data})
			m := open(t, nc, Options{Dir: dir})
			add(t, m, note("Elder", "zebra"), note("Younger", "zebra"))
			follows(t, m, m)
			m.Close()
			stop()
			c.harm(t, dir)

			var log bytes.Buffer
			nc, _ = serve(t, natsconf.Config{Dir: data})
			m = open(t, nc, Options{Dir: dir, Logger: slog.New(slog.NewTextHandler(&log, nil))})
			if m.Empty() {
				t.Error("empty before the index is loaded")
			}
			want(t, m, "zebra", "Younger|Elder")
			m.Close()
			if !strings.Contains(log.String(), c.logged) || c.logged == "" && log.Len() > 0 {
				t.Errorf("logged %q, want %q", &log, c.logged)
			}
		})
	}
}

func TestAnIndexThatCannotBeWrittenSaysSoAndRecovers(t *testing.T) {
	nc, _ := serve(t, natsconf.Config{})
	dir := filepath.Join(t.TempDir(), "index")
	check(os.WriteFile(dir, nil, 0o600))
	m := open(t, nc, Options{Dir: dir})
	add(t, m, note("Kept", "zebra"))
	check(m.wait(t.Context(), func() bool { return m.followErr != nil }))
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := m.Search(ended, protocol.MemoryQuery{Query: "zebra"}); !errors.Is(err, protocol.ErrUnavailable) || !strings.Contains(err.Error(), dir) {
		t.Errorf("got %v", err)
	}
	check(os.Remove(dir))
	want(t, m, "zebra", "Kept")
	m.Close()
	if _, err := m.Search(t.Context(), protocol.MemoryQuery{Query: "zebra"}); !errors.Is(err, errClosed) {
		t.Errorf("after Close: %v", err)
	}
}

func TestSearchAgreesWithWhatWasWrittenAndErased(t *testing.T) {
	m := fresh(t)
	random := rand.New(rand.NewPCG(1, 2))
	live := map[string]protocol.Document{}
	for i := range 150 {
		thread, scope, word := fmt.Sprint("t", random.IntN(12)), []string{"", "a", "b"}[random.IntN(3)], fmt.Sprint("word", random.IntN(5))
		if random.IntN(8) == 0 {
			for id, d := range live {
				if d.Thread == thread {
					check(m.Delete(t.Context(), []string{id}))
					delete(live, id)
				}
			}
		} else {
			d := must(m.Add(t.Context(), protocol.Document{Type: "note", Title: fmt.Sprint(i), Text: word, Scope: scope, Thread: thread}, ""))
			live[d.ID] = d
		}
		if random.IntN(3) == 0 {
			continue
		}
		found := must(m.Search(t.Context(), protocol.MemoryQuery{Query: word, Scope: scope, Limit: mostResults}))
		expected := 0
		for _, d := range live {
			if d.Text == word && d.Scope == scope {
				if expected++; !slices.Contains(found, d) {
					t.Fatalf("step %d: %v was not found", i, d)
				}
			}
		}
		if len(found) != expected {
			t.Fatalf("step %d: found %d, want %d", i, len(found), expected)
		}
	}
	check(m.Delete(t.Context(), slices.Collect(maps.Keys(live))))
	if files := must(os.ReadDir(m.options.Dir)); !m.Empty() || len(files) != 1 {
		t.Errorf("empty: %v, with files %v", m.Empty(), files)
	}
}

func TestNodesFollowEachOtherThroughTheLossOfOne(t *testing.T) {
	peers := testport.Addresses(3)
	nodes, conns, stops := map[string]*Memory{}, map[string]*nats.Conn{}, map[string]func(){}
	for i, peer := range peers {
		name := fmt.Sprint("n", i)
		nc, stop := serve(t, natsconf.Config{Cluster: &natsconf.Cluster{Name: name, Listen: peer, Peers: peers, Secret: strings.Repeat("s", 32)}})
		conns[name], stops[name] = nc, stop
	}
	for name, nc := range conns {
		s := must(store.Open(t.Context(), nc, store.Options{Replicas: 3}))
		t.Cleanup(s.Close)
		nodes[name] = openOn(t, s, Options{})
	}
	before := add(t, nodes["n0"], by("t", note("Before", "zebra")))
	for _, m := range nodes {
		follows(t, m, nodes["n0"])
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	leader := must(must(jetstream.New(conns["n0"])).Stream(ctx, "SKEIN_MEMORY")).CachedInfo().Cluster.Leader
	nodes[leader].Close()
	stops[leader]()
	delete(nodes, leader)

	var writer *Memory
	for _, writer = range nodes {
		break
	}
	add(t, writer, note("After", "zebra"))
	check(writer.Delete(ctx, before))
	for _, m := range nodes {
		follows(t, m, writer)
		want(t, m, "zebra", "After")
	}
}

func TestActions(t *testing.T) {
	m := fresh(t)
	catalog := must(actions.New(actions.Config{Dir: t.TempDir()}))
	defer catalog.Close()
	for _, definition := range m.Actions() {
		check(catalog.Add(definition))
	}
	run := func(action, scope, arguments string) actions.Result {
		return catalog.Run(t.Context(), actions.Invocation{Thread: "t", Action: action, Arguments: arguments, Key: arguments, MemoryScope: scope})
	}
	for range 2 {
		if got := run("memory_write", "c42", `{"title":"Zebra","content":"stripes","scope":""}`); got.Error != "" {
			t.Fatal(got)
		}
	}
	if got := run("memory_write", "", `{"title":" Orchestrator:main","content":"zebra"}`); got.Error != host.ActionDenied {
		t.Errorf("a reserved title: %v", got)
	}
	if got := run("memory_write", "", `{"title":"Zebra","content":""}`); got.Error != host.ActionInvalid {
		t.Errorf("no content: %v", got)
	}
	if got := run("memory_search", "c42", `{"query":"zebra"}`); strings.Count(got.Output, `"type":"note","title":"Zebra","text":"stripes"}`) != 1 {
		t.Errorf("in its scope: %v", got)
	}
	if got := run("memory_search", "", `{"query":"zebra"}`); got.Output != "No document is relevant." {
		t.Errorf("outside its scope: %v", got)
	}
}

func FuzzWords(f *testing.F) {
	for _, text := range []string{"Zoë’s café", "''s", "eeg", "東京\xff都 ｶﾞ", "\u0301"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		// An empty word would be the term that counts a scope's documents.
		if found := words(text); slices.ContainsFunc(found, func(word string) bool { return word == "" || len(word) > wordBytes }) {
			t.Errorf("%q gave %q", text, found)
		}
	})
}
