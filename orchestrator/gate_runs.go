package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/replay"
	"github.com/skein/skein/internal/replay/executor"
	"github.com/skein/skein/projections"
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

// failuresFirst returns the runs to try, in order. It leaves out missions, which always run on version 0.
func failuresFirst(records []events.RunRecord) []events.RunRecord {
	var failed, others []events.RunRecord
	for _, record := range slices.Backward(records) {
		switch {
		case record.Mission || record.Score != nil:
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
		if err == nil {
			err = a.replayRun(ctx, replayer, thread, thread.RunAt(queue[0].Seq))
		}
		if err != nil && errors.Is(context.Cause(ctx), errOutOfTime) {
			break
		}
		if err != nil {
			return err
		}
		left--
	}
	a.report.Untried = min(len(queue), left)
	return nil
}

func (a *attempt) replayRun(ctx context.Context, replayer *replay.Replayer, thread *replay.Thread, run *projections.Run) error {
	result, err := replayer.Run(ctx, thread, run, replay.Options{Candidate: &a.source, Onward: true})
	if err != nil {
		return err
	}
	a.count(thread.ID, result)
	outcome := result.Outcome
	if result.Fault != "" || run.Ended.Status != host.StatusCompleted || outcome.Status == "" || outcome.Status == host.StatusCompleted {
		return nil
	}
	// The run may have been recorded on a version other than the parent.
	parents, err := replayer.Run(ctx, thread, run, replay.Options{Candidate: &a.parent, Onward: true})
	if parents.Outcome.Status == host.StatusCompleted {
		a.find(protocol.GateFinding{Thread: thread.ID, Seq: result.Seq, Regression: true, Detail: regression(outcome.Status, outcome.Reason, outcome.Detail)})
	}
	return err
}

// count takes a recorded fault that happens again for a crash too: the candidate has not fixed it.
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
