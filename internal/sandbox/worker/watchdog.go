package worker

import (
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"github.com/skein/skein/internal/sandbox/wire"
)

const (
	watchEvery = 20 * time.Millisecond
	// loadCPU bounds compiling a source.
	loadCPU       = 20 * time.Second
	maxStackBytes = 64 << 20
	// The interpreter makes much garbage and keeps little, so the collector lets
	// this much gather, or leastGCPercent of what is kept if that is more.
	garbageBytes   = 16 << 20
	leastGCPercent = 50
	// smallestHeap is the heap that the collector reckons with at the least.
	smallestHeap = 4 << 20
)

// A watchdog ends the process at a limit, since Go cannot stop one goroutine.
// It counts CPU time, so a worker that is starved or stopped does not exceed a limit.
type watchdog struct {
	config wire.Config
	memory uint64
	// computing is the word that the node reads after the worker's death.
	computing *atomic.Uint64
	// progress changes whenever the CPU limit starts afresh.
	progress atomic.Uint64
	active   chan struct{}

	sampling  sync.Mutex
	samples   [3]metrics.Sample
	gcPercent int
}

func newWatchdog(config wire.Config) (*watchdog, error) {
	currentRun, err := syscall.Mmap(wire.CurrentRunFD, 0, wire.CurrentRunBytes, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
	if err != nil {
		return nil, fmt.Errorf("mapping the memory shared with the node: %w", err)
	}
	if err := syscall.Close(wire.CurrentRunFD); err != nil {
		return nil, err
	}
	g := &watchdog{
		config:    config,
		memory:    uint64(config.MemoryMiB) << 20,
		computing: (*atomic.Uint64)(unsafe.Pointer(&currentRun[0])),
		active:    make(chan struct{}, 1),
		samples: [3]metrics.Sample{
			{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"},
		},
	}
	g.pace(0)
	debug.SetMemoryLimit(int64(g.memory))
	debug.SetMaxStack(maxStackBytes)
	go g.watch(os.Getppid())
	return g, nil
}

// dataLimit is the kernel's limit, for allocations that are too fast for the watchdog. It leaves room
// for threads' stacks and for address space that the heap has used and given back.
func (g *watchdog) dataLimit() uint64 { return 2*g.memory + 256<<20 }

// begin starts a run's turn.
func (g *watchdog) begin(id uint64) {
	g.computing.Store(id)
	g.renew()
	select {
	case g.active <- struct{}{}:
	default:
	}
}

func (g *watchdog) end() { g.computing.Store(0) }

// renew starts the CPU limit afresh. A code step has one limit for all of its
// turns, which is checked here too because watch may miss every short one.
func (g *watchdog) renew() {
	if g.config.Role != wire.Step {
		g.progress.Add(1)
	} else if cpuTime() > g.config.CPU() {
		syscall.Exit(wire.ExitCPU)
	}
}

// watch looks at the limits while runs compute, and sleeps while none does.
func (g *watchdog) watch(node int) {
	var progress uint64
	var since time.Duration
	for {
		time.Sleep(watchEvery)
		if os.Getppid() != node {
			syscall.Exit(0)
		}
		id, now, limit := g.computing.Load(), cpuTime(), g.config.CPU()
		if id == wire.LoadID {
			limit = loadCPU
		}
		if latest := g.progress.Load(); latest != progress {
			progress, since = latest, now
		}
		switch {
		case id == 0:
			<-g.active
		case now-since > limit:
			syscall.Exit(wire.ExitCPU)
		default:
			g.checkMemory()
		}
	}
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // fails only on bad arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// checkMemory ends the process if it holds more than its limit, garbage aside.
// It returns what the last collection found.
func (g *watchdog) checkMemory() uint64 {
	all, live := g.measure()
	// Only one huge allocation gets that far ahead of the collector. It counts even if it is garbage by now.
	over := live > g.memory || all > live+g.memory
	if !over && all > g.memory {
		runtime.GC()
		_, live = g.measure()
		over = live > g.memory
	}
	if over {
		syscall.Exit(wire.ExitMemory)
	}
	return live
}

func (g *watchdog) measure() (all, live uint64) {
	g.sampling.Lock()
	defer g.sampling.Unlock()
	metrics.Read(g.samples[:])
	objects, kept, stacks := g.samples[0].Value.Uint64(), g.samples[1].Value.Uint64(), g.samples[2].Value.Uint64()
	g.pace(kept)
	return objects + stacks, kept + stacks
}

func (g *watchdog) pace(kept uint64) {
	if percent := int(max(leastGCPercent, 100*garbageBytes/max(kept, smallestHeap))); percent != g.gcPercent {
		g.gcPercent = percent
		debug.SetGCPercent(percent)
	}
}
