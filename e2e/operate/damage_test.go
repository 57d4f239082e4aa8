package operate

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skein/skein/client"
	"github.com/skein/skein/e2e/rig"
)

var damageSeeds = flag.Int("damage-seeds", 2, "how many random bits TestAFlippedBitAnywhere flips in each stream")

// damageable is a stopped node with three threads that each made one write, a long output, and a document.
func damageable(t *testing.T, crash bool) *rig.Node {
	w := newWorld(t)
	s := start(t, w.node(t, ""))
	for _, id := range words("a b c") {
		// A flush before each reply gives the thread several messages in the log.
		flush := func() { _, _ = s.c.Delete(s.ctx, client.Delete{IDs: []string{"free"}, DryRun: true}) }
		w.during.Store(&flush)
		s.run(id, "append "+id, client.StatusCompleted)
		w.during.Store(nil)
		flush()
	}
	s.run("long", "long output", client.StatusCompleted)
	s.run("notes", "remember this", client.StatusCompleted)
	s.Stop()
	if crash { // a server that was killed has saved no state, and reads it from the blocks
		for _, state := range rig.Must(filepath.Glob(s.Path("data/nats/jetstream/*/streams/*/msgs/index.db"))) {
			rig.Check(t, os.Remove(state))
		}
	}
	return s.Node
}

// harm changes a stream's first block.
func harm(node *rig.Node, stream string, change func([]byte) []byte) {
	path := rig.Must(filepath.Glob(node.Path("data/nats/jetstream/*/streams/" + stream + "/msgs/*.blk")))[0]
	rig.Check(node.TB, os.WriteFile(path, change(rig.Must(os.ReadFile(path))), 0o600))
}

// flipAfter flips a bit in the last message that has a text.
func flipAfter(text string) func([]byte) []byte {
	return func(block []byte) []byte {
		block[bytes.LastIndex(block, []byte(text))+len(text)+8] ^= 4
		return block
	}
}

func halve(block []byte) []byte { return block[:len(block)/2] }

// checkNoWriteRepeats sends the goals again under their ids. Each must be known, as done or as damaged.
func checkNoWriteRepeats(node *rig.Node) {
	for _, id := range words("a b c") {
		if output, status := node.Try("run", "--id", id, "append "+id); status != 0 && !strings.Contains(output, "damaged") && !strings.Contains(output, "stays taken") {
			node.TB.Fatalf("running %s again: %s", id, output)
		}
	}
	if effects := node.Read("effects"); effects != "a\nb\nc\n" {
		node.TB.Fatalf("the writes are %q", effects)
	}
}

func TestDamageIsNamed(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, stream string
		change       func([]byte) []byte
		// lost is what doctor and backup must say, or empty if nothing is lost.
		lost string
	}{
		{"a bit of a thread's events", "SKEIN_LOG", flipAfter("store.log.b"), "thread b: its events are lost"},
		{"a bit of a subject", "SKEIN_LOG", func(block []byte) []byte {
			block[bytes.LastIndex(block, []byte("store.log.b"))+6] ^= 4
			return block
		}, "thread b: its events are lost"},
		{"half of the log", "SKEIN_LOG", halve, "thread notes: its events are lost"},
		{"a bit of the last marker", "SKEIN_LOG", flipAfter("store.marker.0"), ""},
		{"half of the index", "SKEIN_INDEX", halve, ""},
		{"a bit of the index", "SKEIN_INDEX", flipAfter("store.index"), ""},
		{"half of the blobs", "SKEIN_BLOBS", halve, "thread long: the whole text of its long output is lost"},
		{"a bit of a result", "SKEIN_RESULTS", flipAfter("skein.results.b"), "thread b: its result is lost"},
	} {
		for _, crash := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s/crash=%v", c.name, crash), func(t *testing.T) {
				node := damageable(t, crash)
				harm(node, c.stream, c.change)
				if c.lost == "" {
					equal(t, "threads", ids(node), words("a b c long notes"))
					checkNoWriteRepeats(node)
					exits(node, 0, "5 threads read, with no damage", "doctor")
					node.Skein("backup", "backup")
					return
				}
				if !crash { // each way of finding the damage must work by itself
					checkNoWriteRepeats(node)
				}
				exits(node, 1, c.lost, "backup", "backup")
				exits(node, 1, c.lost, "doctor")
				checkNoWriteRepeats(node)
				equal(t, "a new thread's answer", node.Skein("run", "say it"), "Done: it\n")

				exits(node, 0, c.lost, "restore", "backup", "--data", "restored")
				exits(node, 0, "a", "threads", "--ids", "--data", "restored")
				node.Try("run", "--id", "b", "append b", "--data", "restored")
				equal(t, "writes after the restore", node.Read("effects"), "a\nb\nc\n")
			})
		}
	}
}

func TestADamagedThreadCanBeDeleted(t *testing.T) {
	node := damageable(t, false)
	harm(node, "SKEIN_LOG", flipAfter("store.log.b"))
	exits(node, 1, "damaged", "show", "b")
	node.Skein("delete", "b")
	exits(node, 0, "4 threads read, with no damage", "doctor")
	exits(node, 1, "stays taken", "run", "--id", "b", "append b")
}

func TestALostDocumentIsNamed(t *testing.T) {
	node := damageable(t, false)
	harm(node, "SKEIN_MEMORY", flipAfter("document_written"))
	exits(node, 1, "documents of memory are lost: 1", "doctor")
	exits(node, 0, "No documents match", "memory", "search", "walrus")
}

// Wherever the bit is, no write is repeated, and doctor passes only if every thread can be read.
func TestAFlippedBitAnywhere(t *testing.T) {
	t.Parallel()
	for _, stream := range words("SKEIN_LOG SKEIN_INDEX SKEIN_BLOBS") {
		for seed := range uint64(*damageSeeds) {
			t.Run(fmt.Sprint(stream, "/", seed), func(t *testing.T) {
				node, random := damageable(t, seed%2 == 1), rand.New(rand.NewPCG(seed, 0))
				harm(node, stream, func(block []byte) []byte {
					block[random.IntN(len(block))] ^= 1 << random.IntN(8)
					return block
				})
				checkNoWriteRepeats(node)
				equal(t, "threads", ids(node), words("a b c long notes"))
				if output, status := node.Try("doctor"); status != 0 {
					equal(t, output, strings.Contains(output, "stored data: damaged"), true)
					return
				}
				for _, id := range ids(node) {
					node.Skein("export", id)
				}
			})
		}
	}
}
