package actors

import (
	"sync"

	"github.com/skein/skein/protocol"
)

// The goals of the threads in flight may have goalBytesPerThread for each of max_threads, or leastGoalBytes if that is more.
const (
	goalBytesPerThread = 32 << 10
	leastGoalBytes     = 32 << 20
)

// room counts a node's actors, and the goals that they were started for. All partitions share it.
type room struct {
	most int

	mutex          sync.Mutex
	threads, bytes int
}

// take counts an actor for a command, and returns the size to give back. Only new work is refused.
func (r *room) take(c Command) (size int, err error) {
	const advice = "ask again later, or publish to " + protocol.SubjectGoals + ", which queues"
	r.mutex.Lock()
	defer r.mutex.Unlock()
	switch {
	case !c.startsWork():
	case r.threads >= r.most:
		return 0, protocol.ErrBusy.Errorf("%d threads are in flight, which is max_threads; %s", r.most, advice)
	case r.bytes >= leastGoalBytes && r.bytes/goalBytesPerThread >= r.most:
		return 0, protocol.ErrBusy.Errorf("the goals in flight have %d MiB, which is all that max_threads allows; %s", r.bytes>>20, advice)
	case c.Goal != nil:
		size = len(c.Goal.Text) + len(c.Goal.OutputSchema)
	}
	r.threads++
	r.bytes += size
	return size, nil
}

func (r *room) give(size int) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.threads--
	r.bytes -= size
}

func (r *room) taken() int {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.threads
}
