package cluster

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/skein/skein/client"
	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/protocol"
)

// BenchmarkFailover signals each node in turn, while 24 threads write ten times a second at most.
// moved-s is the time until the last of its threads has made a call on another node, and
// stall-s the longest that any thread went without a call. Each is the median, and max- the worst.
func BenchmarkFailover(b *testing.B) {
	for name, signal := range map[string]syscall.Signal{"SIGKILL": syscall.SIGKILL, "SIGTERM": syscall.SIGTERM} {
		b.Run(name, func(b *testing.B) {
			s := startSite(b)
			s.slow(100 * time.Millisecond)
			var moved, stalled []float64
			for i := 0; b.Loop(); i++ {
				move, stall := s.failOver(s.nodes[i%len(s.nodes)], signal)
				moved, stalled = append(moved, move.Seconds()), append(stalled, stall.Seconds())
			}
			for unit, times := range map[string][]float64{"moved-s": moved, "stall-s": stalled} {
				slices.Sort(times)
				b.ReportMetric(times[len(times)/2], unit)
				b.ReportMetric(slices.Max(times), "max-"+unit)
			}
		})
	}
}

func (s *site) failOver(victim *rig.Node, signal syscall.Signal) (moved, stalled time.Duration) {
	const threads = 24
	ctx, c := rig.Patient(s.tb), s.without(victim)[0].Client()
	clear(s.goals)
	for range threads {
		id := protocol.NewID()
		s.goals[id] = 50_000
		rig.Must(c.Submit(ctx, client.Goal{ID: id, Text: goal(id, s.goals[id])}))
	}
	awaitCalls := func(after time.Time) {
		rig.Eventually(s.tb, func() error {
			called := map[string]bool{}
			for _, call := range s.record() {
				if call.at.After(after) {
					called[call.Thread] = true
				}
			}
			return rig.Unless(len(called) >= threads, "%d threads move", len(called))
		})
	}
	awaitCalls(time.Now())
	signalled := time.Now()
	victim.Signal(signal)
	<-victim.Exited
	awaitCalls(time.Now().Add(time.Second))

	last := map[string]call{}
	for _, call := range s.record() {
		if before, found := last[call.Thread]; found && call.at.After(signalled) {
			stalled = max(stalled, call.at.Sub(before.at))
			if before.node == victim.Name && call.node != victim.Name {
				moved = max(moved, call.at.Sub(signalled))
			}
		}
		last[call.Thread] = call
	}
	s.eachGoal(func(id string) error { _, err := c.Stop(ctx, id); return err })
	victim.Start()
	awaitEven(s.nodes...)
	return moved, stalled
}

// scripted starts one node, or a cluster of three, whose model is a script.
func scripted(b *testing.B, count int, script, more string) []*rig.Node {
	config := "[model]\nprovider = 'script'\nscript = 'script.json'\n" + more
	nodes := []*rig.Node{newNode(b, "single", "listen = '127.0.0.1:0'\n"+config)}
	if count > 1 {
		nodes = members(b, func(string) string { return config })
	}
	for _, n := range nodes {
		n.Write("script.json", script)
	}
	startAll(nodes...)
	return nodes
}

// rate keeps some runs going on the nodes, and returns how many end each second once that has settled.
func rate(b *testing.B, nodes []*rig.Node, atOnce int) float64 {
	const warmUp, window = 3 * time.Second, 10 * time.Second
	ctx, cancel := context.WithCancel(b.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	var ended atomic.Int64
	for _, n := range nodes {
		c := n.Client()
		for range atOnce / len(nodes) {
			running.Go(func() {
				for ; ctx.Err() == nil; ended.Add(1) {
					if err := completed(c.Run(ctx, client.Goal{Text: "question"})); err != nil && ctx.Err() == nil {
						b.Error(err)
						return
					}
				}
			})
		}
	}
	time.Sleep(warmUp)
	before, began := ended.Load(), time.Now()
	time.Sleep(window)
	return float64(ended.Load()-before) / time.Since(began).Seconds()
}

// BenchmarkAgent10 has ten replies of 400 bytes that each call a tool for 200, and a last reply.
func BenchmarkAgent10(b *testing.B) {
	text := func(bytes int) (text string) {
		for len(text) < bytes {
			text += rand.Text()
		}
		return text[:bytes]
	}
	var replies []string
	for n := range 10 {
		replies = append(replies, fmt.Sprintf(`{"text": %q, "calls": [{"name": "step", "arguments": {"n": %d}}]}`, text(400), n))
	}
	script := fmt.Sprintf(`{"replies": [%s, {"text": %q}], "actions": {"step": %q}}`, strings.Join(replies, ","), text(400), text(200))
	for _, count := range []int{1, 3} {
		for _, atOnce := range []int{66, 1023} {
			b.Run(fmt.Sprintf("nodes=%d/clients=%d", count, atOnce), func(b *testing.B) {
				b.ReportMetric(rate(b, scripted(b, count, script, ""), atOnce), "runs/s")
			})
		}
	}
}

// BenchmarkScaling has the limit be max_concurrent, on a model that takes a second.
func BenchmarkScaling(b *testing.B) {
	rates := map[int]float64{}
	for _, count := range []int{1, 3} {
		nodes := scripted(b, count, `{"replies": [{"text": "Done.", "delay": "1s"}]}`, "max_concurrent = 32\n")
		rates[count] = rate(b, nodes, 768)
		b.ReportMetric(rates[count], fmt.Sprintf("runs/s-on-%d", count))
		for _, n := range nodes {
			n.Kill()
		}
	}
	b.ReportMetric(rates[3]/rates[1], "times")
}
