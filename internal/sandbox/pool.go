package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/kernel/hostcall"
	"github.com/skein/skein/internal/sandbox/wire"
)

const (
	// backlog is how many runs must wait for their turn in each of a source's workers before it gets another.
	backlog = 16
	// After a worker runs short of memory, the workers of its source are capped at the number of runs
	// that it kept, for capDuration. minRunCap stops one large run from forcing a worker for each of the others.
	capDuration = time.Minute
	minRunCap   = 16
)

// Options are those of a Pool.
type Options struct {
	// Logger reports lost workers and missing protections. By default nothing is logged.
	Logger *slog.Logger
}

// Pool is a node's workers. It starts none until one is needed.
type Pool struct {
	log                 *slog.Logger
	limits              limits
	program             executable
	isolatedRuns, steps *semaphore.Weighted
	spare               spare
	protectionsLogged   sync.Once

	ctx     context.Context
	stop    context.CancelFunc
	working sync.WaitGroup

	mu      sync.Mutex
	lastID  uint64
	sources map[string]*sourceWorkers
	retired map[string]bool
}

// sourceWorkers are the workers of one source, shared or not.
type sourceWorkers struct {
	shared, own []*handle
	// maxRuns limits the runs of a shared worker until the time cappedUntil.
	maxRuns     int
	cappedUntil time.Time
}

// NewPool returns a Pool, which must be closed.
func NewPool(options Options) *Pool { return newPool(options, defaultLimits()) }

func newPool(options Options, limits limits) *Pool {
	p := &Pool{
		log:          cmp.Or(options.Logger, slog.New(slog.DiscardHandler)),
		limits:       limits,
		program:      findExecutable(),
		isolatedRuns: semaphore.NewWeighted(int64(limits.isolatedRuns)),
		steps:        semaphore.NewWeighted(int64(limits.steps)),
		sources:      map[string]*sourceWorkers{},
		retired:      map[string]bool{},
	}
	p.ctx, p.stop = context.WithCancel(context.Background())
	return p
}

// Close ends all workers and waits for them. Runs that have not ended, and any
// that are started later, get a Fault of Unavailable.
func (p *Pool) Close() {
	p.mu.Lock()
	p.stop()
	p.mu.Unlock()
	p.working.Wait()
}

// Start starts or replays a run of source, and never blocks. Source that does not compile is a SourceFault.
func (p *Pool) Start(source events.Blob, run hostcall.Run, sink Sink) *Session {
	p.mu.Lock()
	var h *handle
	if run.Alone || run.Trace {
		h = p.open(p.limits.alone, source, run.Trace)
	} else {
		h = p.place(source)
	}
	return p.start(h, sink, &wire.Frame{Kind: wire.StartRun, Run: run})
}

// StartCode starts or replays a code step in a fresh worker, and never blocks.
func (p *Pool) StartCode(code hostcall.Code, sink Sink) *Session {
	p.mu.Lock()
	return p.start(p.open(p.limits.step, events.Blob{}, false), sink, &wire.Frame{Kind: wire.StartCode, Code: code})
}

// start is called with the locks of the pool and of h, and releases both.
func (p *Pool) start(h *handle, sink Sink, f *wire.Frame) *Session {
	defer h.mu.Unlock()
	p.lastID++
	f.ID = p.lastID
	p.mu.Unlock()
	return h.add(sink, f)
}

// Warm prepares a worker for source, and undoes Retire. Its error is the
// compiler's, unless it is ctx's or has ErrUnavailable in its chain.
func (p *Pool) Warm(ctx context.Context, source events.Blob) error {
	p.mu.Lock()
	delete(p.retired, source.Hash)
	h := p.place(source)
	if len(h.sessions) == 0 {
		h.idle.Reset(p.limits.idle)
	}
	h.mu.Unlock()
	p.mu.Unlock()
	select {
	case <-h.loaded:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-h.gone:
	}
	if h.exitFault.Blame == hostcall.SourceFault {
		return errors.New(h.exitFault.Detail)
	}
	return fmt.Errorf("%w: %s", ErrUnavailable, h.exitFault.Detail)
}

// Retire says that a source has been rolled back. Its runs go on, but one that
// waits for an isolated replay, or needs one later, gets a Fault of RolledBack.
func (p *Pool) Retire(sourceHash string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.retired[sourceHash] = true
	if workers := p.sources[sourceHash]; workers != nil {
		for _, h := range workers.own {
			if h.awaitsReplay {
				h.abandon()
			}
		}
	}
}

// place returns, locked, the shared worker for a new run of source. It prefers
// the oldest, so that the others fall idle and end when the load has passed.
func (p *Pool) place(source events.Blob) *handle {
	workers := p.sources[source.Hash]
	if workers == nil {
		return p.open(p.limits.shared, source, false)
	}
	maxRuns := p.limits.runs
	if workers.maxRuns > 0 && time.Now().Before(workers.cappedUntil) {
		maxRuns = workers.maxRuns
	}
	var best *handle
	fewest, candidates := 0, 0
	for _, h := range workers.shared {
		h.mu.Lock()
		if !h.closed && len(h.sessions) < maxRuns && h.bytes < p.limits.bytes {
			if h.busy < backlog {
				return h
			}
			if candidates++; best == nil || h.busy < fewest {
				best, fewest = h, h.busy
			}
		}
		h.mu.Unlock()
	}
	if candidates >= p.limits.maxShared {
		if best.mu.Lock(); !best.closed {
			return best
		}
		best.mu.Unlock()
	}
	return p.open(p.limits.shared, source, false)
}

// open returns a new worker, locked. The caller holds the pool's lock.
func (p *Pool) open(config wire.Config, source events.Blob, trace bool) *handle {
	h := &handle{
		pool: p, config: config, source: source.Hash, closed: config.Role != wire.Shared, writing: true,
		sessions: map[uint64]*Session{},
		loaded:   make(chan struct{}), gone: make(chan struct{}), wake: make(chan struct{}, 1),
	}
	h.mu.Lock()
	h.ctx, h.stop = context.WithCancel(p.ctx)
	h.idle = time.AfterFunc(p.limits.idle, h.closeIfIdle)
	if config.Role == wire.Step {
		h.slots = p.steps
	} else {
		p.register(h, source, trace)
	}
	if p.ctx.Err() == nil {
		p.working.Go(h.supervise)
	} else {
		go h.supervise()
	}
	return h
}

// register makes h a worker of source.
func (p *Pool) register(h *handle, source events.Blob, trace bool) {
	workers := p.sources[source.Hash]
	if workers == nil {
		workers = &sourceWorkers{}
		p.sources[source.Hash] = workers
	}
	if h.config.Role == wire.Shared {
		workers.shared = append(workers.shared, h)
	} else {
		workers.own = append(workers.own, h)
		h.slots, h.awaitsReplay = p.isolatedRuns, !trace
	}
	if h.awaitsReplay && p.retired[source.Hash] {
		h.abandon()
	}
	h.out.Put(&wire.Frame{Kind: wire.Load, ID: wire.LoadID, Source: wire.Source{Blob: string(source.Data), Hash: source.Hash, Trace: trace}})
}

// forget takes an ended worker out of the pool, and reports whether its source is retired.
func (p *Pool) forget(h *handle) (retired bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if workers := p.sources[h.source]; workers != nil {
		same := func(other *handle) bool { return other == h }
		workers.shared, workers.own = slices.DeleteFunc(workers.shared, same), slices.DeleteFunc(workers.own, same)
		if len(workers.shared)+len(workers.own) == 0 {
			delete(p.sources, h.source)
		}
	}
	return p.retired[h.source]
}

// noteFull learns from a worker that is short of memory how many of its source's runs fit in one.
func (p *Pool) noteFull(h *handle, kept int) {
	p.log.Info("a worker is short of memory, so some of its runs move to another", "source", h.source, "kept", kept)
	p.mu.Lock()
	defer p.mu.Unlock()
	if workers := p.sources[h.source]; workers != nil {
		workers.maxRuns, workers.cappedUntil = min(max(kept, minRunCap), p.limits.runs), time.Now().Add(capDuration)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.close()
}

func (p *Pool) logProtections(protections []Protection) {
	p.protectionsLogged.Do(func() {
		for _, protection := range protections {
			if !protection.Active {
				p.log.Info("workers run without a protection", "protection", protection.Name, "reason", protection.Detail)
			}
		}
	})
}
