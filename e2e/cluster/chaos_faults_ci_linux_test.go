//go:build ci

package cluster

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/natsconf"
)

// faultKind is something that docs/cluster.md promises to survive. When inject returns, the cause is gone and every node's process is running.
type faultKind struct {
	name   string
	inject func(*chaos)
	// mayOverlap says that the promise holds even if the cluster has not recovered from the fault before.
	mayOverlap bool
}

var faultKinds = []faultKind{
	{"rolling upgrade or restart", (*chaos).rollingUpgrade, false},
	{"kill", (*chaos).killNodes, true},
	{"freeze", (*chaos).freezeNodes, true},
	{"cut", (*chaos).cutNetwork, true},
	{"full disk", (*chaos).fillDisk, true},
	{"empty disk", (*chaos).emptyDisk, false},
	{"flipped bit", (*chaos).damageFile, false},
	{"change of configuration", (*chaos).changeConfig, false},
}

// drawFaults deals from shuffled decks, so that even a short round has every kind.
func drawFaults(seed uint64, count int, upgradeFirst bool) (drawn []faultKind) {
	random := rand.New(rand.NewPCG(seed, 0))
	for len(drawn) < count {
		deck := slices.Clone(faultKinds)
		rest := deck
		if upgradeFirst && len(drawn) == 0 {
			rest = deck[1:]
		}
		random.Shuffle(len(rest), func(i, j int) { rest[i], rest[j] = rest[j], rest[i] })
		drawn = append(drawn, deck...)
	}
	return drawn[:count]
}

// shuffled returns the nodes in a random order.
func (c *chaos) shuffled() (nodes []*rig.Node) {
	for _, i := range c.random.Perm(len(c.nodes)) {
		nodes = append(nodes, c.nodes[i])
	}
	return nodes
}

// victims returns one node as a rule, and sometimes so many that the quorum is lost.
func (c *chaos) victims() []*rig.Node {
	victims := c.shuffled()[:[]int{1, 1, 1, 1, 2, 3}[c.random.IntN(6)]]
	c.aimAtWrite(victims[0])
	return victims
}

func (c *chaos) pause(atMost time.Duration) {
	time.Sleep(time.Duration(c.random.Int64N(int64(atMost))))
}

// aimAtWrite returns as soon as the tool gets a call from a node, so that a fault finds that call in flight.
// It gives up after a moment, since the node may have no work.
func (c *chaos) aimAtWrite(n *rig.Node) {
	fromNode := func(c call) bool { return c.node == n.Name }
	for seen, start := len(c.record()), time.Now(); time.Since(start) < 2*time.Second && !slices.ContainsFunc(c.record()[seen:], fromNode); {
		time.Sleep(20 * time.Millisecond)
	}
}

// outage lets a fault last for up to a little more than a lease. If the other nodes
// are a healthy majority, it sometimes lasts until they have finished all the work by themselves.
func (c *chaos) outage(leavesMajority bool) {
	c.tb.Helper()
	if long := c.random.IntN(3) == 0; long && leavesMajority && c.settled {
		c.awaitProgress()
		c.note("  the others have carried on")
	} else {
		c.pause(8 * time.Second)
	}
	c.note("  the fault ends")
}

func (c *chaos) killNodes() {
	victims := c.victims()
	for _, n := range victims {
		c.note("  kill %s", n.Name)
		c.crash(n)
	}
	c.outage(len(victims) == 1)
	for _, n := range victims {
		n.Launch()
	}
}

// crash kills a node, which must have been running.
func (c *chaos) crash(n *rig.Node) {
	n.Kill()
	if state := n.Process.ProcessState; state.Sys().(syscall.WaitStatus).Signal() != syscall.SIGKILL {
		c.tb.Fatalf("%s has exited by itself: %v", n.Name, state)
	}
}

func (c *chaos) freezeNodes() {
	victims := c.victims()
	for _, n := range victims {
		c.note("  freeze %s", n.Name)
		n.Signal(syscall.SIGSTOP)
	}
	c.outage(len(victims) == 1)
	for _, n := range victims {
		n.Signal(syscall.SIGCONT)
	}
}

// cutNetwork separates a node from one or both of the others, in one direction or both. It still reaches the clients, the model and the tool.
func (c *chaos) cutNetwork() {
	nodes := c.shuffled()
	others := nodes[1 : 2+min(1, c.random.IntN(3))]
	directions := [][]string{{"input", "output"}, {"input", "output"}, {"input"}, {"output"}}[c.random.IntN(4)]
	c.aimAtWrite(nodes[0])
	c.note("  cut the %v of %s, with %s and %d more", directions, nodes[0].Name, others[0].Name, len(others)-1)
	heal := cut(nodes[0], others, directions...)
	c.outage(len(others) == 2)
	heal()
}

const diskSize = "size=2g"

// mountEmptyDisk puts a new file system in the place of a node's data folder. It is in memory, where a sync costs nothing.
func mountEmptyDisk(n *rig.Node) {
	unmountDisk(n)
	rig.Check(n.TB, os.MkdirAll(n.Path("data"), 0o700))
	rig.Check(n.TB, syscall.Mount("tmpfs", n.Path("data"), "tmpfs", 0, diskSize+",mode=700"))
}

func unmountDisk(n *rig.Node) { _ = syscall.Unmount(n.Path("data"), syscall.MNT_DETACH) } // there may be none

// fillDisk shrinks a node's disk to what is in use.
func (c *chaos) fillDisk() {
	n := c.shuffled()[0]
	resize := func(size string) error { return syscall.Mount("", n.Path("data"), "", syscall.MS_REMOUNT, size) }
	c.awaitReady(n)
	const failure = "this node stores nothing until the disk takes writes again"
	before := strings.Count(n.Log(), failure)
	const recovery = "the disk takes writes again; NATS has restarted"
	recovered := strings.Count(n.Log(), recovery)
	c.aimAtWrite(n)
	c.note("  fill the disk of %s", n.Name)
	c.await(func() error {
		var disk syscall.Statfs_t
		rig.Check(c.tb, syscall.Statfs(n.Path("data"), &disk))
		err := resize(fmt.Sprint("nr_blocks=", disk.Blocks-disk.Bfree)) // it fails if the node has written since
		return rig.Unless(strings.Count(n.Log(), failure) > before, "no write of %s has failed: %v", n.Name, err)
	})
	c.outage(true)
	rig.Check(c.tb, resize(diskSize))
	c.await(func() error {
		select {
		case <-n.Exited:
			if !strings.Contains(n.Log(), natsconf.ErrStuck.Error()) {
				return fmt.Errorf("%s has exited, and does not say why", n.Name)
			}
			c.note("  start %s again, as its service manager would", n.Name)
			n.Launch()
		default:
			if strings.Count(n.Log(), recovery) == recovered {
				return fmt.Errorf("%s has not resumed", n.Name)
			}
		}
		return nil
	})
}

// takeDown stops a node or kills it.
func (c *chaos) takeDown(n *rig.Node) (cleanly bool) {
	c.aimAtWrite(n)
	if cleanly = c.random.IntN(2) == 0; cleanly {
		c.note("  stop %s", n.Name)
		n.Stop()
	} else {
		c.note("  kill %s", n.Name)
		c.crash(n)
	}
	return cleanly
}

func (c *chaos) emptyDisk() {
	n := c.shuffled()[0]
	c.takeDown(n)
	mountEmptyDisk(n)
	n.Launch()
}

// damageFile flips a bit in a stream, a Raft log or the index. After a clean stop, it may be in any of JetStream's files.
func (c *chaos) damageFile() {
	n := c.shuffled()[0]
	places := []string{"/streams/*/msgs/*.blk", "/streams/*/msgs/*.blk", "/_js_/*/msgs/*.blk", "/thread-index.db"}
	if c.takeDown(n) {
		places = append(places, "/streams/*/meta.*", "/streams/*/msgs/index.db", "/_js_/*/*.idx", "/_js_/*/snapshots/*")
	}
	place := places[c.random.IntN(len(places))]
	var files []string
	rig.Check(c.tb, filepath.Walk(n.Path("data"), func(path string, info fs.FileInfo, err error) error {
		names := strings.Split(path, "/")
		end := "/" + strings.Join(names[max(0, len(names)-strings.Count(place, "/")):], "/")
		if err == nil && rig.Must(filepath.Match(place, end)) && info.Size() > 0 {
			files = append(files, path)
		}
		return err
	}))
	if len(files) > 0 {
		file := files[c.random.IntN(len(files))]
		data := rig.Must(os.ReadFile(file))
		bit := c.random.IntN(8 * len(data))
		data[bit/8] ^= 1 << (bit % 8)
		rig.Check(c.tb, os.WriteFile(file, data, 0o600))
		c.note("  flip bit %d of byte %d of %d in %s", bit%8, bit/8, len(data), strings.TrimPrefix(file, n.Dir+"/"))
	} else {
		c.note("  no file matches %s, so this was only a restart", place)
	}
	n.Launch()
}

// rollingUpgrade restarts one node at a time on the binary under test, which they may be running already.
func (c *chaos) rollingUpgrade() {
	upgrades := c.nodes[0].Binary != rig.Binary()
	for _, n := range c.shuffled() {
		c.note("  stop %s", n.Name)
		n.Stop()
		if upgrades {
			n.Binary = rig.Binary()
			appendConfig(n, tickSchedule)
		}
		n.Launch()
		c.awaitReady(n)
	}
	if upgrades {
		c.load.useAllFeatures()
	}
}

func appendConfig(n *rig.Node, tables string) { n.Write("skein.toml", n.Read("skein.toml")+tables) }

// changeConfig adds an agent and changes the model's settings, on one node after another. The agent gets goals once the first node has it.
func (c *chaos) changeConfig() {
	agent := fmt.Sprint("agent", c.random.Uint32())
	for i, n := range c.shuffled() {
		c.note("  reload %s with %s", n.Name, agent)
		n.Write("skein.toml", strings.Replace(n.Read("skein.toml"), `name = "standin`, `name = "standin-next`, 1))
		appendConfig(n, fmt.Sprintf("[agents.%s]\ninstructions = 'Be brief.'\n", agent))
		n.Signal(syscall.SIGHUP)
		if i == 0 {
			c.await(func() error {
				status, err := c.load.status()
				return rig.Unless(slices.Contains(status.ConfigDiffers, "agents."+agent), "the status does not name %s: %v %v", agent, status.ConfigDiffers, err)
			})
			c.load.useAgent(agent)
		}
		c.pause(1500 * time.Millisecond)
	}
}
