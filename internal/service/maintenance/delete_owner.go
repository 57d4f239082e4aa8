package maintenance

import (
	"context"
	"slices"

	"github.com/skein/skein/actors"
	"github.com/skein/skein/protocol"
)

// deleteOwner erases a person: their keys and tokens, their threads, and the documents in their memory.
// It stops the threads that have not ended, since a conversation that waits for its user may never end.
// If it is interrupted, the same request finishes the job.
func (m *Manager) deleteOwner(ctx context.Context, owner string, dryRun bool) (deleted protocol.Deleted, err error) {
	eraseGoals, err := m.findGoalsOf(ctx, owner)
	if err != nil {
		return deleted, err
	}
	if dryRun {
		deleted.IDs, err = m.threadsOf(ctx, owner)
		return deleted, err
	}
	// The credentials go first, so that the owner starts no thread behind the deletion.
	if err := m.Keys.EraseOwner(ctx, owner); err != nil {
		return deleted, err
	}
	if deleted.IDs, err = m.eraseThreadsOf(ctx, owner); err != nil {
		return deleted, err
	}
	if err := m.Store.Documents().DeleteScope(ctx, protocol.OwnerScope(owner)); err != nil {
		return deleted, err
	}
	return deleted, m.finishErasing(ctx, eraseGoals)
}

// eraseThreadsOf goes on until the owner has no thread, since one may be forked or copied meanwhile.
func (m *Manager) eraseThreadsOf(ctx context.Context, owner string) (erased []string, err error) {
	for {
		ids, err := m.threadsOf(ctx, owner)
		if err != nil || len(ids) == 0 {
			return erased, err
		}
		if ids, err = m.stopAndErase(ctx, ids); err != nil {
			return erased, err
		}
		erased = append(erased, ids...)
	}
}

// threadsOf returns an owner's threads, and those that hold their text, such as missions.
func (m *Manager) threadsOf(ctx context.Context, owner string) ([]string, error) {
	if _, err := m.Engine.FlushAll(ctx); err != nil {
		return nil, err
	}
	var ids []string
	err := m.Store.EachOfAll(ctx, protocol.Filter{Owner: owner}, func(thread protocol.Thread) { ids = append(ids, thread.ID) })
	if err != nil || len(ids) == 0 {
		return nil, err
	}
	runs, err := m.evaluationRuns(ctx)
	if err != nil {
		return nil, err
	}
	targets, _, _, err := m.targets(ctx, protocol.Delete{IDs: ids}, runs)
	return slices.Concat(targets...), err
}

// findGoalsOf returns a function that erases an owner's goals from the queue. It refuses while one has no thread yet.
func (m *Manager) findGoalsOf(ctx context.Context, owner string) (func(context.Context) error, error) {
	if _, err := m.Engine.FlushAll(ctx); err != nil {
		return nil, err
	}
	directory, err := m.Store.Directory(ctx)
	if err != nil {
		return nil, err
	}
	return m.Store.FindGoals(ctx, func(defaultID string, body []byte) (bool, error) {
		if actors.RefusedGoal(body).Owner != owner { // this reads the owner of valid and invalid goals alike
			return false, nil
		}
		goal, _ := protocol.ParseGoal(body) // an invalid one is known by its default id
		if !directory.Summary(defaultID).Taken() && !directory.Summary(goal.ID).Taken() {
			return false, protocol.ErrConflict.Errorf("a goal of this owner is still queued in %s; delete again once a node has taken it", protocol.SubjectGoals)
		}
		return true, nil
	})
}
