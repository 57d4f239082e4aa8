package sandbox

import (
	"runtime"
	"time"

	"github.com/skein/skein/internal/sandbox/wire"
)

type limits struct {
	shared, alone, step wire.Config
	// isolatedRuns and steps are how many isolated runs, and how many code steps, may compute at once.
	isolatedRuns, steps int
	// maxShared is how many shared workers a source may have for throughput. It gets more if it needs the memory.
	maxShared int
	// A shared worker takes no more runs once it has this many, or has been sent this much for them.
	runs, bytes int
	// idle is how long a worker without runs is kept.
	idle time.Duration
}

func defaultLimits() limits {
	cores := runtime.GOMAXPROCS(0)
	return limits{
		// Other runs wait while one computes in a shared worker, so a slow one is moved to a worker of its own early.
		shared:       wire.Config{Role: wire.Shared, CPUMillis: 500, MemoryMiB: 512},
		alone:        wire.Config{Role: wire.Alone, CPUMillis: 2000, MemoryMiB: 512},
		step:         wire.Config{Role: wire.Step, CPUMillis: 30_000, MemoryMiB: 256},
		isolatedRuns: max(2, cores),
		steps:        max(4, cores),
		maxShared:    max(1, cores/2), // the node needs over twice the time that its workers do
		runs:         4096,
		bytes:        96 << 20,
		idle:         5 * time.Minute,
	}
}
