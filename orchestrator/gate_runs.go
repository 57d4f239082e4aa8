package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/notes"
	"github.com/skein/skein/internal/replay"
	"github.com/skein/skein/internal/replay/executor"
	"github.com/skein/skein/projections"
	"github.com/skein/skein/protocol"
)

const (
	// The gate tries the right answers and mostRuns of the last recentRuns, for at most runsTime.
	mostRuns   = 200
	recentRuns = 2000
	runsTime   = 30 * time.Second
	// readAhead is how many threads are read while one is replayed.
	readAhead = 4
)

var errOutOfTime = errors.New("the gate is out of time")

// recordsOf narrows a node's records to one orchestrator's runs.
type recordsOf struct {
	Records
	versions *Versions
	name     string
}

// RecentRuns adds the answers that were scored as right, however old, and leaves out all other scores.
func (r recordsOf) RecentRuns(ctx context.Context, n int) ([]events.RunRecord, error) {
	runs, err := r.Records.RecentRuns(ctx, n)
	if err != nil {
		return nil, err
	}
	tally, err := r.versions.Tally(ctx)
	if err != nil {
		return nil, err
	}
	runs = slices.DeleteFunc(runs, func(run events.RunRecord) bool {
		return run.Score != nil || cmp.Or(run.Orchestrator, protocol.MainOrchestrator) != r.name
	})
	for _, run := range tally.Right[r.name] {
		runs = append(runs, events.RunRecord{Thread: run.Thread, Seq: run.Seq, Score: new(1.0)})
	}
	return runs, nil
}

// inOrder returns the runs to try: the right answers, which it also counts, then failures, then the rest.
// It leaves out missions, which always run on version 0.
func inOrder(records []events.RunRecord) (queue []events.RunRecord, right int) {
	var failed, others []events.RunRecord
	for _, record := range slices.Backward(records) {
		switch {
		case record.Mission:
		case record.Score != nil:
			queue = append(queue, record)
		case slices.ContainsFunc(queue, func(r events.RunRecord) bool { return r.Thread == record.Thread && r.Seq == record.Seq }):
		case record.Reason != "" || record.Verdict == events.VerdictSuspect:
			failed = append(failed, record)
		default:
			others = append(others, record)
		}
	}
	return slices.Concat(queue, failed, others), len(queue)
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
	queue, right := inOrder(recent)
	left := right + mostRuns
	for ; len(queue) > 0 && left > 0 && !a.halted; queue = queue[1:] {
		thread, err := threads.first(ctx, queue)
		if replay.Gone(err) {
			continue
		}
		if err == nil {
			err = a.replayRun(ctx, replayer, thread, queue[0])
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

func (a *attempt) replayRun(ctx context.Context, replayer *replay.Replayer, thread *replay.Thread, record events.RunRecord) error {
	run := thread.RunAt(record.Seq)
	result, parents, err := replayer.Compare(ctx, thread, run, a.parent, a.source)
	if err != nil {
		return err
	}
	if result.Fault != "" && a.onlyNotes() {
		base, err := replayer.Run(ctx, thread, run, replay.Options{Candidate: &a.parent, Onward: true})
		if err != nil || base.Fault != "" {
			a.report.Same++
			return err
		}
	}
	a.count(thread.ID, result)
	finding := protocol.GateFinding{Thread: thread.ID, Seq: result.Seq}
	switch outcome := result.Outcome; {
	case result.Fault != "" || outcome.Status == "" || run.Ended.Status != host.StatusCompleted:
	case outcome.Status != host.StatusCompleted && parents.Status == host.StatusCompleted:
		finding.Regression, finding.Detail = true, regression(outcome.Status, outcome.Reason, outcome.Detail)
	case record.Score != nil && spoils(outcome, run) && !spoils(parents, run):
		finding.Spoiled, finding.Detail = true, fmt.Sprintf("This answer was scored as right: %.300q\nGiven the same replies from the model, the candidate answers: %.300q",
			run.Ended.Answer, outcome.Answer)
	}
	if finding.Refuses() {
		a.find(finding)
	}
	return nil
}

// onlyNotes reports whether the candidate differs from its parent, but has the same Go source.
func (a *attempt) onlyNotes() bool {
	files, _ := a.source.Source() // both have passed the type check
	parents, _ := a.parent.Source()
	return a.source.Hash != a.parent.Hash && maps.Equal(notes.Code(files), notes.Code(parents))
}

// spoils reports whether a replay has ended without the run's right answer. It may add to that, change its case and
// punctuation, or cut it down to what a score said was expected.
func spoils(outcome host.Outcome, run *projections.Run) bool {
	right := words(run.Ended.Answer)
	if expected := words(run.Answer.Expect); expected != " " && strings.Contains(right, expected) {
		right = expected
	}
	return outcome.Status != "" && !strings.Contains(words(outcome.Answer), right)
}

// words returns the words and numbers of a text in lower case, each between two spaces.
func words(text string) string {
	var b strings.Builder
	for field := range strings.FieldsSeq(strings.ToLower(text)) {
		if word := strings.TrimFunc(field, func(r rune) bool { return r != '-' && unicode.IsPunct(r) }); word != "" {
			b.WriteString(" " + word)
		}
	}
	return b.String() + " "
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
