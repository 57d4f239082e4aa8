package actors

import (
	"slices"

	"github.com/skein/skein/protocol"
)

// mostWaiters bounds the requests that wait for one thread. Clients ask again
// now and then and NATS does not say when one has gone, so the oldest gives way.
const mostWaiters = 128

// replies holds a thread's unanswered commands.
type replies struct {
	// waiters wait for the thread to settle, and pending for the disk.
	waiters []Done
	pending []pendingReply
}

type pendingReply struct {
	seq   int
	reply Reply
	done  Done
}

func (r *replies) wait(done Done) {
	if len(r.waiters) == mostWaiters {
		r.waiters[0](Reply{}, protocol.ErrBusy.Errorf("over %d requests wait for this thread; ask again, or subscribe to its result", mostWaiters))
		r.waiters = slices.Delete(r.waiters, 0, 1)
	}
	r.waiters = append(r.waiters, done)
}

// whenStored sends a reply once the event seq is on disk.
func (r *replies) whenStored(seq int, reply Reply, done Done) {
	r.pending = append(r.pending, pendingReply{seq, reply, done})
}

func (r *replies) settled(seq int, reply Reply) {
	for _, done := range r.waiters {
		r.whenStored(seq, reply, done)
	}
	r.waiters = nil
}

func (r *replies) release(stored int) {
	r.pending = slices.DeleteFunc(r.pending, func(p pendingReply) bool {
		if p.seq <= stored {
			p.done(p.reply, nil)
		}
		return p.seq <= stored
	})
}

func (r *replies) refuseAll(err error) {
	r.settled(0, Reply{})
	for _, p := range r.pending {
		p.done(Reply{}, err)
	}
	r.pending = nil
}
