package bench

import (
	"flag"
	"sync"
	"testing"
	"time"

	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/protocol"
)

var retentionRate = flag.Int("retention-rate", 100, "how many runs a second BenchmarkRetention starts")

// BenchmarkRetention starts runs of agent-10 at a steady rate for as long as -soak says, and keeps threads and then their ids
// for a twentieth of that. It reports the heap and the data folder's size in each fifth. Use -benchtime 1x.
func BenchmarkRetention(b *testing.B) {
	const fifths = 5
	workload, rate := Agent10(), *retentionRate
	config := workload.Config(b.TempDir())
	config.Retention = protocol.Duration(*soakTime / 20)
	config.IDRetention = config.Retention
	r := start(b, config, workload.Tool())
	var running sync.WaitGroup
	began, each := time.Now(), int(soakTime.Seconds())*rate/fifths
	for fifth := range fifths {
		// Blocks and caches come and go, so the least of many samples shows what stays.
		heap, disk := liveHeap(), folderBytes(config.Data)
		for n := range each {
			time.Sleep(time.Until(began.Add(time.Duration(fifth*each+n) * time.Second / time.Duration(rate))))
			running.Go(func() {
				if err := r.runAgent10(b.Context()); err != nil {
					b.Error(err)
				}
			})
			if n%(each/10) == 0 {
				heap, disk = min(heap, liveHeap()), min(disk, folderBytes(config.Data))
			}
		}
		messages := map[string]uint64{}
		for _, stream := range rig.Must(r.Client.Status(b.Context())).Streams {
			if stream.Messages > 0 {
				messages[stream.Name] = stream.Messages
			}
		}
		b.Logf("up to run %d: %.1f MB of heap, %.1f MB of disk, messages %v", (fifth+1)*each, heap/1e6, disk/1e6, messages)
		b.ReportMetric(heap/1e6, "heap-MB")
		b.ReportMetric(disk/1e6, "disk-MB")
	}
	running.Wait()
}
