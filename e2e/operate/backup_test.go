package operate

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/skein/skein/client"
	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/testsupport/standin"
	"github.com/skein/skein/natsconf"
)

const ownLoop = `package orchestrator

import "github.com/skein/skein/host"

func Run(h *host.Host, in host.Input) host.Outcome { return host.Completed("You asked: " + in.Goal) }
`

// fill stores some of everything, and returns the ids of the threads that have ended.
func fill(s *site) (ended []string) {
	s.run("long", "long end", client.StatusCompleted, "customer=c1")
	s.run("notes", "remember this", client.StatusCompleted)
	s.run("failed", "fail", client.StatusFailed)
	s.run("gone", "remember "+secret, client.StatusCompleted)
	s.Skein("delete", "gone")
	s.run("waits", "spawn ask file", client.StatusWaiting)
	s.Write("loop.go", ownLoop)
	s.Skein("orchestrator", "deploy", "--force", "loop.go")
	s.run("own", "this", client.StatusCompleted)
	s.Skein("orchestrator", "rollback")
	return words("failed long notes own")
}

func sameHistory(t *testing.T, from, to *site, ended []string) {
	t.Helper()
	for _, id := range ended {
		equal(t, "the events of "+id, to.Skein("events", id, "--json"), from.Skein("events", id, "--json"))
	}
	equal(t, "the list", to.Skein("threads", "--json", "--status", "completed"), from.Skein("threads", "--json", "--status", "completed"))
	equal(t, "the versions' log", to.Skein("orchestrator", "log", "--json"), from.Skein("orchestrator", "log", "--json"))
	for i, version := range rig.Must(to.c.Versions(to.ctx)).Versions {
		was := rig.Must(from.c.Versions(from.ctx)).Versions[i]
		equal(t, "a version's record", []any{version.Runs, version.Usage.Tokens()}, []any{was.Runs, was.Usage.Tokens()})
	}
	hash := wholeOutput(to.Node, "long")
	equal(t, "the long output", rig.Must(to.c.Blob(to.ctx, "long", hash)), rig.Must(from.c.Blob(from.ctx, "long", hash)))
	rig.Eventually(t, func() error { return rig.Unless(slices.Equal(to.remembered(), words("this")), "memory is not back") })
	to.Skein("replay", "own")
	exits(to.Node, 1, "stays taken", "run", "--id", "gone", "say it")
}

// carryOn resumes a parent whose child waits, and approves the child's call.
func carryOn(s *site) {
	s.t.Helper()
	rig.Must(s.c.Resume(s.ctx, "waits"))
	thread := rig.Must(s.c.Wait(s.ctx, "waits"))
	equal(s.t, "the resumed thread", thread.Status, client.StatusWaiting)
	rig.Must(s.c.Approve(s.ctx, thread.Approvals[0].ID, "on-call"))
	rig.Eventually(s.t, func() error {
		return rig.Unless(rig.Must(s.c.Thread(s.ctx, "waits")).Status == client.StatusCompleted, "it does not complete")
	})
}

func TestRestoreBringsAllBackAndStartsNothing(t *testing.T) {
	w := newWorld(t)
	from := start(t, w.node(t, "max_threads = 2"))
	ended := fill(from)
	for _, id := range words("runs1 runs2") {
		rig.Must(from.c.Submit(from.ctx, client.Goal{ID: id, Text: "hold on"}))
	}
	from.queue(`{"id": "queued", "goal": "append once"}`, `{"id": "queued", "goal": "append once"}`, `{"id": "gone", "goal": "say it"}`, `{"id": "long", "goal": "another"}`)
	file := from.Path("a backup")
	from.Skein("backup", file)
	equal(t, "the file's mode", rig.Must(os.Stat(file)).Mode(), 0o600)
	for _, text := range []string{secret[6:22], rig.Must(natsconf.ReadContext(from.Admin)).Password} {
		equal(t, "the file has a deleted text or a password", holders(file, text), nil)
	}

	// The command that restores needs no configuration.
	node := rig.NewNode(t, "restored", "")
	exits(node, 0, "Restored 10 threads; 2 from queued goals; 5 suspended.", "restore", file)
	later := &world{release: make(chan struct{}), workspace: from.Dir}
	later.Server = standin.Start(t, later.reply)
	close(later.release)
	node.Configure(later.config())
	to := start(t, node)
	sameHistory(t, from, to, ended)
	equal(t, "the goal that conflicts", len(ids(node, "--reason", "invalid_goal")), 1)
	was := from.results()
	equal(t, "the results", to.results()[:len(was)], was)
	for _, id := range ids(node, "--status", "suspended") {
		equal(t, id+" when it is waited for", rig.Must(to.c.Wait(to.ctx, id)).Status, client.StatusSuspended)
	}
	equal(t, "requests to the model", len(later.Requests()), 0)

	carryOn(to)
	for _, id := range words("runs1 queued") {
		exits(node, 0, "Done", "resume", id)
		node.Skein("replay", id)
	}
	equal(t, "still suspended", ids(node, "--status", "suspended"), words("runs2"))

	// What was restored can be backed up, restored and deleted in its turn.
	node.Skein("backup", "second")
	third := rig.NewNode(t, "third", "")
	third.Skein("restore", node.Path("second"))
	equal(t, "the third's threads", ids(third), ids(node))
	third.Skein("delete", "long")
}

func TestAWriteInFlightAtTheBackupIsNotRepeated(t *testing.T) {
	w := newWorld(t)
	from := start(t, w.node(t, ""))
	from.Write("effects", "")
	rig.Must(from.c.Submit(from.ctx, client.Goal{ID: "a", Text: "append once >> effects; sleep 600; echo twice"}))
	rig.Eventually(t, func() error { return rig.Unless(from.Read("effects") != "", "the write has not begun") })
	from.Skein("backup", "file")

	to := w.node(t, "")
	to.Skein("restore", from.Path("file"))
	to.Skein("resume", "a")
	exits(to, 0, string(host.ActionUnknown), "events", "a", "--json", "--type", "action_finished")
	equal(t, "effects", from.Read("effects"), "once\n")
}

// A restore writes past the journal, so its threads lie after all that their partition's owner has flushed.
func TestABackupRightAfterARestoreIntoARunningNode(t *testing.T) {
	w := newWorld(t)
	from := start(t, w.node(t, ""))
	fill(from)
	from.Skein("backup", "file")

	running := start(t, w.node(t, ""))
	running.Skein("restore", from.Path("file"))
	running.Skein("backup", "file")
	to := w.node(t, "")
	to.Skein("restore", running.Path("file"))
	equal(t, "threads", ids(to), ids(from.Node))
}

func TestRestoreIntoAClusterAndBack(t *testing.T) {
	w := newWorld(t)
	from := start(t, w.node(t, ""))
	ended := fill(from)
	from.Skein("backup", "file")

	w.workspace = from.Dir
	members := w.cluster(t)
	members[0].Skein("restore", from.Path("file"))
	sameHistory(t, from, members[1], ended)
	exits(members[2].Node, 1, "data here already", "restore", from.Path("file"))
	carryOn(members[2])
	equal(t, "a family that is deleted", len(words(members[1].Skein("delete", "waits"))), 2)

	members[2].Skein("backup", "file")
	single := rig.NewNode(t, "single", "")
	single.Skein("restore", members[2].Path("file"))
	equal(t, "threads", ids(single), ended)
}

func TestABackupUnderLoadHasAllThatWasAcknowledged(t *testing.T) {
	w := newWorld(t)
	s := start(t, w.node(t, ""))
	var acknowledged sync.Map
	load, stop := context.WithCancel(s.ctx)
	var running sync.WaitGroup
	for worker := range 4 {
		running.Go(func() {
			for i := 0; load.Err() == nil; i++ {
				id := fmt.Sprintf("t%d-%d", worker, i)
				if _, err := s.c.Run(load, client.Goal{ID: id, Text: "spawn say it"}); err == nil && i%3 == 1 {
					_, _ = s.c.Delete(load, client.Delete{IDs: []string{id}}) // it is cut off when the load stops
				} else if err == nil {
					acknowledged.Store(id, true)
				}
			}
		})
	}
	var before []string
	rig.Eventually(t, func() error {
		before = nil
		for id := range acknowledged.Range {
			before = append(before, id.(string))
		}
		return rig.Unless(len(before) >= 20, "the load has not begun")
	})
	s.Skein("backup", "file")
	stop()
	running.Wait()

	node := w.node(t, "")
	node.Skein("restore", s.Path("file"))
	to, completed := start(t, node), ids(node, "--status", "completed")
	for _, id := range before {
		equal(t, id+" is completed", slices.Contains(completed, id), true)
	}
	for listed, err := range to.c.Threads(to.ctx, client.Filter{}) {
		rig.Check(t, err)
		thread := rig.Must(to.c.Thread(to.ctx, listed.ID))
		equal(t, "the list and the log of "+thread.ID, []any{listed.Status, listed.Seq}, []any{thread.Status, thread.Seq})
		if thread.Status != client.StatusCompleted {
			equal(t, thread.ID, thread.Status, client.StatusSuspended)
		}
	}
}

func TestABadBackupChangesNothing(t *testing.T) {
	from := newWorld(t).node(t, "")
	from.Skein("run", "--id", "a", "say it")
	from.Skein("backup", "good")
	good := from.Read("good")
	exits(from, 2, "replaces nothing", "backup", "good")
	exits(from, 2, "cannot write", "backup", "nowhere/file")
	exits(from, 1, "data here already", "restore", "good")

	to := rig.NewNode(t, "to", "")
	exits(to, 2, "no such file", "restore", "missing")
	for _, test := range []struct{ file, says string }{
		{"", "not a backup"},
		{"listen = 1\n", "not a backup"},
		{good[:len(good)/2], "cut short"},
		{good[:len(good)-1], "cut short"},
		{good + "\n", "damaged"},
		{strings.Replace(good, "say it", "say hi", 1), "damaged"},
		{strings.Replace(good, fmt.Sprint("format ", events.Format), "format 9", 1), "newer skein"},
	} {
		to.Write("bad", test.file)
		exits(to, 1, test.says, "restore", "bad")
		if _, err := os.Stat(to.Path("data")); err == nil {
			t.Fatalf("a file that is %s made a data folder", test.says)
		}
	}
}

func TestAnInterruptedRestoreDoesNotLookComplete(t *testing.T) {
	w := newWorld(t)
	from := w.node(t, "")
	from.Skein("run", "--id", "a", "say it")
	from.Skein("backup", "file")
	to := start(t, w.node(t, ""))

	ctx, interrupt := context.WithCancel(to.ctx)
	defer interrupt()
	checked := rig.Must(client.CheckBackup(ctx, bytes.NewReader([]byte(from.Read("file"))), nil))
	if _, err := to.c.Restore(ctx, checked, func(int, int) { interrupt() }); !errors.Is(err, context.Canceled) {
		t.Fatalf("the restore was not interrupted: %v", err)
	}
	impatient := client.New(to.Conn(), client.WithRetry(func(client.Setback) bool { return false }))
	if _, err := impatient.ThreadPage(to.ctx, client.Filter{}); err == nil || !strings.Contains(err.Error(), "incomplete") {
		t.Errorf("the running node: %v", err)
	}
	exits(to.Node, 1, "incomplete", "restore", from.Path("file"))
	to.Kill()
	for _, command := range words("threads node doctor") {
		exits(to.Node, 1, "was interrupted", command)
	}
	rig.Check(t, os.RemoveAll(to.Path("data")))
	to.Skein("restore", from.Path("file"))
	equal(t, "threads", ids(to.Node), words("a"))
}
