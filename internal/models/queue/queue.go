// Package queue decides when each call to a model may start. It bounds the calls in flight, keeps them within the
// provider's rate limits, and lets interactive calls go before batch calls. It sends nothing itself.
package queue

import (
	"context"
	"sync"
	"time"
)

const (
	// While both kinds wait, one call in batchShare is a batch call, so that batch work is never starved.
	batchShare = 10
	// followUpTime is how long a slot is kept for the next turn of an interactive thread.
	followUpTime = 500 * time.Millisecond
	// Batch calls leave one slot in slotsPerSpare free for interactive calls, up to mostSpareSlots.
	slotsPerSpare, mostSpareSlots = 16, 4

	noticeableWait = 3 * time.Second
)

// Limits are a model's settings. A rate of zero is no limit.
type Limits struct {
	Concurrent                         int
	RequestsPerMinute, TokensPerMinute int
	// SlowStart spaces out the first batch calls, so that a provider can refuse one before it has been sent dozens.
	SlowStart bool
	// Patience is how long the provider may refuse every call before the queue stops holding calls back.
	// Each then meets the error itself, and can fail or turn to a fallback.
	Patience time.Duration
}

// Call describes a call that wants to start.
type Call struct {
	Batch bool
	// Fresh says that the call begins new work.
	Fresh bool
	// Tokens is an estimate of the input. It is needed only with TokensPerMinute.
	Tokens int
	// Delayed, if set, is called once the call has waited for noticeableWait.
	Delayed func()
}

// Ticket lets a call start. It must be given to Leave.
type Ticket struct {
	Call
	// Waited is the time spent behind other calls. It is zero if the provider accepted none of those.
	Waited time.Duration
	// charged is how many tokens the call was expected to use.
	charged int
	started time.Time
	// gap is how far it put off the next call.
	gap time.Duration
}

// Outcome is how a call ended.
type Outcome struct {
	// Tokens is what the call used.
	Tokens int
	// Continues says that the thread is likely to call again soon.
	Continues bool
	// Refused says that the provider answered 429, and RetryAfter is the wait that it asked for, if any.
	Refused    bool
	RetryAfter time.Duration
}

// Queue is one model's queue on one node. It is safe for concurrent use.
type Queue struct {
	mutex              sync.Mutex
	pace               pace
	interactive, batch line
	running            int
	// overtaken counts the interactive calls that have started since the first batch call began to wait.
	overtaken int
	// keptUntil is when the slot that is kept for a follow-up is given up.
	keptUntil time.Time
	timer     *time.Timer
}

// New returns an empty queue.
func New(limits Limits) *Queue { return &Queue{pace: newPace(limits)} }

// Enter waits until the call may start. It reports false if ctx ends or abandon is closed first.
func (q *Queue) Enter(ctx context.Context, abandon <-chan struct{}, call Call) (Ticket, bool) {
	q.mutex.Lock()
	now := time.Now()
	if q.interactive.first() == nil && q.batch.first() == nil {
		if at, hasSlot := q.startTime(call, now); hasSlot && !at.After(now) {
			defer q.mutex.Unlock()
			return q.start(call, now, now), true
		}
	}
	if call.Fresh && !call.Batch && q.interactive.first() == nil && q.batch.first() != nil {
		q.pace.leaveRoom(now)
	}
	w := &waiter{call: call, arrived: now, admitted: make(chan Ticket, 1)}
	q.lineOf(call).add(w)
	q.dispatch(now)
	q.mutex.Unlock()

	var delayed <-chan time.Time
	if call.Delayed != nil {
		delayed = time.After(noticeableWait)
	}
	for waiting := true; waiting; {
		select {
		case ticket := <-w.admitted:
			return ticket, true
		case <-delayed:
			call.Delayed()
		case <-ctx.Done():
			waiting = false
		case <-abandon:
			waiting = false
		}
	}
	q.update(func(time.Time) {
		if w.gone = true; len(w.admitted) > 0 {
			q.running--
		}
	})
	return Ticket{}, false
}

// Leave ends a call.
func (q *Queue) Leave(ticket Ticket, outcome Outcome) {
	q.update(func(now time.Time) {
		q.running--
		if outcome.Continues && !ticket.Batch {
			q.keptUntil = now.Add(followUpTime)
		}
		q.pace.ended(now, ticket, outcome)
	})
}

// update makes a change, and then starts the calls that it allows.
func (q *Queue) update(change func(now time.Time)) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	now := time.Now()
	change(now)
	q.dispatch(now)
}

func (q *Queue) lineOf(call Call) *line {
	if call.Batch {
		return &q.batch
	}
	return &q.interactive
}

// dispatch starts every waiting call that may start, and sets the timer for the next.
func (q *Queue) dispatch(now time.Time) {
	for {
		w, batch := q.interactive.first(), q.batch.first()
		if batch == nil {
			q.overtaken = 0
		} else if w == nil || q.batchIsOwed() {
			w = batch
		}
		if w == nil {
			return
		}
		at, hasSlot := q.startTime(w.call, w.arrived)
		if !hasSlot {
			return
		}
		if at.After(now) {
			q.wakeAfter(at.Sub(now))
			return
		}
		q.lineOf(w.call).removeFirst()
		if q.overtaken++; w.call.Batch {
			q.overtaken = 0
		}
		w.admitted <- q.start(w.call, w.arrived, now)
	}
}

func (q *Queue) batchIsOwed() bool { return q.overtaken >= batchShare-1 }

// startTime returns when a call may start, unless it must wait for another to end.
func (q *Queue) startTime(call Call, arrived time.Time) (at time.Time, hasSlot bool) {
	free := q.pace.Concurrent - q.running
	switch {
	case !call.Batch:
		return q.pace.nextInteractive(arrived), free > 0
	case q.batchIsOwed():
		return q.pace.next, free > 0
	}
	if at = q.pace.nextBatch(); free == 1 {
		at = later(at, q.keptUntil)
	}
	return at, free > min(q.pace.Concurrent/slotsPerSpare, mostSpareSlots)
}

func (q *Queue) start(call Call, arrived, now time.Time) Ticket {
	q.running++
	if !call.Batch {
		q.keptUntil = time.Time{}
	}
	ticket := q.pace.started(now, call)
	if !q.pace.refusedAllSince(arrived) {
		ticket.Waited = now.Sub(arrived)
	}
	return ticket
}

func (q *Queue) wakeAfter(d time.Duration) {
	if q.timer == nil {
		q.timer = time.AfterFunc(d, func() { q.update(func(time.Time) {}) })
	} else {
		q.timer.Reset(d)
	}
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
