package actors

import (
	"container/heap"
	"time"
)

const (
	// longestAlarm bounds how late a thread wakes after the clock was set or the machine was suspended, which a runtime timer does not notice.
	longestAlarm = 10 * time.Second
	// fullNodePause is how often timers that are due look for room on a full node.
	fullNodePause = 20 * time.Millisecond
)

// timers holds when each of a partition's waiting threads must be woken. They share one runtime timer,
// so that a thread costs only a map entry and a heap entry.
type timers struct {
	// at is in Unix microseconds. An entry of queue that differs from it has been cancelled.
	at    map[string]int64
	queue timerQueue
	alarm *time.Timer
}

type timer struct {
	at     int64
	thread string
}

// newTimers returns timers that call ring, on another goroutine, when wakeDue should be called.
func newTimers(ring func()) *timers {
	t := &timers{at: map[string]int64{}, alarm: time.AfterFunc(longestAlarm, ring)}
	t.alarm.Stop()
	return t
}

// set replaces the thread's timer.
func (t *timers) set(thread string, at time.Time) {
	added := timer{at.UnixMicro(), thread}
	if t.at[thread] == added.at {
		return
	}
	t.at[thread] = added.at
	heap.Push(&t.queue, added)
	if t.queue[0] == added {
		t.arm()
	}
	t.compact()
}

func (t *timers) cancel(thread string) {
	delete(t.at, thread)
	t.compact()
}

// compact rebuilds the queue once most of it has been cancelled.
func (t *timers) compact() {
	if len(t.queue) > 2*len(t.at)+16 {
		t.queue = queueOf(t.at)
	}
}

func queueOf(times map[string]int64) timerQueue {
	queue := make(timerQueue, 0, len(times))
	for thread, at := range times {
		queue = append(queue, timer{at, thread})
	}
	heap.Init(&queue)
	return queue
}

// inheritedTimers are those that a partition had when it was taken.
type inheritedTimers struct {
	at    map[string]int64
	queue timerQueue
}

// inherit adds older timers. One that has been cancelled since only wakes a thread that has nothing to do.
func (t *timers) inherit(older inheritedTimers) {
	newer := t.at
	t.at, t.queue = older.at, older.queue
	for thread, at := range newer {
		t.set(thread, time.UnixMicro(at))
	}
	t.arm()
}

// wakeDue removes and wakes the threads whose time has come, the earliest first, for as long as hasRoom reports true.
func (t *timers) wakeDue(now time.Time, hasRoom func() bool, wake func(thread string)) {
	for len(t.queue) > 0 && t.queue[0].at <= now.UnixMicro() {
		if !hasRoom() {
			t.alarm.Reset(fullNodePause)
			return
		}
		if first, _ := heap.Pop(&t.queue).(timer); t.at[first.thread] == first.at {
			delete(t.at, first.thread)
			wake(first.thread)
		}
	}
	t.arm()
}

func (t *timers) arm() {
	if len(t.queue) > 0 {
		t.alarm.Reset(min(time.Until(time.UnixMicro(t.queue[0].at)), longestAlarm))
	}
}

func (t *timers) stop() {
	t.alarm.Stop()
	t.at, t.queue = map[string]int64{}, nil
}

// timerQueue implements heap.Interface.
type timerQueue []timer

func (q timerQueue) Len() int           { return len(q) }
func (q timerQueue) Less(i, j int) bool { return q[i].at < q[j].at }
func (q timerQueue) Swap(i, j int)      { q[i], q[j] = q[j], q[i] }

func (q *timerQueue) Push(x any) {
	added, _ := x.(timer)
	*q = append(*q, added)
}

func (q *timerQueue) Pop() any {
	last := len(*q) - 1
	removed := (*q)[last]
	(*q)[last], *q = timer{}, (*q)[:last]
	return removed
}
