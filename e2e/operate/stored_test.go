package operate

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/skein/skein/client"
	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/natsconf"
)

var regenerate = flag.Int("regenerate", 0, "make the archive of this `format` anew, with a skein that writes it")

// storedNode has a workspace that every machine has and no thread touches, since threads record its path.
func storedNode(t *testing.T) *rig.Node {
	node := rig.NewNode(t, "stored", `workspace = "/usr"
model = {provider = "script", script = "script.json"}
agents.default.actions = ["lookup", "memory_write"]
`)
	node.Write("script.json", fmt.Sprintf(`{"actions": {"lookup": %q}, "replies": [
		{"calls": [{"name": "lookup", "arguments": {}}]},
		{"calls": [{"name": "memory_write", "arguments": {"title": "walrus", "content": "tusks"}}]},
		{"text": "Done."}]}`, strings.Repeat("a long output\n", 10_000)))
	return node
}

func tar(node *rig.Node, args ...string) {
	if output, err := node.Command(rig.Patient(node.TB), append([]string{"tar"}, args...)...).CombinedOutput(); err != nil {
		node.TB.Fatalf("tar: %v: %s", err, output)
	}
}

// makeArchive packs the streams of a data folder, which leaves out its credentials, a backup of it and a thread's export.
func makeArchive(t *testing.T, archive string) {
	node := storedNode(t)
	config := node.Read("skein.toml")
	node.Write("skein.toml", "retention = '1s'\n"+config)
	s := start(t, node)
	s.run("waiting", "Note it", client.StatusWaiting)
	exits(s.Node, 1, "iteration_limit", "run", "--id", "expired", "--budget-iterations", "1", secret)
	rig.Eventually(t, func() error {
		return rig.Unless(strings.Contains(s.Log(), "past their retention"), "nothing has expired")
	})
	s.Stop()
	node.Write("skein.toml", config)
	s = start(t, node)
	approval := s.run("completed", "Note it", client.StatusWaiting, "customer=c42").Approvals[0].ID
	rig.Must(s.c.Approve(s.ctx, approval, "on-call"))
	rig.Must(s.c.Wait(s.ctx, "completed"))
	s.Skein("fork", "completed", "--id", "fork", "--at", strconv.Itoa(rig.Must(s.c.Thread(s.ctx, "completed")).Seq))
	for _, id := range words("deleted failed") {
		exits(s.Node, 1, "iteration_limit", "run", "--id", id, "--budget-iterations", "1", "Note it")
	}
	s.Skein("delete", "deleted")
	s.Write("loop.go", ownLoop)
	s.Skein("orchestrator", "deploy", "--force", "loop.go")
	s.Skein("backup", "backup")
	s.Write("export", s.Skein("export", "completed"))
	history := s.Skein("export", "completed") + s.Skein("export", "waiting") + s.Skein("export", "failed") + s.Skein("orchestrator", "log", "--json")
	s.Stop()

	private := []string{filepath.Dir(s.Dir), strings.TrimSpace(s.Read("data/nats/secret"))}
	for _, role := range natsconf.Roles() {
		private = append(private, rig.Must(natsconf.ReadContext(natsconf.ContextPath(s.Path("data"), role))).Password)
	}
	for _, text := range private {
		if files := holders(s.Path("data/nats/jetstream"), text); len(files) > 0 || strings.Contains(history, text) {
			t.Fatalf("a path or a credential is stored, in the events or in %v", files)
		}
	}
	tar(s.Node, "-czf", archive, "--numeric-owner", "data/nats/jetstream", "backup", "export")
}

// Every release must read what each earlier format stored, so an archive stays once its format is released.
func TestStoredData(t *testing.T) {
	t.Parallel()
	newest := rig.Must(filepath.Abs(fmt.Sprintf("testdata/format%d.tar.gz", events.Format)))
	if *regenerate > 0 {
		makeArchive(t, filepath.Join(filepath.Dir(newest), fmt.Sprintf("format%d.tar.gz", *regenerate)))
		return
	}
	rig.Must(os.Stat(newest))
	for _, archive := range rig.Must(filepath.Glob(filepath.Join(filepath.Dir(newest), "format*.tar.gz"))) {
		node := storedNode(t)
		tar(node, "-xzf", archive, "--no-same-owner")
		restored := storedNode(t)
		restored.Skein("restore", node.Path("backup"))
		exits(restored, 0, "replays as recorded", "replay", "--file", node.Path("export"))
		checkStored(start(t, node), client.StatusWaiting)
		checkStored(start(t, restored), client.StatusSuspended)
	}
}

// The node is killed as soon as its files show that a step of the upgrade has begun.
func TestACrashDuringTheUpgrade(t *testing.T) {
	t.Parallel()
	const meta = "data/nats/jetstream/SKEIN_NODE/streams/SKEIN_META"
	for step, sign := range map[string]struct{ path, text string }{
		"the note of what is to do": {meta, "store.cell.upkeep"},
		"the format's number":       {meta, `"skein.format":"2"`},
		"the forks' index records":  {"log", "rebuilt the index"},
	} {
		t.Run(step, func(t *testing.T) {
			node := storedNode(t)
			tar(node, "-xzf", rig.Must(filepath.Abs("testdata/format1.tar.gz")), "--no-same-owner")
			if len(holders(node.Path("data"), secret[6:22])) == 0 {
				t.Fatal("format 1 has left nothing of the thread that expired")
			}
			node.Launch()
			for ctx := rig.Patient(t); len(holders(node.Path(sign.path), sign.text)) == 0; {
				rig.Check(t, ctx.Err())
			}
			node.Kill()
			checkStored(start(t, node), client.StatusWaiting)
		})
	}
}

func checkStored(s *site, unfinished host.Status) {
	t := s.t
	equal(t, "threads", ids(s.Node), words("completed failed fork waiting"))
	equal(t, "by label", ids(s.Node, "--label", "customer=c42", "--status", "completed"), words("completed fork"))
	equal(t, "by reason", ids(s.Node, "--reason", "iteration_limit"), words("failed"))
	equal(t, "unfinished", ids(s.Node, "--status", string(unfinished)), words("waiting"))
	equal(t, "results", s.results()[:5], []string{"waiting:waiting", "completed:waiting", "completed:completed", "fork:completed", "failed:failed"})
	exits(s.Node, 0, "delete fork", "delete", "--dry-run", "completed")
	equal(t, "damage", rig.Must(s.c.Verify(s.ctx)).Damage, nil)
	equal(t, "files with the text of the thread that expired", holders(s.Path("data"), secret[6:22]), nil)
	equal(t, "memory", s.remembered(), words("tusks"))
	equal(t, "the long output", len(rig.Must(s.c.Blob(s.ctx, "failed", wholeOutput(s.Node, "failed"))).Data), 140_000)
	exits(s.Node, 1, "stays taken", "run", "--id", "deleted", "Note it")
	for _, id := range ids(s.Node) {
		exits(s.Node, 0, "replays as recorded", "replay", id)
	}
	equal(t, "the deployed version's answer", s.Skein("run", "this"), "You asked: this\n")

	rig.Must(s.c.Resume(s.ctx, "waiting"))
	rig.Must(s.c.Approve(s.ctx, rig.Must(s.c.Wait(s.ctx, "waiting")).Approvals[0].ID, "on-call"))
	equal(t, "the answer of the thread that waited", rig.Must(s.c.Wait(s.ctx, "waiting")).Answer, "Done.")
}
