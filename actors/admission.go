package actors

import (
	"sync"
	"time"

	"github.com/skein/skein/protocol"
)

const (
	// The memory limit for events is bytesPerThread times max_threads, and at least minBytes.
	bytesPerThread = 64 << 10
	minBytes       = 32 << 20
	// One thread counts for at most 1/fewestToFill of the limit, so a single huge thread cannot block the others.
	fewestToFill = 16
	// Batch threads leave one part in spareParts of the limits to interactive ones.
	spareParts = 10
	// batchClaimTime is how long a refused batch goal has a claim on the last place. Queued goals ask more often.
	batchClaimTime = time.Second
)

// load is a number of thread actors, and the bytes of events that they hold.
type load struct{ threads, bytes int }

// admission limits a node's load. All partitions share it.
type admission struct {
	// Batch goals are admitted up to batchLimit, and others up to limit.
	limit, batchLimit load

	mutex      sync.Mutex
	all, batch load
	// batchRefused is when a batch goal was last refused.
	batchRefused time.Time
}

// reservation is one actor's share of the admission limits. It is safe for concurrent use.
type reservation struct {
	admission *admission
	bytes     int
	batch     bool
	left      bool
}

func newAdmission(maxThreads int) *admission {
	maxBytes := max(minBytes, min(maxThreads, 1<<30)*bytesPerThread)
	return &admission{
		limit:      load{maxThreads, maxBytes},
		batchLimit: load{max(maxThreads-max(maxThreads/spareParts, 1), 1), maxBytes - maxBytes/spareParts},
	}
}

// reserve admits an actor for a command. Only commands that start new work can be refused.
func (r *admission) reserve(c Command) (*reservation, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	p := &reservation{admission: r}
	if c.startsWork() {
		if c.Goal != nil {
			p.bytes, p.batch = len(c.Goal.Text)+len(c.Goal.OutputSchema), c.Goal.Priority == protocol.PriorityBatch
		}
		if err := r.check(p.batch); err != nil {
			if p.batch {
				r.batchRefused = time.Now()
			}
			return nil, err
		}
	}
	p.count(1)
	return p, nil
}

// check says why new work cannot be admitted, if it cannot. Neither priority can keep the other out.
func (r *admission) check(batch bool) error {
	const advice = "ask again later, or publish to " + protocol.SubjectGoals + ", which queues"
	used, limit, whose := r.all, r.limit, "max_threads allows"
	switch {
	case batch && r.batch.threads > 0:
		limit, whose = r.batchLimit, "max_threads allows for batch work"
	case !batch && r.batch.threads > 0 && r.limit.threads > 1:
		// Batch threads can pass their limit by growing, spawning or waking. That is not held against other goals.
		used.threads -= max(r.batch.threads-r.batchLimit.threads, 0)
		used.bytes -= max(r.batch.bytes-r.batchLimit.bytes, 0)
	case !batch && r.batch.threads == 0 && time.Since(r.batchRefused) < batchClaimTime:
		used.threads++
	}
	switch {
	case used.threads >= limit.threads:
		return protocol.ErrBusy.Errorf("%d threads are in flight, which is all that %s; %s", used.threads, whose, advice)
	case used.bytes >= limit.bytes:
		return protocol.ErrBusy.Errorf("the threads in flight have %d MiB of events, which is all that %s; %s", used.bytes>>20, whose, advice)
	}
	return nil
}

func (r *admission) count() int {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.all.threads
}

// count adds the reservation to the load, or with a sign of -1 takes it away. The caller holds the mutex.
func (p *reservation) count(sign int) {
	r := p.admission
	r.all = load{r.all.threads + sign, r.all.bytes + sign*p.bytes}
	if p.batch {
		r.batch = load{r.batch.threads + sign, r.batch.bytes + sign*p.bytes}
	}
}

// update notes how many bytes the thread's events have in all, and its priority, which only its log may show.
func (p *reservation) update(bytes int, priority protocol.Priority) {
	r := p.admission
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if !p.left {
		p.count(-1)
		p.bytes, p.batch = max(p.bytes, min(bytes, r.limit.bytes/fewestToFill)), p.batch || priority == protocol.PriorityBatch
		p.count(1)
	}
}

func (p *reservation) release() {
	r := p.admission
	r.mutex.Lock()
	defer r.mutex.Unlock()
	p.left = true
	p.count(-1)
}
