package kernel

import (
	"slices"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

// outbox holds what the kernel has decided and its owner has not yet taken.
// Events wait here until a barrier, and effects behind a barrier wait for Stored.
type outbox struct {
	entry     events.Entry
	flush     bool
	effects   []Effect
	held      []held
	stored    int
	published summary // as of the last entry taken
}

// summary is the part of a thread's state that lists and totals must follow at once.
type summary struct {
	status            host.Status
	usage, childUsage protocol.Usage
	replying          bool
	score             *events.AnswerScored
}

func (k *Kernel) summary() summary {
	return summary{k.state.Status, k.state.Spending.Usage, k.state.Spending.ChildUsage, k.state.Running() && k.state.Run.Replying != 0, k.state.ShownScore()}
}

type held struct {
	seq    int
	job    ID
	effect Effect
}

// Ready returns what to do now; call it after every input. If the entry has
// events, append it to the journal, after those before it, and report to Stored.
func (k *Kernel) Ready() (events.Entry, []Effect) {
	effects := k.effects
	k.effects = nil
	flush := k.flush && len(k.entry.Events) > 0
	k.flush = false
	if !flush {
		return events.Entry{}, effects
	}
	entry := k.entry
	k.entry = events.Entry{}
	entry.Thread = k.id
	if k.summary() != k.published || len(entry.Results) > 0 || len(entry.Runs) > 0 {
		thread := k.state.Thread()
		entry.State, entry.WakeAt, k.published = &thread, k.state.WakeAt(), k.summary()
	}
	return entry, effects
}

// Flush has the next Ready hand out every event so far. It returns the last one's seq.
func (k *Kernel) Flush() int {
	k.flush = true
	return k.state.Seq
}

// Stored tells the kernel that its events up to seq are on disk.
func (k *Kernel) Stored(now time.Time, seq int) {
	k.setTime(now)
	k.stored = max(k.stored, seq)
	released := 0
	for ; released < len(k.held) && k.held[released].seq <= k.stored; released++ {
		k.do(k.held[released].effect)
	}
	k.held = slices.Delete(k.held, 0, released)
}

// StoredSeq returns the last event that is on disk.
func (k *Kernel) StoredSeq() int { return k.stored }

// emit appends an event. It panics if the event does not fit the state, since
// storing it would leave a log that cannot be read.
func (k *Kernel) emit(body events.Body) {
	k.recordDowntime()
	k.record(events.Event{Thread: k.id, Seq: k.state.Seq + 1, Time: k.now, Body: body})
}

func (k *Kernel) record(e events.Event) {
	if err := k.state.Apply(e); err != nil {
		panic(err)
	}
	if k.entry.Events == nil {
		k.entry.Events = make([]events.Event, 0, 8)
	}
	k.entry.Events = append(k.entry.Events, e)
}

func (k *Kernel) do(effect Effect) { k.effects = append(k.effects, effect) }

// afterBarrier holds an effect until every event so far is on disk.
func (k *Kernel) afterBarrier(job ID, effect Effect) {
	if k.Flush() == k.stored {
		k.do(effect)
		return
	}
	k.held = append(k.held, held{seq: k.state.Seq, job: job, effect: effect})
}

// withdraw drops a job that is still behind its barrier, and reports whether it was.
func (k *Kernel) withdraw(job ID) bool {
	before := len(k.held)
	k.held = slices.DeleteFunc(k.held, func(h held) bool { return h.job == job })
	return len(k.held) < before
}

// publishResult records the settled thread as a result, and asks for a barrier.
func (k *Kernel) publishResult() {
	k.entry.Results = append(k.entry.Results, k.state.Thread())
	k.mustNotifyParent, k.fresh = true, false
	k.Flush()
}
