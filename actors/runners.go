package actors

import "sync/atomic"

const (
	mostIdleRunners = 64
	// throughput is how many messages an actor takes before it yields.
	throughput = 300
)

// runners runs each function on a goroutine of its own, and keeps a few for the
// next ones. An actor wakes several times a turn, and a new goroutine would spend
// more on growing its stack than on the message. It is the actors' dispatcher.
type runners struct {
	next   chan func()
	closed <-chan struct{}
	idle   atomic.Int32
}

// Schedule implements actor.Dispatcher. It never blocks.
func (r *runners) Schedule(run func()) {
	select {
	case r.next <- run:
	default:
		go r.serve(run)
	}
}

// Throughput implements actor.Dispatcher.
func (*runners) Throughput() int { return throughput }

func (r *runners) serve(run func()) {
	for run != nil {
		run()
		run = nil
		if r.idle.Add(1) <= mostIdleRunners {
			select {
			case run = <-r.next:
			case <-r.closed:
			}
		}
		r.idle.Add(-1)
	}
}
