package sandbox

import (
	"runtime"
	"time"

	"github.com/skein/skein/internal/sandbox/wire"
)

type limits struct {
	shared, alone, step wire.Terms
	// trials and steps are how many workers of their own may compute at once.
	trials, steps int
	// spread is how many shared workers a source may have for speed's sake. It gets more for memory's.
	spread int
	// A shared worker takes no more runs once it has this many, or has been sent this much for them.
	runs, bytes int
	// idle is how long a worker without runs is kept.
	idle time.Duration
}

func defaultLimits() limits {
	cores := runtime.GOMAXPROCS(0)
	return limits{
		// Other runs wait while one computes in a shared worker, so a slow one is sent to its trial early.
		shared: wire.Terms{Role: wire.Shared, CPUMillis: 500, MemoryMiB: 512},
		alone:  wire.Terms{Role: wire.Alone, CPUMillis: 2000, MemoryMiB: 512},
		step:   wire.Terms{Role: wire.Step, CPUMillis: 30_000, MemoryMiB: 256},
		trials: max(2, cores),
		steps:  max(4, cores),
		spread: max(1, cores/2), // the node needs over twice the time that its workers do
		runs:   4096,
		bytes:  96 << 20,
		idle:   5 * time.Minute,
	}
}
