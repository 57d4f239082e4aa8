package e2e

import (
	"fmt"
	"os"
	"testing"

	"github.com/skein/skein/client"
	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/testsupport/standin"
)

// keys returns how often each idempotency key was sent.
func (l *lab) keys() map[string]int {
	keys := map[string]int{}
	for _, call := range l.record() {
		keys[call.key]++
	}
	return keys
}

func TestALoopsOwnWriteSurvivesARetry(t *testing.T) {
	s := start(t, "")
	s.deploy("eager")
	th := s.begin("a")
	th.fails(host.ReasonGaveUp)
	s.crash()
	s.ok(s.c.Retry(s.ctx, th.id))
	th.fails(host.ReasonGaveUp)
	equal(t, "outcomes", th.outcomes(), "ok ok ok ok")
	s.lab.saw("own own")
	equal(t, "keys", len(s.lab.keys()), 2)
	s.replays()
}

func TestALoopsOwnWriteSurvivesARescue(t *testing.T) {
	s := start(t, "")
	s.deploy("eager")
	files := source("eager")
	files["eager.go"] += "\n// The next version.\n"
	rig.Must(s.c.Deploy(s.ctx, client.Deploy{Files: files, Force: true}))
	th := s.submit(client.Goal{ID: "a", Text: " Panic."})
	th.finish()
	equal(t, "runs", runs(th.log()), "2:goal 1:rescue 0:rescue")
	s.lab.saw("own own")
	s.replays()
}

func TestAWriteAfterARestoreHasItsOldKey(t *testing.T) {
	s := start(t, "")
	s.atTop("max_threads = 1")
	s.crash()
	running, child, queued := s.begin("running"), s.play("child"), s.play("queued")
	first := running.asked()
	rig.Check(t, s.enqueue(s.Conn(), goalJSON(queued.id)))
	s.Skein("backup", "backup.skein")

	// At the backup, one thread is running, its child does not exist yet, and a goal waits in the queue.
	work := func(first *turn, startQueued func()) {
		spawn := standin.Call{Name: "spawn_thread", Arguments: fmt.Sprintf(`{"goal": %q}`, task(child.id))}
		first.call(tool("write", "twice"), tool("write", "twice"), spawn)
		child.asked().call(tool("write", "child"))
		child.asked().say("Done.")
		running.finish()
		startQueued()
		queued.asked().call(tool("write", "queued"))
		queued.finish()
	}
	work(first, func() {})
	s.down()
	rig.Check(t, os.RemoveAll(s.Path("data")))
	s.Skein("restore", "backup.skein")
	s.up()
	s.ok(s.c.Resume(s.ctx, running.id))
	work(running.asked(), func() { s.ok(s.c.Resume(s.ctx, queued.id)) })

	s.lab.saw("twice twice child queued twice twice child queued")
	for key, sent := range s.lab.keys() {
		equal(t, "calls with the key "+key, sent, 2)
	}
}
