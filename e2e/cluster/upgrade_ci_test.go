//go:build ci

package cluster

import (
	"crypto/sha256"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/skein/skein/client"
	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/natsconf"
)

// released returns the last release's binary, which .ci/build-released makes.
func released(t *testing.T) string {
	path := os.Getenv("SKEIN_RELEASED_BINARY")
	rig.Check(t, rig.Unless(path != "", "set SKEIN_RELEASED_BINARY to what .ci/build-released makes"))
	return path
}

// storedMessages hashes the files that hold a node's messages.
func storedMessages(n *rig.Node) map[string][sha256.Size]byte {
	hashes := map[string][sha256.Size]byte{}
	for _, path := range rig.Must(filepath.Glob(n.Path("data/nats/jetstream/SKEIN_NODE/streams/*/msgs/*.blk"))) {
		hashes[path] = sha256.Sum256(rig.Must(os.ReadFile(path)))
	}
	return hashes
}

// beginApproval starts a thread that waits for an approval, and returns a function that has it finish.
func beginApproval(n *rig.Node, id string) (finish func(through *rig.Node)) {
	ctx := rig.Patient(n.TB)
	waiting := rig.Must(n.Client().Run(ctx, client.Goal{ID: id, Text: "guarded " + id + " 1"}))
	return func(through *rig.Node) {
		ctx, c := rig.Patient(n.TB), through.Client()
		rig.Must(c.Approve(ctx, waiting.Approvals[0].ID, "on-call"))
		rig.Check(n.TB, completed(c.Wait(ctx, id)))
	}
}

func TestUpgradeASingleNode(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "127.0.0.1")
	n := newNode(t, "n1", w.config("n1"))
	n.Binary = released(t)
	n.Start()
	n.Skein("run", "--id", "ended", goal("ended", 2))
	finish := beginApproval(n, "waiting")
	n.Skein("orchestrator", "export", "0", "loop")
	n.Skein("backup", "backup")
	exported := n.Skein("export", "ended")
	n.Write("export", exported)
	n.Stop()

	n.Binary = rig.Binary()
	n.Start()
	finish(n)
	n.Skein("replay", "--file", "export")
	n.Skein("orchestrator", "deploy", "loop")
	n.Skein("run", "--id", "new", goal("new", 2))
	n.Skein("replay", "--all")
	if damage := rig.Must(n.Client().Verify(rig.Patient(t))).Damage; len(damage) > 0 {
		t.Errorf("the upgraded data has damage: %v", damage)
	}
	n.Skein("backup", "newer")
	n.Stop()

	before := storedMessages(n)
	n.Binary = released(t)
	for _, command := range []string{"node", "threads", "run Hello", "delete ended"} {
		refuses(n, "format 2", strings.Fields(command)...)
	}
	if len(before) == 0 || !maps.Equal(before, storedMessages(n)) {
		t.Error("the old binary has changed the data")
	}

	restored := newNode(t, "restored", w.config("restored"))
	restored.Binary = released(t)
	refuses(restored, "format", "restore", n.Path("newer"))
	restored.Binary = rig.Binary()
	restored.Skein("restore", n.Path("backup"))
	restored.Start()
	restored.Try("resume", "waiting") // its status says that the thread waits
	finish(restored)
	restored.Skein("replay", "--all")
}

const pingService = `
[[service]]
name = "lab__ping"
subject = "tools.ping"
[actions.lab__ping]
permission = "allow"
`

// callToolAt checks that a thread reaches a tool which is connected to a node, whichever release runs the thread.
func callToolAt(n *rig.Node) {
	nc, c := n.ConnAs(natsconf.Tool), n.Client()
	defer nc.Close()
	rig.Must(nc.Subscribe("tools.ping", func(call *nats.Msg) { _ = call.Respond([]byte("pong")) })) // the log tells
	rig.Check(n.TB, nc.Flush())
	thread := rig.Must(c.Run(rig.Patient(n.TB), client.Goal{Text: "ping it 1"}))
	if log := n.Skein("events", thread.ID, "--json"); !strings.Contains(log, "pong") {
		n.TB.Errorf("a tool at %s has not answered:\n%s", n.Name, log)
	}
}

// Each node is upgraded as soon as the one before is ready, with writes in flight and goals coming in.
func TestRollingUpgradeUnderLoad(t *testing.T) {
	t.Parallel()
	for _, last := range []string{"stops", "freezes"} {
		t.Run("the last old node "+last, func(t *testing.T) { rollingUpgrade(t, last == "freezes") })
	}
}

func rollingUpgrade(t *testing.T, freezes bool) {
	s := newSite(t)
	for _, n := range s.nodes {
		n.Binary = released(t)
		n.Write("skein.toml", n.Read("skein.toml")+pingService)
	}
	startAll(s.nodes...)
	finish := beginApproval(s.nodes[0], "waiting")
	for i, n := range s.nodes {
		other, last := s.without(n)[0], i == len(s.nodes)-1
		release := s.inFlight(other, 10)
		if last && freezes {
			n.Freeze()
			release()
			awaitEven(s.without(n)...)
			n.Signal(syscall.SIGCONT)
			awaitLog(n, "no quorum") // it cannot read the leases
			rig.Eventually(t, func() error { return completed(n.Client().Run(rig.Patient(t), client.Goal{Text: "Hello"})) })
			awaitEven(s.without(n)...)
		}
		n.Signal(syscall.SIGTERM)
		s.begin(other, 6, 1)
		release()
		n.AwaitExit()
		if last {
			awaitEven(s.without(n)...)
			refuses(n, "format 2", "node")
		}

		s.slow(100 * time.Millisecond)
		console := withConsole(n)
		n.Binary = rig.Binary()
		n.Launch()
		s.begin(other, 6, 4)
		n.AwaitReady()
		rig.Eventually(t, func() error {
			return rig.Unless(probe(n, console, "/readyz") == http.StatusOK, "%s is not ready", n.Name)
		})
		if standsBy := strings.Contains(n.Log(), "standing by"); standsBy == last {
			t.Errorf("%s stands by: %t", n.Name, standsBy)
		}
		s.awaitEnds(n)
		callToolAt(n)
		if i == 0 && !freezes { // going back is still possible
			for _, n.Binary = range []string{released(t), rig.Binary()} {
				n.Stop()
				n.Start()
			}
		}
	}
	awaitEven(s.nodes...)
	finish(s.nodes[0])
	if unknown := s.audit(s.nodes[0]); unknown > 0 && !freezes {
		t.Errorf("%d outcomes are unknown", unknown)
	}
}
