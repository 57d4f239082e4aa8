package actors

import (
	"sync"

	"github.com/skein/skein/protocol"
)

const (
	// The events of the threads in flight may have bytesPerThread for each of max_threads, or leastBytes if that is more.
	bytesPerThread = 64 << 10
	leastBytes     = 32 << 20
	// fewestToFill is how many threads it takes to use those bytes up, so that one huge thread holds up no other.
	fewestToFill = 16
)

// room counts a node's actors, and the events that they keep in memory. All partitions share it.
type room struct {
	most, mostBytes int

	mutex          sync.Mutex
	threads, bytes int
}

// place is one actor's part of a room. Any goroutine may use it.
type place struct {
	room  *room
	bytes int
	left  bool
}

func newRoom(maxThreads int) *room {
	return &room{most: maxThreads, mostBytes: max(leastBytes, min(maxThreads, 1<<30)*bytesPerThread)}
}

// take counts an actor for a command. Only new work is refused.
func (r *room) take(c Command) (*place, error) {
	const advice = "ask again later, or publish to " + protocol.SubjectGoals + ", which queues"
	r.mutex.Lock()
	defer r.mutex.Unlock()
	p := &place{room: r}
	switch {
	case !c.startsWork():
	case r.threads >= r.most:
		return nil, protocol.ErrBusy.Errorf("%d threads are in flight, which is max_threads; %s", r.most, advice)
	case r.bytes >= r.mostBytes:
		return nil, protocol.ErrBusy.Errorf("the threads in flight have %d MiB of events, which is all that max_threads allows; %s", r.bytes>>20, advice)
	case c.Goal != nil:
		p.bytes = len(c.Goal.Text) + len(c.Goal.OutputSchema)
	}
	r.threads++
	r.bytes += p.bytes
	return p, nil
}

func (r *room) taken() int {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.threads
}

// growTo notes how many bytes the thread's events have in all.
func (p *place) growTo(bytes int) {
	r := p.room
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if more := min(bytes, r.mostBytes/fewestToFill) - p.bytes; more > 0 && !p.left {
		p.bytes += more
		r.bytes += more
	}
}

func (p *place) leave() {
	r := p.room
	r.mutex.Lock()
	defer r.mutex.Unlock()
	p.left = true
	r.threads--
	r.bytes -= p.bytes
}
