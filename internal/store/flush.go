package store

import (
	"context"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	// flushEvery is how long an entry waits for others to share its flush.
	flushEvery = 100 * time.Millisecond
	// With replicas a flush costs several Raft rounds. So after a slow one, entries wait
	// flushRest times as long as it took, but no longer than maxFlushDelay.
	flushRest     = 40
	maxFlushDelay = 400 * time.Millisecond
	// The journal is trimmed once it holds trimBytes of flushed entries, or trimAfter after the oldest of them.
	trimBytes = 8 << 20
	trimAfter = 5 * time.Second
)

// flusher copies a partition's entries from its journal to the log, the index and the results. One goroutine uses it.
type flusher struct {
	*Partition
	markers
	// untrimmed counts the bytes flushed since the journal was trimmed.
	untrimmed int
	// markersLost says that the recovery actions are unknown.
	markersLost bool
	spans       spanWriter
	timerSet    timerSet
}

func newFlusher(p *Partition) *flusher {
	return &flusher{Partition: p, timerSet: timerSet{at: Timers{}, inherited: make(chan inheritedTimers, 1)}}
}

// flushRequest asks for a flush now.
type flushRequest struct {
	// trim also trims the journal.
	trim bool
	// erased names deleted threads whose erasure is complete, so that no later owner repeats it.
	erased []string
	// do, if set, is called after the flush, in the flusher's goroutine. Its error ends the partition.
	do func(context.Context, *flusher) error
	// cut asks for position: the log's end at a moment between two flushes of this partition.
	cut      bool
	position uint64
	done     bool
}

func (f *flusher) run(ctx context.Context) error {
	// What the last owner left in the journal is trimmed too.
	trimDue := time.After(trimAfter)
	for delay := flushEvery; ; {
		trim := false
		select {
		case <-f.toFlush:
			select {
			case <-time.After(delay):
			case <-f.flushNow:
			case <-ctx.Done():
			}
		case <-trimDue:
			trim = true
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			return f.Err()
		}
		began := time.Now()
		if err := f.flushOnce(ctx, trim); err != nil {
			return err
		}
		if f.journal.replicated {
			delay = min(max(flushRest*time.Since(began), flushEvery), maxFlushDelay)
		}
		if f.untrimmed == 0 && trim {
			trimDue = nil
		}
		if f.untrimmed > 0 && trimDue == nil {
			trimDue = time.After(trimAfter)
		}
	}
}

// flushOnce flushes all that is in the journal, and answers the waiting requests.
func (f *flusher) flushOnce(ctx context.Context, trim bool) error {
	f.mu.Lock()
	groups, flushRequests, size := f.unflushed, f.flushRequests, f.unflushedBytes
	f.flushRequests = nil
	f.mu.Unlock()
	if len(groups) > 0 {
		if err := f.flushGroups(ctx, groups); err != nil {
			return err
		}
		f.mu.Lock()
		f.unflushed, f.unflushedBytes, f.flushed = slices.Clone(f.unflushed[len(groups):]), f.unflushedBytes-size, f.through
		f.mu.changed()
		f.mu.Unlock()
	}
	erased, cut := map[string]recoveryAction{}, false
	for _, c := range flushRequests {
		trim, cut = trim || c.trim, cut || c.cut
		for _, id := range c.erased {
			erased[id] = recoverNothing
		}
		if c.do != nil {
			if err := c.do(ctx, f); err != nil {
				return err
			}
		}
	}
	// Fences after the last entry count as flushed, so that a trim can empty the journal.
	if len(erased) > 0 || trim && f.through < f.flushed {
		if err := f.mark(ctx, nil, marker{Through: f.flushed, Recovery: erased}); err != nil {
			return err
		}
	}
	if f.untrimmed += size; trim || f.untrimmed >= trimBytes {
		if err := f.journal.trim(ctx, f.through); err != nil {
			return err
		}
		f.untrimmed = 0
	}
	var end uint64
	if cut {
		// This is not the last marker's sequence, because a restore writes past that.
		var err error
		if end, err = f.log.end(ctx); err != nil {
			return err
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, c := range flushRequests {
		c.done, c.position = true, end
	}
	f.mu.changed()
	return nil
}

// flushBatch is the frames of one flush, grouped by thread.
type flushBatch struct {
	// threads are in the order of their first frame.
	threads []*threadFrames
	runs    []byte
}

type threadFrames struct {
	id       string
	frames   []frame
	recovery recoveryAction
	state    []byte
}

func groupByThread(groups []journaled) (all flushBatch) {
	byID := map[string]*threadFrames{}
	for _, g := range groups {
		for f := range frames(g.frames) {
			t := byID[string(f.section(sectionThread))]
			if t == nil {
				t = &threadFrames{id: string(f.section(sectionThread))}
				byID[t.id], all.threads = t, append(all.threads, t)
			}
			if f.recovery().erases() {
				t.frames = nil // what is never flushed needs no erasing
			}
			t.frames = append(t.frames, f)
			if f.recovery() != recoverUnchanged {
				t.recovery = f.recovery()
			}
			if state := f.section(sectionState); len(state) > 0 {
				t.state = state
			}
			all.runs = append(all.runs, f.section(sectionRuns)...)
		}
	}
	return all
}

// flushGroups stores groups in the results, the index and the log. The marker goes last, so
// after a crash the next owner repeats the whole flush. Readers deduplicate events and index
// records. Run records cannot be deduplicated, so they commit with the marker.
func (f *flusher) flushGroups(ctx context.Context, groups []journaled) error {
	all := groupByThread(groups)
	var log, results []*nats.Msg
	var packs packWriter
	recovery := map[string]recoveryAction{}
	for _, t := range all.threads {
		for s := range f.spans.join(t.frames) {
			log = append(log, message(logPrefix+t.id, f.spans.encode(s)))
		}
		for _, frame := range t.frames {
			for result := range lines(frame.section(sectionResults)) {
				results = append(results, message(resultsPrefix+t.id, result))
			}
		}
		packs.add(t.state)
		action := t.recovery
		if action.wakeAt() != 0 {
			action = recoverNothing // timers are kept apart
		}
		if was, had := f.recovery[t.id]; action != recoverUnchanged && action != was && (had || action != recoverNothing) {
			recovery[t.id] = action
		}
	}
	if _, err := f.store.results.put(ctx, results...); err != nil {
		return err
	}
	if _, err := f.packs.put(ctx, packs.finish()...); err != nil {
		return err
	}
	for len(log) > 0 {
		var batch []*nats.Msg
		m := marker{Through: f.through}
		if batch, log = cutBatch(log); len(log) == 0 {
			m = marker{Through: groups[len(groups)-1].seq, Recovery: recovery, Timers: f.markTimers(all.threads)}
			if len(all.runs) > 0 {
				m.Runs = appendArray(nil, all.runs)
			}
		}
		if err := f.mark(ctx, batch, m); err != nil {
			return err
		}
	}
	return nil
}
