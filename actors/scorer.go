package actors

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/retry"
	"github.com/skein/skein/internal/scoring"
	"github.com/skein/skein/projections"
	"github.com/skein/skein/protocol"
)

const (
	// scoredCell holds the position in the run records up to which every sampled answer has been to its scorer.
	scoredCell = "scored"
	// scoresAtOnce is for each agent, so that one slow scorer holds up no other.
	scoresAtOnce = 8
)

// unscored is a sampled answer that waits for its scorer.
type unscored struct {
	position events.RunPosition
	thread   string
	seq      int
}

// scoreQueue holds the answers that wait, by agent.
type scoreQueue struct {
	mutex   sync.Mutex
	waiting map[string][]unscored
	workers map[string]int
	// open counts the answers at each position that wait or are being scored. All up to read have been queued.
	open map[events.RunPosition]int
	read events.RunCursor
}

// add queues the sampled answers at a position, and returns an agent's name for each worker that must be started.
func (q *scoreQueue) add(position events.RunPosition, runs []events.RunRecord) (start []string) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	q.read = q.read.With(position)
	for _, run := range runs {
		if !run.Sampled {
			continue
		}
		q.open[position]++
		q.waiting[run.Agent] = append(q.waiting[run.Agent], unscored{position, run.Thread, run.Seq})
		if q.workers[run.Agent] < scoresAtOnce {
			q.workers[run.Agent]++
			start = append(start, run.Agent)
		}
	}
	return start
}

// next gives a worker its next answer. If there is none, the worker must end.
func (q *scoreQueue) next(agent string) (answer unscored, found bool) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if len(q.waiting[agent]) == 0 {
		q.workers[agent]--
		return unscored{}, false
	}
	answer, q.waiting[agent] = q.waiting[agent][0], q.waiting[agent][1:]
	return answer, true
}

func (q *scoreQueue) done(answer unscored) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if q.open[answer.position]--; q.open[answer.position] == 0 {
		delete(q.open, answer.position)
	}
}

// finished returns the position up to which nothing is open.
func (q *scoreQueue) finished() events.RunCursor {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	finished := q.read
	for at := range q.open {
		if finished.Has(at) {
			finished = finished.With(events.RunPosition{Shard: at.Shard, Seq: at.Seq - 1})
		}
	}
	return finished
}

// ScoreAnswers takes each sampled answer to its agent's scorer, until ctx ends. It is a singleton job. After a restart
// it goes on from its stored position, and passes over the answers that have been scored since.
func (e *Engine) ScoreAnswers(ctx context.Context, scorers func() scoring.Scorers) error {
	saved, revision, err := e.scoredThrough(ctx)
	if err != nil {
		return err
	}
	queue := &scoreQueue{waiting: map[string][]unscored{}, workers: map[string]int{}, open: map[events.RunPosition]int{}, read: saved}
	ctx, cancel := context.WithCancelCause(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	work := func(agent string) {
		for answer, found := queue.next(agent); found; answer, found = queue.next(agent) {
			if e.scoreAnswer(ctx, scorers(), agent, answer.thread, answer.seq); ctx.Err() != nil {
				return
			}
			queue.done(answer)
		}
	}
	after := saved
	running.Go(func() {
		cancel(e.config.Store.Runs(ctx, after, func(position events.RunPosition, runs []events.RunRecord) {
			for _, agent := range queue.add(position, runs) {
				running.Go(func() { work(agent) })
			}
		}))
	})
	for err == nil {
		if err = retry.Sleep(ctx, saveEvery); err == nil && !saved.Covers(queue.finished()) {
			saved = queue.finished()
			revision, err = e.config.Store.Cell(scoredCell).Set(ctx, revision, protocol.Marshal(saved))
		}
	}
	cancel(err)
	return err
}

func (e *Engine) scoredThrough(ctx context.Context) (saved events.RunCursor, revision uint64, err error) {
	data, revision, err := e.config.Store.Cell(scoredCell).Get(ctx)
	if err == nil && data != nil {
		err = protocol.Unmarshal(data, &saved)
	}
	return saved, revision, err
}

// RunReaders returns the stored cursor of the supervisor, and perhaps that of the scorers.
func (e *Engine) RunReaders(ctx context.Context, withScorers bool) ([]events.RunCursor, error) {
	tallied, err := e.config.Versions.TalliedThrough(ctx)
	if err != nil || !withScorers {
		return []events.RunCursor{tallied}, err
	}
	scored, _, err := e.scoredThrough(ctx)
	return []events.RunCursor{tallied, scored}, err
}

// ScoreSince scores the sampled answers that were given after a time. It is for a command's own node, which is about to stop.
func (e *Engine) ScoreSince(ctx context.Context, scorers scoring.Scorers, since time.Time) error {
	if err := e.Flush(ctx); err != nil {
		return err
	}
	runs, err := e.config.Store.RecentRuns(ctx, scoresAtOnce*8)
	var running sync.WaitGroup
	for _, run := range runs {
		if run.Sampled && run.Time.After(since) {
			running.Go(func() { e.scoreAnswer(ctx, scorers, run.Agent, run.Thread, run.Seq) })
		}
	}
	running.Wait()
	return err
}

// scoreAnswer logs the scorer's result, or its failure, with the thread. It does nothing if that has been done.
func (e *Engine) scoreAnswer(ctx context.Context, scorers scoring.Scorers, agent, thread string, seq int) {
	if !scorers.Has(agent) { // a reload has removed it
		return
	}
	answer, due, err := e.answerToScore(ctx, thread, seq)
	if due {
		result, failure := scorers.Score(ctx, agent, answer)
		if ctx.Err() != nil {
			return
		}
		score := &events.AnswerScored{Answer: seq, Scorer: true, Value: &result.Value, Note: result.Note, Usage: result.Usage}
		if failure != nil {
			score.Value, score.Note = nil, failure.Error()
			e.config.Logger.Warn("the scorer failed, so an answer stays unscored; `skein show` says why", "thread", thread, "agent", agent)
		}
		_, err = e.DoWithRetry(ctx, Command{Op: OpScore, Thread: thread, Score: score})
	}
	if err != nil && ctx.Err() == nil && !errors.Is(err, protocol.ErrNotFound) {
		e.config.Logger.Warn("cannot score an answer", "thread", thread, "error", err)
	}
}

func (e *Engine) answerToScore(ctx context.Context, thread string, seq int) (answer scoring.Answer, due bool, err error) {
	log, err := retry.Do(ctx, func() ([]events.Event, error) { return e.Log(ctx, thread, 0) })
	if err != nil {
		return answer, false, err
	}
	state, err := projections.Fold(log)
	if err != nil {
		return answer, false, err
	}
	if given := state.AnswerAt(seq); given == nil || given.ScorerRan || given.Score != nil {
		return answer, false, nil
	}
	answer, err = scoring.AnswerOf(log, seq)
	return answer, err == nil, err
}
