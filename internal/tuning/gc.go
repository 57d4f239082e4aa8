package tuning

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// leastGarbage is how much garbage may always gather between collections. A busy node has a small
	// live heap, so by default it would collect eight times a second and lose a tenth of its throughput.
	leastGarbage = 32 << 20
	// leastHeap is the runtime's smallest heap target, which it multiplies by GOGC too.
	leastHeap = 4 << 20
)

// setHeapTarget runs again after each collection. It lets half as much garbage gather as the collector has to scan. The default is
// as much as is live, but a large heap here is text and file buffers, which cost it nothing, or threads that wait for a model.
func setHeapTarget() {
	roots := read("/gc/scan/stack:bytes", "/gc/scan/globals:bytes")
	base := max(read("/gc/heap/live:bytes")+roots, leastHeap) // what GOGC is a percentage of
	garbage := max(leastGarbage, (read("/gc/scan/heap:bytes")+roots)/2, base/4)
	debug.SetGCPercent(int(100 * garbage / base))
	runtime.AddCleanup(new(*byte), func(struct{}) { setHeapTarget() }, struct{}{})
}

// read returns the sum of some of the runtime's metrics.
func read(names ...string) (sum uint64) {
	samples := make([]metrics.Sample, len(names))
	for i, name := range names {
		samples[i].Name = name
	}
	metrics.Read(samples)
	for _, sample := range samples {
		sum += sample.Value.Uint64()
	}
	return sum
}
