package actors

import (
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/internal/store"
	"github.com/skein/skein/projections"
)

// loaded is a thread as it was read from the store.
type loaded struct {
	kernel *kernel.Kernel
	// evaluation is nil unless the thread is a run of one.
	evaluation *evaluationRun
	// bytes is the size of its events, and snapshotSeq the last one that came from a snapshot.
	bytes, snapshotSeq int
}

// load runs outside the actor.
func (t *thread) load() (loaded, error) {
	t.engine.loads <- struct{}{}
	defer func() { <-t.engine.loads }()
	state, log, err := t.fold()
	if err != nil {
		return loaded{}, err
	}
	surfaces, err := t.engine.Surfaces(t.ctx, state.Surfaces())
	if err != nil {
		return loaded{}, err
	}
	l := loaded{bytes: log.Bytes, snapshotSeq: log.Snapshot.Seq}
	var w kernel.World = world{t.engine.config.Versions, t.engine}
	if mark := events.EvaluationOf(log.Events); mark != nil {
		if l.evaluation, err = t.engine.newEvaluationRun(t.ctx, mark, log.Events); err != nil {
			return loaded{}, err
		}
		w = l.evaluation
	}
	l.kernel = kernel.New(w, t.slot.thread, state, surfaces)
	return l, nil
}

// fold returns the thread's state, and what was read for it.
func (t *thread) fold() (*projections.State, store.Log, error) {
	log, err := t.log.LoadSinceSnapshot(t.ctx, t.slot.thread)
	if err == nil && log.Snapshot.Seq > 0 {
		state, unusable := projections.FromSnapshot(log.Snapshot.Data, log.Events)
		if unusable == nil {
			return state, log, nil
		}
		t.engine.config.Logger.Warn("cannot use a thread's snapshot; reading its whole log", "thread", t.slot.thread, "error", unusable)
		log, err = t.log.Load(t.ctx, t.slot.thread)
	}
	if err != nil {
		return nil, log, err
	}
	state, err := projections.Fold(log.Events)
	return state, log, err
}

// saveSnapshot starts to save the state of an idle thread, if its log has grown enough since the last time. The
// actor stays until that is done, so that the next load finds it. A run of an evaluation needs its whole log, and has none.
func (t *thread) saveSnapshot() {
	state := t.kernel.State()
	if state.Seq-t.snapshotSeq < store.SnapshotEvery || state.Created == nil || state.Created.Settings.Evaluation != nil {
		return
	}
	t.snapshotSeq, t.saving = state.Seq, true
	snapshot := store.Snapshot{Seq: state.Seq, Time: state.UpdatedAt, LogBytes: t.logBytes, Data: state.Snapshot()}
	t.engine.background.Go(func() {
		if err := t.log.SaveSnapshot(t.ctx, t.slot.thread, snapshot); err != nil {
			t.engine.config.Logger.Warn("cannot save a snapshot; the thread will be slower to wake", "thread", t.slot.thread, "error", err)
		}
		t.post(func(time.Time) { t.saving = false })
	})
}
