package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/replay"
	"github.com/skein/skein/internal/replay/executor"
	"github.com/skein/skein/protocol"
)

const (
	// The gate tries mostRuns of the last recentRuns, for at most runsTime.
	mostRuns   = 200
	recentRuns = 2000
	runsTime   = 30 * time.Second
	// readAhead is how many threads are read while one is replayed.
	readAhead = 4
)

var errOutOfTime = errors.New("the gate is out of time")

// failuresFirst returns the runs to try, in order. A mission's are none of a loop's ordinary work.
func failuresFirst(records []events.RunRecord) []events.RunRecord {
	var failed, others []events.RunRecord
	for _, record := range slices.Backward(records) {
		switch {
		case record.Mission:
		case record.Reason != "" || record.Verdict == events.VerdictSuspect:
			failed = append(failed, record)
		default:
			others = append(others, record)
		}
	}
	return append(failed, others...)
}

func (a *attempt) replay(ctx context.Context, records Records) error {
	recent, err := records.RecentRuns(ctx, recentRuns)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, runsTime, errOutOfTime)
	defer cancel()
	replayer := replay.New(records, executor.Sandboxed(a.pool))
	threads := &reader{replayer: replayer}
	queue, left := failuresFirst(recent), mostRuns
	for ; len(queue) > 0 && left > 0 && !a.halted; queue = queue[1:] {
		thread, err := threads.first(ctx, queue)
		if replay.Gone(err) {
			continue
		}
		var result replay.Result
		if err == nil {
			result, err = replayer.Run(ctx, thread, thread.RunAt(queue[0].Seq), replay.Options{Candidate: &a.source, Onward: true})
		}
		if err != nil && errors.Is(context.Cause(ctx), errOutOfTime) {
			break
		}
		if err != nil {
			return err
		}
		a.count(thread.ID, result)
		left--
	}
	a.report.Untried = min(len(queue), left)
	return nil
}

// count takes a recorded fault that happens again for a crash too: the candidate has not mended it.
func (a *attempt) count(thread string, result replay.Result) {
	a.halted = result.Runaway
	switch {
	case result.Fault != "":
		a.report.Crash++
	case result.Verdict == replay.Differs:
		a.report.Differ++
	default:
		a.report.Same++
		return
	}
	a.find(protocol.GateFinding{Thread: thread, Seq: result.Seq, Crash: result.Fault != "", Detail: cmp.Or(result.Fault, result.Diff)})
}

// reader holds the threads at the head of a queue of runs, and no others.
type reader struct {
	replayer *replay.Replayer
	opening  map[string]func() (*replay.Thread, error)
}

func (r *reader) first(ctx context.Context, queue []events.RunRecord) (*replay.Thread, error) {
	opening := map[string]func() (*replay.Thread, error){}
	for _, record := range queue[:min(len(queue), 1+readAhead)] {
		id := record.Thread
		if open := r.opening[id]; open != nil {
			opening[id] = open
		} else if opening[id] == nil {
			opening[id] = sync.OnceValues(func() (*replay.Thread, error) { return r.replayer.Open(ctx, id) })
			go opening[id]() //nolint:errcheck // the result is kept for its turn
		}
	}
	r.opening = opening
	return opening[queue[0].Thread]()
}
