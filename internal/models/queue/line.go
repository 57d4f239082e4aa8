package queue

import "time"

// waiter is a call in a line.
type waiter struct {
	call     Call
	arrived  time.Time
	admitted chan Ticket
	// gone says that the call has stopped waiting.
	gone bool
}

// line holds the waiting calls of one priority, in order.
//
// Only one fresh call competes at a time, and the others wait in the backlog. So a backlog of goals is worked off
// a few threads at a time. Otherwise each thread would get a turn before any got its next: all their histories would
// grow in memory together, none would finish early, and the provider's cache would have forgotten each prompt by
// its next turn.
type line struct {
	competing, backlog []*waiter
	hasFresh           bool
}

func (l *line) add(w *waiter) {
	if w.call.Fresh && l.hasFresh {
		l.backlog = append(l.backlog, w)
		return
	}
	l.competing, l.hasFresh = append(l.competing, w), l.hasFresh || w.call.Fresh
}

// first returns the call whose turn is next, or nil.
func (l *line) first() *waiter {
	for len(l.competing) > 0 {
		if w := l.competing[0]; !w.gone {
			return w
		}
		l.removeFirst()
	}
	return nil
}

func (l *line) removeFirst() {
	if !shift(&l.competing).call.Fresh {
		return
	}
	if l.hasFresh = false; len(l.backlog) > 0 {
		l.add(shift(&l.backlog))
	}
}

func shift(waiters *[]*waiter) *waiter {
	first := (*waiters)[0]
	(*waiters)[0], *waiters = nil, (*waiters)[1:]
	return first
}
