package maintenance

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/skein/skein/actors"
	"github.com/skein/skein/internal/mission"
	"github.com/skein/skein/internal/retry"
	"github.com/skein/skein/internal/store"
	"github.com/skein/skein/protocol"
)

// erasedAtOnce bounds one OpDelete, which a cluster gives ten minutes.
const erasedAtOnce = 2000

// generations holds threads so that each comes after the one whose deletion takes it along.
type generations [][]string

// descend returns the roots and all their dependants, each once and as late as it occurs.
// There is no cycle, since a thread depends only on older ones.
func descend(roots []string, dependants map[string][]string) (all generations, has map[string]bool) {
	for generation := roots; len(generation) > 0; {
		all, generation = append(all, generation), nil
		for _, id := range all[len(all)-1] {
			generation = append(generation, dependants[id]...)
		}
	}
	has = map[string]bool{}
	for i, generation := range slices.Backward(all) {
		all[i] = slices.DeleteFunc(slices.Clone(generation), func(id string) bool {
			seen := has[id]
			has[id] = true
			return seen
		})
	}
	return all, has
}

// inOrder returns the generations in the order of their deletion. The roots go first, so that a root that
// was just followed up refuses the deletion while its children are still there. The rest go youngest
// first, so that after a crash each thread that is left can still be found from its root's id.
func (g generations) inOrder() generations {
	ordered := slices.Clone(g)
	slices.Reverse(ordered[min(1, len(g)):])
	return ordered
}

// Delete erases threads that have ended, with their children, and the missions and evaluations' runs that read them.
// It returns their ids, and those of the forks that still hold copies. If it refuses any, it has changed nothing.
func (m *Manager) Delete(ctx context.Context, request protocol.Delete) (protocol.Deleted, error) {
	if err := request.Validate(); err != nil {
		return protocol.Deleted{}, err
	}
	if request.Owner != "" {
		return m.deleteOwner(ctx, request.Owner, request.DryRun)
	}
	if _, err := m.Engine.FlushAll(ctx); err != nil {
		return protocol.Deleted{}, err
	}
	directory, err := m.Store.Directory(ctx)
	if err != nil {
		return protocol.Deleted{}, err
	}
	runs, err := m.evaluationRuns(ctx)
	if err != nil {
		return protocol.Deleted{}, err
	}
	targets, isTarget, missions, err := m.targets(ctx, request, runs)
	if err != nil {
		return protocol.Deleted{}, err
	}
	ids := slices.Concat(targets...)
	mustHaveEnded := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return runs.unfinished[id] })
	if err := actors.CheckEnded(directory, mustHaveEnded, time.Time{}); err != nil {
		return protocol.Deleted{}, err
	}
	forks, err := m.Store.Forks(ctx)
	if err != nil {
		return protocol.Deleted{}, err
	}
	copies, _ := descend(ids, forks)
	deleted := protocol.Deleted{IDs: ids, Forks: slices.DeleteFunc(slices.Concat(copies...), func(id string) bool { return isTarget[id] })}
	eraseGoals, err := m.findGoals(ctx, directory, request.Labels, isTarget)
	if err != nil || request.DryRun {
		return deleted, err
	}
	standing := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return directory.Summary(id).Deleted })
	if err := m.stopUnfinished(ctx, runs, ids); err != nil {
		return protocol.Deleted{}, err
	}
	// Missions go before all else: once the thread that one read has lost its labels, no label finds the mission.
	err = m.erase(ctx, append(generations{missions}, targets.inOrder()...), time.Time{})
	if errors.Is(err, protocol.ErrConflict) && m.anyDeleted(ctx, standing) {
		deleted.IDs, err = m.stopAndErase(ctx, ids)
	}
	if err != nil {
		return protocol.Deleted{}, err
	}
	// An evaluation that is under way may have made more copies meanwhile.
	late, err := m.eraseCopies(ctx, ids)
	if err != nil {
		return protocol.Deleted{}, err
	}
	deleted.IDs = append(deleted.IDs, late...)
	return deleted, m.finishErasing(ctx, eraseGoals)
}

// stop signals those of some threads that have neither ended nor gone.
func (m *Manager) stop(ctx context.Context, ids []string) error {
	for _, id := range ids {
		_, err := m.Engine.DoWithRetry(ctx, actors.Command{Op: actors.OpSignal, Thread: id, Signal: &protocol.Signal{ID: id, Signal: protocol.SignalStop}})
		if err != nil && !errors.Is(err, protocol.ErrConflict) && !errors.Is(err, protocol.ErrNotFound) {
			return err
		}
	}
	return nil
}

func (m *Manager) anyDeleted(ctx context.Context, ids []string) bool {
	directory, err := m.Store.Directory(ctx)
	return err == nil && slices.ContainsFunc(ids, func(id string) bool { return directory.Summary(id).Deleted })
}

// stopAndErase finishes a deletion that a follow-up has overtaken when it was too late to refuse. It stops
// the threads that are under way again, and returns the ids with those of any children spawned meanwhile.
func (m *Manager) stopAndErase(ctx context.Context, ids []string) ([]string, error) {
	for range retry.Attempts(ctx) {
		if _, err := m.Engine.FlushAll(ctx); err != nil {
			return nil, err
		}
		directory, err := m.Store.Directory(ctx)
		if err != nil {
			return nil, err
		}
		targets, _, missions, err := m.targets(ctx, protocol.Delete{IDs: ids}, evaluationRuns{})
		if err != nil {
			return nil, err
		}
		ids = slices.Concat(targets...)
		live := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return directory.Summary(id).Ended() })
		if err := m.stop(ctx, live); err != nil {
			return nil, err
		}
		if len(live) > 0 {
			continue
		}
		if err := m.erase(ctx, append(generations{missions}, targets.inOrder()...), time.Time{}); !errors.Is(err, protocol.ErrConflict) {
			return ids, err
		}
	}
	return nil, context.Cause(ctx)
}

// finishErasing removes the copies of deleted threads' goals from the queue, and returns once their text has left the files.
func (m *Manager) finishErasing(ctx context.Context, eraseGoals func(context.Context) error) error {
	if err := eraseGoals(ctx); err != nil {
		return err
	}
	if err := m.Store.Scrub(ctx); err != nil {
		return err
	}
	return m.Memory.Sync(ctx)
}

// targets returns all that a request deletes, and which of those are missions.
func (m *Manager) targets(ctx context.Context, request protocol.Delete, runs evaluationRuns) (all generations, has map[string]bool, missions []string, err error) {
	dependants, err := m.Store.Children(ctx)
	if err != nil {
		return nil, nil, nil, err
	}
	for source, copies := range runs.copiesOf {
		dependants[source] = append(dependants[source], copies...)
	}
	err = m.Store.Each(ctx, protocol.Filter{Agent: mission.Agent}, func(thread protocol.Thread) bool {
		for _, read := range mission.Threads(thread.Labels) {
			dependants[read] = append(dependants[read], thread.ID)
		}
		missions = append(missions, thread.ID)
		return true
	})
	roots := request.IDs
	if err == nil && len(request.Labels) > 0 {
		err = m.Store.EachOfAll(ctx, protocol.Filter{Labels: request.Labels}, func(thread protocol.Thread) { roots = append(roots, thread.ID) })
	}
	all, has = descend(roots, dependants)
	return all, has, slices.DeleteFunc(missions, func(id string) bool { return !has[id] }), err
}

// findGoals returns a function that erases the targets' goals from the queue.
func (m *Manager) findGoals(ctx context.Context, directory store.Directory, labels map[string]string, isTarget map[string]bool) (func(context.Context) error, error) {
	return m.Store.FindGoals(ctx, func(defaultID string, body []byte) (bool, error) {
		return matchesQueuedGoal(defaultID, body, labels, isTarget, directory)
	})
}

// matchesQueuedGoal reports whether a message in the queue is a copy of the goal of a thread that is to be deleted.
// One that has the labels and no thread yet counts as a thread that has not ended.
func matchesQueuedGoal(defaultID string, body []byte, labels map[string]string, isTarget map[string]bool, directory store.Directory) (bool, error) {
	goal, _ := protocol.ParseGoal(body) // an invalid one is known by its default id
	if isTarget[defaultID] || isTarget[goal.ID] {
		return true, nil
	}
	if len(labels) == 0 || directory.Summary(defaultID).Taken() || directory.Summary(goal.ID).Taken() {
		return false, nil
	}
	for key, want := range labels {
		if value, found := goal.Labels[key]; !found || value != want {
			return false, nil
		}
	}
	return false, protocol.ErrConflict.Errorf("a goal with these labels is still queued in %s; delete again once a node has run it", protocol.SubjectGoals)
}

// erase deletes one generation after another, each on all partitions at once. Each owner checks its threads
// again as it deletes them, and with before set refuses any that has changed since then.
func (m *Manager) erase(ctx context.Context, ordered generations, before time.Time) error {
	for _, generation := range ordered {
		byPartition := make([][]string, m.Store.Partitions())
		for _, id := range generation {
			partition := m.Store.PartitionOf(id)
			byPartition[partition] = append(byPartition[partition], id)
		}
		var owners errgroup.Group
		for _, ids := range byPartition {
			owners.Go(func() error {
				for some := range slices.Chunk(ids, erasedAtOnce) {
					if err := m.eraseSome(ctx, some, before); err != nil {
						return err
					}
				}
				return nil
			})
		}
		if err := owners.Wait(); err != nil {
			return err
		}
	}
	return nil
}

// eraseSome waits for threads that are being read, or have only just ended, to leave memory.
func (m *Manager) eraseSome(ctx context.Context, ids []string, before time.Time) error {
	directory, err := m.Store.Directory(ctx)
	if err != nil {
		return err
	}
	for range retry.Attempts(ctx) {
		if err := actors.CheckEnded(directory, ids, before); err != nil {
			return err
		}
		_, err := m.Engine.Do(ctx, actors.Command{Op: actors.OpDelete, Thread: ids[0], IDs: ids, Before: before})
		if !errors.Is(err, protocol.ErrBusy) {
			return err
		}
	}
	return context.Cause(ctx)
}
