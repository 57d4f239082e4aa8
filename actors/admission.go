package actors

import (
	"sync"

	"github.com/skein/skein/protocol"
)

const (
	// The events of the threads in flight may have bytesPerThread for each of max_threads, or minBytes if that is more.
	bytesPerThread = 64 << 10
	minBytes       = 32 << 20
	// fewestToFill is how many threads it takes to use those bytes up, so that one huge thread holds up no other.
	fewestToFill = 16
)

// room counts a node's actors, and the events that they keep in memory. All partitions share it.
type admission struct {
	most, maxBytes int

	mutex          sync.Mutex
	threads, bytes int
}

// place is one actor's part of a room. Any goroutine may use it.
type reservation struct {
	admission *admission
	bytes     int
	left      bool
}

func newAdmission(maxThreads int) *admission {
	return &admission{most: maxThreads, maxBytes: max(minBytes, min(maxThreads, 1<<30)*bytesPerThread)}
}

// take counts an actor for a command. Only new work is refused.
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
