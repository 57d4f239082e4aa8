package operate

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/skein/skein/client"
	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/events"
	"github.com/skein/skein/protocol"
)

// secret is a word in whose middle compression finds nothing to shorten.
const secret = "q7zk3wv9xj5hb2mf8ydp4gtn6lrc"

// holders returns the files under a folder that have some text.
func holders(dir, text string) (paths []string) {
	// The server removes files meanwhile, so errors say nothing.
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		if data, _ := os.ReadFile(path); bytes.Contains(data, []byte(text)) {
			paths = append(paths, strings.TrimPrefix(path, dir))
		}
		return nil
	})
	return paths
}

// wholeOutput returns the hash of a thread's long output.
func wholeOutput(node *rig.Node, id string) string {
	var finished events.ActionFinished
	rig.Check(node.TB, protocol.Unmarshal([]byte(node.Skein("events", id, "--json", "--type", "action_finished")), &finished))
	return finished.Whole
}

func TestDeleteLeavesNothingOfACustomer(t *testing.T) {
	s := start(t, newWorld(t).node(t, ""))
	const label = "customer=c1"
	s.run("long", "long "+secret, client.StatusCompleted, label)
	s.run("kept", "remember the neighbour", client.StatusCompleted, "customer=c2")
	s.run("failed", "fail "+secret, client.StatusFailed, label)
	s.run("parent", "spawn spawn remember "+secret, client.StatusCompleted, label)
	s.Skein("fork", "long", "--id", "fork", "--at", strconv.Itoa(rig.Must(s.c.Thread(s.ctx, "long")).Seq))
	s.Skein("improve", "failed")
	queued := `{"id": "queued", "goal": "say ` + secret + `", "labels": {"customer": "c1"}}`
	s.queue(queued)
	rig.Must(s.c.Wait(s.ctx, "queued"))
	hash, all := wholeOutput(s.Node, "long"), ids(s.Node)
	equal(t, "threads, with two descendants and a mission", len(all), 9)
	equal(t, "memory", s.remembered(), []string{secret, "the neighbour"})

	// A fork has its own copy of an output.
	exits(s.Node, 0, "skein delete fork", "delete", "long", "--dry-run")
	equal(t, "deleted by id", words(s.Skein("delete", "long")), words("long"))
	if _, err := s.c.Blob(s.ctx, "long", hash); !errors.Is(err, client.ErrNotFound) {
		t.Errorf("the deleted thread's output: %v", err)
	}
	equal(t, "the fork's output is whole", bytes.HasSuffix(rig.Must(s.c.Blob(s.ctx, "fork", hash)).Data, []byte(secret+"\n")), true)

	labelled := slices.DeleteFunc(all, func(id string) bool { return id == "kept" || id == "long" })
	equal(t, "the dry run", words(s.Skein("delete", "--label", label, "--dry-run")), labelled)
	equal(t, "threads after it", len(ids(s.Node)), 8)
	if len(holders(s.Path("data"), secret[6:22])) == 0 {
		t.Fatal("the search does not find the secret even before it is deleted")
	}
	equal(t, "deleted by label", words(s.Skein("delete", "--label", label)), labelled)
	equal(t, "results", s.results(), words("kept:completed"))
	equal(t, "memory", s.remembered(), []string{"the neighbour"})
	// The server unlinks an emptied stream's files just after it has answered.
	rig.Eventually(t, func() error {
		files := holders(s.Path("data"), secret[6:22])
		return rig.Unless(len(files) == 0, "%v have the secret", files)
	})

	s.Kill()
	s.Start()
	s.Skein("delete", "parent")
	exits(s.Node, 1, "stays taken", "run", "--id", "parent", "say it")
	s.queue(queued, `{"id": "later", "goal": "say it"}`)
	rig.Must(s.c.Wait(s.ctx, "later"))
	equal(t, "threads", ids(s.Node), words("kept later"))
}

// The node that was down catches up from a snapshot, so it never sees the removals themselves.
func TestDeleteReachesANodeThatWasDown(t *testing.T) {
	members := newWorld(t).cluster(t)
	s, restarted, down := members[0], members[1], members[2]
	s.run("kept", "remember the neighbour", client.StatusCompleted)
	s.run("long", "long "+secret, client.StatusCompleted, "customer=c1")
	s.queue(`{"id": "queued", "goal": "remember ` + secret + `", "labels": {"customer": "c1"}}`)
	rig.Must(s.c.Wait(s.ctx, "queued"))
	rig.Eventually(t, func() error {
		files := strings.Join(holders(down.Path("data"), secret[6:22]), " ")
		return rig.Unless(strings.Contains(files, "SKEIN_RESULTS") && strings.Contains(files, "memory-index"), "only %s have the secret", files)
	})
	down.Kill()
	clean := func(members ...*site) {
		rig.Eventually(t, func() error {
			var files []string
			for _, member := range members {
				files = append(files, holders(member.Path("data"), secret[6:22])...)
			}
			return rig.Unless(len(files) == 0, "%v have the secret", files)
		})
	}

	rig.Eventually(t, func() error { // its partitions move first
		_, err := s.c.Delete(s.ctx, client.Delete{Labels: map[string]string{"customer": "c1"}})
		return err
	})
	clean(s, restarted)
	restarted.Stop()
	restarted.Start()
	down.Start()
	clean(members...)
	equal(t, "memory", down.remembered(), []string{"the neighbour"})
	equal(t, "damage", rig.Must(down.c.Verify(s.ctx)).Damage, nil)
	equal(t, "threads", ids(down.Node), words("kept"))
}

func TestARefusedDeleteChangesNothing(t *testing.T) {
	s := start(t, newWorld(t).node(t, ""))
	s.run("done", "remember this", client.StatusCompleted, "customer=c1")
	s.run("waits", "ask it", client.StatusWaiting, "customer=c1")
	rig.Must(s.c.Submit(s.ctx, client.Goal{ID: "runs", Text: "hold on"}))

	exits(s.Node, 1, "no thread free", "delete", "done", "free")
	exits(s.Node, 1, "waits is waiting", "delete", "--label", "customer=c1")
	exits(s.Node, 1, "runs is running", "delete", "done", "runs")
	exits(s.Node, 2, "either by id", "delete")
	for _, test := range []struct {
		request client.Delete
		want    error
	}{
		{client.Delete{}, client.ErrInvalid},
		{client.Delete{IDs: []string{"*"}}, client.ErrInvalid},
		{client.Delete{IDs: []string{"done"}, Labels: map[string]string{"a": "b"}}, client.ErrInvalid},
		{client.Delete{IDs: []string{"done", "free"}}, client.ErrNotFound},
		{client.Delete{IDs: []string{"done", "waits"}}, client.ErrConflict},
	} {
		if _, err := s.c.Delete(s.ctx, test.request); !errors.Is(err, test.want) {
			t.Errorf("%+v: got %v, want %v", test.request, err, test.want)
		}
	}
	for _, wildcard := range []string{"customer=*", "customer=>"} {
		if output, _ := s.Try("delete", "--label", wildcard); strings.Contains(output, "done") {
			t.Errorf("%s matched: %s", wildcard, output)
		}
	}
	equal(t, "threads", ids(s.Node), words("done runs waits"))
	equal(t, "memory", s.remembered(), words("this"))
	s.run("free", "say it", client.StatusCompleted)
}

func TestAFollowUpDoesNotLeaveADeleteHalfDone(t *testing.T) {
	w := newWorld(t)
	s := start(t, w.node(t, ""))
	// The child goes last, after its own descendants. That leaves time for a follow-up once the parent has gone.
	s.run("parent", "spawn spawn spawn say "+secret, client.StatusCompleted)
	child := ids(s.Node, "--parent", "parent")[0]
	defer close(w.release)
	w.during.Store(new(func() { <-w.release }))
	sent := make(chan error, 1)
	go func() {
		var err error
		for !errors.Is(err, client.ErrNotFound) && s.ctx.Err() == nil {
			_, err = s.c.Thread(s.ctx, "parent")
		}
		_, err = s.c.Send(s.ctx, child, "One more thing.")
		sent <- err
	}()
	rig.Must(s.c.Delete(s.ctx, client.Delete{IDs: []string{"parent"}}))
	if err := <-sent; err != nil && !errors.Is(err, client.ErrNotFound) {
		t.Errorf("the follow-up: %v", err)
	}
	equal(t, "threads", ids(s.Node), nil)
	equal(t, "files with the goal", holders(s.Path("data"), secret), nil)
}

func TestDeleteSeesTheQueue(t *testing.T) {
	s := start(t, newWorld(t).node(t, "max_threads = 1"))
	s.run("done", "say it", client.StatusCompleted)
	rig.Must(s.c.Submit(s.ctx, client.Goal{ID: "runs", Text: "hold on"}))
	s.queue(`{"goal": "say it", "labels": {"customer": "c1"}}`, `{"id": "done", "goal": "say `+secret+`"}`)

	exits(s.Node, 1, "still queued", "delete", "--label", "customer=c1")
	s.Skein("delete", "done")
	equal(t, "files with the second copy", holders(s.Path("data"), secret), nil)
}

func TestADocumentCanBeDeleted(t *testing.T) {
	node := newWorld(t).node(t, "")
	node.Skein("memory", "add", "--type", "note", "--title", "walrus", "kept")
	id := strings.TrimSpace(node.Skein("memory", "add", "--type", "note", "--title", "walrus", secret))
	exits(node, 1, "no document free", "memory", "delete", id, "free")
	exits(node, 0, secret, "memory", "search", "walrus")
	node.Skein("memory", "delete", id)
	equal(t, "files with the document", holders(node.Path("data"), secret[6:22]), nil)
	equal(t, "memory", start(t, node).remembered(), words("kept"))
}

func TestRetentionTakesWholeFamilies(t *testing.T) {
	w := newWorld(t)
	s := start(t, w.node(t, ""))
	s.run("old", "spawn remember "+secret, client.StatusCompleted)
	s.run("waits", "ask it", client.StatusWaiting)
	s.run("revived", "spawn say it", client.StatusCompleted)
	// Its child ended long ago, but it has not.
	w.during.Store(new(func() { <-w.release }))
	defer close(w.release)
	rig.Must(s.c.Send(s.ctx, "revived", "once more"))
	want := slices.Concat(ids(s.Node, "--parent", "revived"), words("revived waits"))
	slices.Sort(want)
	s.Skein("memory", "add", "--type", "note", "--title", "walrus", "a person's")
	s.Stop()

	s.Write("skein.toml", "retention = 'soon'\n")
	exits(s.Node, 2, "retention", "node")
	s.Configure("retention = '1s'\n" + w.config())
	s = start(t, s.Node)
	rig.Eventually(t, func() error {
		return rig.Unless(strings.Contains(s.Log(), "past their retention"), "nothing has expired")
	})
	rig.Eventually(t, func() error {
		got := ids(s.Node)
		return rig.Unless(slices.Equal(got, want), "%v are left, not %v", got, want)
	})
	equal(t, "memory", s.remembered(), []string{"a person's"})
	rig.Eventually(t, func() error {
		files := holders(s.Path("data"), secret[6:22])
		return rig.Unless(len(files) == 0, "%v have the secret", files)
	})
	exits(s.Node, 1, "stays taken", "run", "--id", "old", "say it")
}

func TestAnExpiredIDIsFreeAndItsRunsStayCounted(t *testing.T) {
	w := newWorld(t)
	s := start(t, w.node(t, "retention = '1s'\nid_retention = '1s'\n"))
	runs := func(s *site) int { return rig.Must(s.c.Versions(s.ctx)).Versions[0].Runs }
	for range 3 { // each is refused, as another goal or a deleted id, until the one before has expired
		rig.Eventually(t, func() error {
			_, err := s.c.Run(s.ctx, client.Goal{ID: "again", Text: "say " + time.Now().String()})
			return err
		})
	}
	s.Stop()
	s.Configure(w.config())
	s = start(t, s.Node)
	equal(t, "runs", runs(s), 3)
	s.Skein("backup", "all.backup")

	restored := start(t, w.node(t, ""))
	restored.Skein("restore", s.Path("all.backup"))
	restored.run("next", "say it", client.StatusCompleted)
	restored.Stop()
	equal(t, "runs after a restore and one more", runs(start(t, restored.Node)), 4)
}

func TestAParentDoesNotStartADeletedChildAgain(t *testing.T) {
	w := newWorld(t)
	w.workspace = t.TempDir()
	s := start(t, w.node(t, "id_retention = '1s'\n"))
	s.run("parent", "spawn ask file", client.StatusWaiting)
	child := rig.Must(s.c.Thread(s.ctx, "parent")).Approvals[0].Thread
	s.Skein("suspend", "parent")
	s.Skein("stop", child)
	s.Skein("delete", child)
	rig.Eventually(t, func() error {
		_, err := s.c.Thread(s.ctx, child)
		return rig.Unless(err != nil && strings.Contains(err.Error(), "there is no thread"), "the id is not free: %v", err)
	})
	s.Skein("backup", "all.backup")
	restored := start(t, w.node(t, ""))
	restored.Skein("restore", s.Path("all.backup"))

	for _, s := range []*site{s, restored} {
		s.Skein("resume", "parent")
		equal(t, "the parent", rig.Must(s.c.Wait(s.ctx, "parent")).Status, client.StatusCompleted)
		equal(t, "threads", ids(s.Node), []string{"parent"})
		exits(s.Node, 0, "its outcome is unknown", "events", "parent", "--json", "--type", "action_finished")
	}
}
