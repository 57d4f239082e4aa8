package actors

import (
	"sync"

	"github.com/skein/skein/protocol"
)

const (
	// The memory limit for events is bytesPerThread times max_threads, and at least minBytes.
	bytesPerThread = 64 << 10
	minBytes       = 32 << 20
	// One thread counts for at most 1/fewestToFill of the limit, so a single huge thread cannot block the others.
	fewestToFill = 16
)

// admission limits how many thread actors a node runs, and how many bytes of events they hold. All partitions
// share it.
type admission struct {
	most, maxBytes int

	mutex          sync.Mutex
	threads, bytes int
}

// reservation is one actor's share of the admission limits. It is safe for concurrent use.
type reservation struct {
	admission *admission
	bytes     int
	left      bool
}

func newAdmission(maxThreads int) *admission {
	return &admission{most: maxThreads, maxBytes: max(minBytes, min(maxThreads, 1<<30)*bytesPerThread)}
}

// reserve admits an actor for a command. Only commands that start new work can be refused.
func (r *admission) reserve(c Command) (*reservation, error) {
	const advice = "ask again later, or publish to " + protocol.SubjectGoals + ", which queues"
	r.mutex.Lock()
	defer r.mutex.Unlock()
	p := &reservation{admission: r}
	switch {
	case !c.startsWork():
	case r.threads >= r.most:
		return nil, protocol.ErrBusy.Errorf("%d threads are in flight, which is max_threads; %s", r.most, advice)
	case r.bytes >= r.maxBytes:
		return nil, protocol.ErrBusy.Errorf("the threads in flight have %d MiB of events, which is all that max_threads allows; %s", r.bytes>>20, advice)
	case c.Goal != nil:
		p.bytes = len(c.Goal.Text) + len(c.Goal.OutputSchema)
	}
	r.threads++
	r.bytes += p.bytes
	return p, nil
}

func (r *admission) count() int {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.threads
}

// growTo notes how many bytes the thread's events have in all.
func (p *reservation) growTo(bytes int) {
	r := p.admission
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if more := min(bytes, r.maxBytes/fewestToFill) - p.bytes; more > 0 && !p.left {
		p.bytes += more
		r.bytes += more
	}
}

func (p *reservation) release() {
	r := p.admission
	r.mutex.Lock()
	defer r.mutex.Unlock()
	p.left = true
	r.threads--
	r.bytes -= p.bytes
}
