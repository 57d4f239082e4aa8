package bench

import (
	"fmt"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/skein/skein/client"
	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/internal/testsupport/standin"
	"github.com/skein/skein/internal/testsupport/testport"
	"github.com/skein/skein/protocol"
)

// BenchmarkRateLimit queues 500 goals for a model that allows 10 requests a second and takes 150 ms,
// and runs a live goal every four seconds meanwhile. Each case takes a minute. Use -benchtime 1x.
func BenchmarkRateLimit(b *testing.B) {
	if rig.Binary() == "" {
		b.Setenv(rig.BinaryVariable, buildSkein(b))
	}
	for _, test := range []struct {
		name, keys string
		headers    bool
		nodes      int
	}{
		{"configured", "requests_per_minute = 600", false, 1},
		{"headers", "", true, 1},
		{"refusals", "", false, 1},
		{"two-at-once", "max_concurrent = 2", false, 1},
		{"cluster-configured", "requests_per_minute = 600", false, 3},
		{"cluster-refusals", "", false, 3},
	} {
		b.Run(test.name, func(b *testing.B) {
			const goals, perSecond = 500, 10
			var requests, answers atomic.Int64
			limited := standin.RateLimited(perSecond, test.headers, func(standin.Request) standin.Reply {
				answers.Add(1)
				return standin.Reply{Text: "Done.", Delay: 150 * time.Millisecond}
			})
			model := httptest.NewServer(standin.Handler(func(r standin.Request) standin.Reply { requests.Add(1); return limited(r) }))
			defer model.Close()
			node := startNodes(b, test.nodes, fmt.Sprintf("[model]\nname = 'stand-in'\nbase_url = '%s/v1'\n%s\n", model.URL, test.keys))
			c, conn := node.Client(), node.Conn()
			live := func() time.Duration { return timed(func() { rig.Must(c.Run(b.Context(), client.Goal{Text: "Hi."})) }) }
			alone := min(live(), live(), live())

			requests.Store(0)
			answers.Store(0)
			began := time.Now()
			for range goals {
				rig.Check(b, conn.Publish(protocol.SubjectGoals, []byte("Do it.")))
			}
			var waits []time.Duration
			for answers.Load() < int64(goals+len(waits)) {
				if time.Sleep(10 * time.Millisecond); time.Since(began) > time.Duration(len(waits)+1)*4*time.Second {
					waits = append(waits, live()-alone)
				}
			}
			b.ReportMetric(100*float64(answers.Load())/time.Since(began).Seconds()/perSecond, "%-of-rate")
			b.ReportMetric(float64(requests.Load())/float64(answers.Load()), "requests/goal")
			b.ReportMetric(slices.Max(waits).Seconds()*1000, "longest-live-wait-ms")
			b.Log("live waits:", waits)
			reportMedian(b, waits, "live-wait-ms")
		})
	}
}

// startNodes starts a node, or a cluster of several, and returns the first.
func startNodes(b *testing.B, count int, config string) *rig.Node {
	var nodes []*rig.Node
	peers := testport.Addresses(count)
	for i, route := range peers {
		name, own := fmt.Sprint("n", i), config
		if count > 1 {
			own = fmt.Sprintf("listen = %q\n%s[cluster]\nname = %q\nlisten = %q\npeers = %s\n", testport.Address(), config, name, route, protocol.Marshal(peers))
		}
		node := rig.NewNode(b, name, own)
		node.Env = []string{"SKEIN_CLUSTER_SECRET=one secret for all the nodes"}
		node.Launch()
		nodes = append(nodes, node)
	}
	for _, node := range nodes {
		node.AwaitReady()
	}
	return nodes[0]
}
