package maintenance

import (
	"context"
	"slices"
	"time"

	"github.com/skein/skein/protocol"
)

// evaluationRuns describes the stored runs of evaluations. They are hidden, so none may hold up a deletion.
type evaluationRuns struct {
	// copiesOf holds, for a thread, the runs that have copied its text.
	copiesOf   map[string][]string
	unfinished map[string]bool
}

func (m *Manager) evaluationRuns(ctx context.Context) (evaluationRuns, error) {
	runs := evaluationRuns{copiesOf: map[string][]string{}, unfinished: map[string]bool{}}
	return runs, m.Store.Each(ctx, protocol.Filter{Evaluation: protocol.AnyEvaluation}, func(run protocol.Thread) bool {
		for _, source := range run.Evaluation.Sources {
			runs.copiesOf[source] = append(runs.copiesOf[source], run.ID)
		}
		if !run.Status.Final() {
			runs.unfinished[run.ID] = true
		}
		return true
	})
}

// stopUnfinished ends those of some threads that are unfinished runs.
func (m *Manager) stopUnfinished(ctx context.Context, runs evaluationRuns, ids []string) error {
	ids = slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return !runs.unfinished[id] })
	if len(ids) == 0 {
		return nil
	}
	if err := m.stop(ctx, ids); err != nil {
		return err
	}
	_, err := m.Engine.FlushAll(ctx)
	return err
}

// eraseCopies deletes the runs that have copied the text of some threads, however recent they are, and returns their ids.
func (m *Manager) eraseCopies(ctx context.Context, sources []string) ([]string, error) {
	runs, err := m.evaluationRuns(ctx)
	if err != nil {
		return nil, err
	}
	var copies []string
	for _, id := range sources {
		copies = append(copies, runs.copiesOf[id]...) // a run's children have its sources
	}
	copies = slices.Compact(slices.Sorted(slices.Values(copies)))
	if err := m.stopUnfinished(ctx, runs, copies); err != nil {
		return nil, err
	}
	return copies, m.erase(ctx, generations{copies}, time.Time{})
}
