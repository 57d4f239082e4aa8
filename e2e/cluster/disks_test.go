package cluster

import (
	"encoding/base64"
	"fmt"
	"hash/crc32"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/skein/skein/client"
	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/internal/testsupport/testport"
)

const logBlocks = "data/nats/jetstream/SKEIN_NODE/streams/SKEIN_LOG_0/msgs"

// fill completes threads whose goals are padded with bytes that do not compress. All are in the first partition, whose log is in logBlocks.
func (s *site) fill(threads, padding int) {
	s.tb.Helper()
	ctx, c, random := rig.Patient(s.tb), s.nodes[0].Client(), rand.NewChaCha8([32]byte{})
	texts := map[string]string{}
	partitions := uint32(len(rig.Must(c.Status(ctx)).Partitions))
	for n := 0; len(texts) < threads; n++ {
		id := fmt.Sprint("f", n)
		if crc32.ChecksumIEEE([]byte(id))%partitions != 0 {
			continue
		}
		pad := make([]byte, padding*3/4)
		rig.Must(random.Read(pad))
		s.goals[id], texts[id] = 1, goal(id, 1)+" "+base64.StdEncoding.EncodeToString(pad)
	}
	s.eachGoal(func(id string) error {
		if texts[id] == "" {
			return nil
		}
		return completed(c.Run(ctx, client.Goal{ID: id, Text: texts[id]}))
	})
}

// logBytes is the size of a node's replica of the threads' log.
func logBytes(n *rig.Node) (size int64) {
	_ = filepath.Walk(n.Path(logBlocks), func(_ string, info fs.FileInfo, err error) error { // a missing file counts as empty
		if err == nil && filepath.Ext(info.Name()) == ".blk" {
			size += info.Size()
		}
		return nil
	})
	return size
}

func wipe(n *rig.Node) { rig.Check(n.TB, os.RemoveAll(n.Path("data"))) }

func probe(n *rig.Node, console, path string) int {
	reply, err := http.DefaultClient.Do(rig.Must(http.NewRequestWithContext(rig.Patient(n.TB), http.MethodGet, "http://"+console+path, nil)))
	if err != nil {
		return 0
	}
	defer reply.Body.Close()
	return reply.StatusCode
}

// withConsole gives a node that has not started a console, and returns its address.
func withConsole(n *rig.Node) string {
	console := testport.Address()
	n.Configure(strings.Replace(n.Read("skein.toml"), "console = ''", "console = '"+console+"'", 1))
	return console
}

func awaitLog(n *rig.Node, text string) {
	n.TB.Helper()
	rig.Eventually(n.TB, func() error { return rig.Unless(strings.Contains(n.Log(), text), "%s has not logged %q", n.Name, text) })
}

// Each node is taken down as soon as the one before gives any sign of health.
func TestDisksReplacedInTurn(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	s.fill(60, 200_000)
	for _, n := range s.nodes {
		n.Stop()
		before, console := logBytes(n), withConsole(n)
		wipe(n)
		n.Launch()
		rig.Eventually(t, func() error {
			return rig.Unless(n.IsReady() || probe(n, console, "/healthz") == http.StatusOK || probe(n, console, "/readyz") == http.StatusOK, "%s is not healthy", n.Name)
		})
		if after := logBytes(n); after < before {
			t.Fatalf("%s is healthy with %d of the log's %d bytes", n.Name, after, before)
		}
		rig.Eventually(t, func() error {
			return rig.Unless(probe(n, console, "/readyz") == http.StatusOK, "%s is not ready", n.Name)
		})
	}
	s.audit(s.nodes[0])
}

// Only n1 and n2 acknowledge the last threads. Then n2 loses its disk, and n1, the only node that has them, is down.
func TestAnEmptyDiskElectsNoLeader(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	whole, emptied, stale := s.nodes[0], s.nodes[1], s.nodes[2]
	stale.Stop()
	s.begin(whole, 20, 1)
	s.audit(whole)
	status := awaitEven(whole, emptied)
	for _, stream := range status.Streams {
		if !slices.Contains(stream.Behind, stale.Name) || slices.Contains(stream.Current, stale.Name) || len(stream.Current) == 0 {
			t.Errorf("with n3 down, the status has %+v", stream)
		}
	}
	if text := whole.Skein("status"); !regexp.MustCompile(`(?m)^n3 +\(missing\)`).MatchString(text) {
		t.Errorf("with n3 down, the status is:\n%s", text)
	}
	whole.Kill()
	emptied.Kill()
	wipe(emptied)
	emptied.Launch()
	stale.Launch()
	awaitLog(emptied, "lacks the data to vote")
	whole.Start()
	emptied.AwaitReady()
	stale.AwaitReady()
	s.audit(emptied)
}

func flipBit(tb testing.TB, path string) {
	file := rig.Must(os.OpenFile(path, os.O_RDWR, 0))
	defer file.Close()
	at, b := rig.Must(file.Stat()).Size()/2, []byte{0}
	rig.Must(file.ReadAt(b, at))
	rig.Must(file.WriteAt([]byte{b[0] ^ 1}, at))
}

// The damage moves from node to node, so each repair copies from replicas that were themselves repaired.
func TestDamagedFilesAreRepaired(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	s.fill(50, 200_000)
	for i, damage := range []func(n *rig.Node){
		func(n *rig.Node) { n.Stop(); flipBit(t, n.Path(logBlocks+"/1.blk")) },
		func(n *rig.Node) { n.Stop(); rig.Check(t, os.Truncate(n.Path(logBlocks+"/2.blk"), 0)) },
		func(n *rig.Node) { n.Stop(); flipBit(t, n.Path(logBlocks+"/../meta.inf")) },
		func(n *rig.Node) { n.Kill(); rig.Check(t, os.Remove(n.Path(logBlocks+"/2.blk"))) },
	} {
		n := s.nodes[i%len(s.nodes)]
		before := logBytes(n)
		damage(n)
		n.Start()
		if after := logBytes(n); after < before || !strings.Contains(n.Log(), "whole again") {
			t.Fatalf("damage %d: %s is ready with %d of the log's %d bytes", i, n.Name, after, before)
		}
		if _, err := os.Stat(n.Path("data/nats/damaged")); err == nil {
			t.Errorf("damage %d: %s has kept the damaged files", i, n.Name)
		}
	}
	s.audit(s.nodes[0])
}
