package actors

import (
	"slices"
	"time"

	"github.com/skein/skein/protocol"
)

// maxWaiters bounds the requests that wait for one thread. NATS does not report that a client has gone, so the
// oldest request is dropped.
const maxWaiters = 128

// replies holds a thread's unanswered commands.
type replies struct {
	// waiters wait for the thread to settle, and pending for the disk.
	waiters []waiter
	pending []pendingReply
}

type waiter struct {
	done Done
	// until is when its sender stops listening, or zero.
	until time.Time
}

type pendingReply struct {
	seq   int
	reply Reply
	done  Done
}

// wait adds a waiter. It first drops those whose senders have timed out, because such senders ask again for as
// long as the thread runs.
func (r *replies) wait(now time.Time, patience time.Duration, done Done) {
	r.waiters = slices.DeleteFunc(r.waiters, func(w waiter) bool {
		late := !w.until.IsZero() && now.After(w.until)
		if late {
			w.done(Reply{}, protocol.ErrUnavailable.Errorf("the thread has not settled within the request's %s; ask again", protocol.HeaderTimeout))
		}
		return late
	})
	if len(r.waiters) == maxWaiters {
		r.waiters[0].done(Reply{}, protocol.ErrBusy.Errorf("over %d requests wait for this thread; ask again, or subscribe to its result", maxWaiters))
		r.waiters = slices.Delete(r.waiters, 0, 1)
	}
	w := waiter{done: done}
	if patience > 0 {
		w.until = now.Add(patience)
	}
	r.waiters = append(r.waiters, w)
}

// whenStored sends a reply once the event seq is on disk.
func (r *replies) whenStored(seq int, reply Reply, done Done) {
	r.pending = append(r.pending, pendingReply{seq, reply, done})
}

func (r *replies) settled(seq int, reply Reply) {
	for _, w := range r.waiters {
		r.whenStored(seq, reply, w.done)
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
