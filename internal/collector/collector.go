// Package collector tunes Go's garbage collector for a process that serves a node.
// Only skein's own programs use it. One that embeds package skein keeps its own settings.
package collector

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

const (
	// extraBytes is how much more garbage may gather between collections. A busy node has a small
	// live heap, so by default it would collect eight times a second and lose a tenth of its throughput.
	extraBytes = 32 << 20
	// leastHeap is the runtime's smallest heap target, which it multiplies by GOGC too.
	leastHeap = 4 << 20
)

// Tune adds extraBytes to the heap target, unless GOGC is set. Later calls do nothing.
func Tune() {
	if os.Getenv("GOGC") == "" {
		once.Do(adjust)
	}
}

var once sync.Once

// adjust runs again after each collection, since a fixed higher GOGC would also multiply a large heap.
func adjust() {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}, {Name: "/gc/scan/globals:bytes"}}
	metrics.Read(samples)
	var base uint64 // what GOGC is a percentage of
	for _, sample := range samples {
		base += sample.Value.Uint64()
	}
	debug.SetGCPercent(int(100 + 100*extraBytes/max(base, leastHeap)))
	runtime.AddCleanup(new(*byte), func(struct{}) { adjust() }, struct{}{})
}
