//go:build ci

package cluster

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/skein/skein/e2e/rig"
)

var (
	firstSeed  = flag.Uint64("seed", 1, "TestChaos: the first seed; an odd seed's cluster begins on the last release")
	seedCount  = flag.Uint64("seeds", 1, "TestChaos: how many seeds to run, each on a new cluster")
	faultCount = flag.Int("faults", len(faultKinds), "TestChaos: the number of faults for each seed")
)

// TestChaos puts a cluster under a mixed load through random faults, and then audits all that it has acknowledged.
// A seed fixes the faults, their victims and their lengths, but not what the nodes are doing at those moments.
func TestChaos(t *testing.T) {
	t.Parallel()
	for seed := *firstSeed; seed < *firstSeed+*seedCount; seed++ {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			t.Parallel()
			if isolated(t) {
				runChaos(t, seed)
			}
		})
	}
}

// chaos is one seed's cluster, with its load.
type chaos struct {
	*site
	seed uint64
	load *load
	// random is the current fault's own source, so that no fault changes what later ones draw.
	random *rand.Rand
	// settled says that the cluster had recovered when the current fault began.
	settled bool
	// history has a line for each step of each fault.
	history strings.Builder
}

func runChaos(t *testing.T, seed uint64) {
	c, finished := &chaos{site: newNetworkSite(t), seed: seed, settled: true}, false
	fromRelease := seed%2 == 1
	for _, n := range c.nodes {
		mountEmptyDisk(n)
		t.Cleanup(func() { unmountDisk(n) })
		if fromRelease {
			n.Binary = released(t)
		} else {
			appendConfig(n, tickSchedule)
		}
	}
	t.Cleanup(func() {
		if !finished || t.Failed() {
			c.keepEvidence()
		}
	})
	startAll(c.nodes...)
	c.load = startLoad(t, c.site, seed)
	if !fromRelease {
		c.load.useAllFeatures()
	}
	c.awaitProgress()

	for i, kind := range drawFaults(seed, *faultCount, fromRelease) {
		c.random = rand.New(rand.NewPCG(seed, uint64(i+1)))
		// Some faults strike while the cluster is still recovering from the one before.
		if overlaps := c.random.IntN(3) == 0; overlaps && kind.mayOverlap {
			c.pause(3 * time.Second)
		} else {
			c.settle()
		}
		c.note("fault %d: %s", i+1, kind.name)
		kind.inject(c)
		c.settled = false
		if t.Failed() {
			break
		}
	}
	c.settle()
	c.audit()
	finished = true
}

func (c *chaos) note(format string, args ...any) {
	line := time.Now().Format("15:04:05.000 ") + fmt.Sprintf(format, args...) + "\n"
	c.history.WriteString(line)
	_, _ = fmt.Fprintf(c.tb.Output(), "seed %d %s", c.seed, line)
}

// await is rig.Eventually at a pace that costs little CPU.
func (c *chaos) await(try func() error) {
	c.tb.Helper()
	rig.Eventually(c.tb, func() error {
		err := try()
		if err != nil {
			time.Sleep(150 * time.Millisecond)
		}
		return err
	})
}

// awaitReady returns once the nodes say that it is safe to take another one down.
func (c *chaos) awaitReady(nodes ...*rig.Node) {
	c.tb.Helper()
	for _, n := range nodes {
		c.await(func() error {
			select {
			case <-n.Exited:
				c.tb.Fatalf("%s has exited by itself: %v", n.Name, n.Process.ProcessState)
			default:
			}
			if n.Binary != rig.Binary() { // the last release has no /readyz
				return rig.Unless(n.IsReady(), "%s is not ready", n.Name)
			}
			ctx, cancel := context.WithTimeout(c.tb.Context(), 4*attemptTime)
			defer cancel()
			status, body, err := request(ctx, n, "", "GET /readyz", "")
			return rig.Unless(status == http.StatusOK, "%s is not ready: %d %s %v", n.Name, status, body, err)
		})
	}
}

// awaitProgress returns once every job so far, and one more, has finished. So a later fault cannot rescue a thread that is stuck.
func (c *chaos) awaitProgress() {
	c.tb.Helper()
	next := c.load.nextJob()
	c.await(func() error { return c.load.finishedThrough(next) })
}

// settle requires that the cluster recovers by itself.
func (c *chaos) settle() {
	c.tb.Helper()
	if !c.settled {
		c.awaitReady(c.nodes...)
		c.note("all are ready")
		c.awaitProgress()
		c.awaitReady(c.nodes...)
		c.settled = true
	}
}

// keepEvidence copies the nodes' folders, with a dump of their goroutines at the end of each log.
func (c *chaos) keepEvidence() {
	dir := rig.Must(os.MkdirTemp("", fmt.Sprint("skein-chaos-seed", c.seed, "-")))
	defer c.tb.Logf("The faults, and the nodes' logs and data, are in %s. To repeat:\n\tgo test -tags ci -timeout 0 ./e2e/cluster -run TestChaos -v -seed %d -faults %d", dir, c.seed, *faultCount)
	_ = os.WriteFile(filepath.Join(dir, "faults"), []byte(c.history.String()), 0o600) // the test's output has them too
	for _, n := range c.nodes {
		if n.Process != nil {
			_, _ = n.Process.Process.Signal(syscall.SIGQUIT), n.Process.Process.Signal(syscall.SIGCONT) // it may have exited
		}
	}
	for _, n := range c.nodes {
		if n.Process != nil {
			<-n.Exited
		}
		if err := os.CopyFS(filepath.Join(dir, n.Name), os.DirFS(n.Dir)); err != nil {
			c.tb.Log(err)
		}
		n.Write("log", "")
	}
}
