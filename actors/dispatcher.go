package actors

import "sync/atomic"

const (
	maxIdleGoroutines = 64
	// throughput is how many messages an actor takes before it yields.
	throughput = 300
)

// dispatcher runs each function on its own goroutine, and keeps a few idle goroutines for reuse. An actor wakes
// several times a turn, and a new goroutine would spend more time growing its stack than handling the message.
type dispatcher struct {
	next   chan func()
	closed <-chan struct{}
	idle   atomic.Int32
}

// Schedule implements actor.Dispatcher. It never blocks.
func (r *dispatcher) Schedule(run func()) {
	select {
	case r.next <- run:
	default:
		go r.serve(run)
	}
}

// Throughput implements actor.Dispatcher.
func (*dispatcher) Throughput() int { return throughput }

func (r *dispatcher) serve(run func()) {
	for run != nil {
		run()
		run = nil
		if r.idle.Add(1) <= maxIdleGoroutines {
			select {
			case run = <-r.next:
			case <-r.closed:
			}
		}
		r.idle.Add(-1)
	}
}
