package tuning

import (
	"runtime"
	"runtime/debug"
	"time"
)

const (
	// A process is idle if it allocates less than idleBytes in idleTime.
	idleTime  = 400 * time.Millisecond
	idleBytes = 256 << 10
	// leastRelease is the least garbage that is worth a collection.
	leastRelease = 4 << 20
)

// ReleaseWhenIdle gives free memory back to the system whenever a burst of work has ended. The runtime
// would keep it for minutes, until its next collection. It never returns.
func ReleaseWhenIdle() {
	var before, released uint64
	for range time.Tick(idleTime) {
		allocated := read("/gc/heap/allocs:bytes")
		// The larger the heap, the more a collection costs, so the more must have been allocated since the last.
		if allocated-before < idleBytes && allocated-released > max(leastRelease, read("/gc/heap/live:bytes")) {
			runtime.GC() // it takes two collections to empty a sync.Pool
			debug.FreeOSMemory()
			released = allocated
		}
		before = allocated
	}
}
