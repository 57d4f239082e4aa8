package maintenance

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/skein/skein/actors"
	"github.com/skein/skein/internal/mission"
	"github.com/skein/skein/internal/store"
	"github.com/skein/skein/protocol"
)

// erasedAtOnce bounds one OpDelete, which a cluster gives ten minutes.
const erasedAtOnce = 500

// generations holds threads so that each comes after the one whose deletion takes it along.
// They are erased last to first, so whatever a crash leaves is found by asking again.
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

// Delete erases threads that have ended, with their children and the missions that
// read them, and returns all their ids. If it refuses any, it has changed nothing.
func (m *Manager) Delete(ctx context.Context, request protocol.Delete) (protocol.Deleted, error) {
	if err := request.Validate(); err != nil {
		return protocol.Deleted{}, err
	}
	if _, err := m.Engine.FlushAll(ctx); err != nil {
		return protocol.Deleted{}, err
	}
	directory, err := m.Store.Directory(ctx)
	if err != nil {
		return protocol.Deleted{}, err
	}
	targets, isTarget, err := m.targets(ctx, request)
	if err != nil {
		return protocol.Deleted{}, err
	}
	ids := slices.Concat(targets...)
	if err := actors.CheckEnded(directory, ids); err != nil {
		return protocol.Deleted{}, err
	}
	eraseGoals, err := m.Store.FindGoals(ctx, func(defaultID string, body []byte) (bool, error) {
		return matchesQueuedGoal(defaultID, body, request.Labels, isTarget, directory)
	})
	if err == nil && !request.DryRun {
		if err = eraseGoals(ctx); err == nil {
			err = m.erase(ctx, directory, targets, false)
		}
	}
	return protocol.Deleted{IDs: ids}, err
}

func (m *Manager) targets(ctx context.Context, request protocol.Delete) (generations, map[string]bool, error) {
	dependants, err := m.Store.Children(ctx)
	if err != nil {
		return nil, nil, err
	}
	err = m.Store.Each(ctx, protocol.Filter{Agent: mission.Agent}, func(thread protocol.Thread) bool {
		for _, read := range mission.Threads(thread.Labels) {
			dependants[read] = append(dependants[read], thread.ID)
		}
		return true
	})
	roots := request.IDs
	if err == nil && len(request.Labels) > 0 {
		err = m.Store.Each(ctx, protocol.Filter{Labels: request.Labels}, func(thread protocol.Thread) bool {
			roots = append(roots, thread.ID)
			return true
		})
	}
	all, has := descend(roots, dependants)
	return all, has, err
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

// erase deletes a thread's documents before the thread, so that after a crash in between the deletion can be repeated.
func (m *Manager) erase(ctx context.Context, directory store.Directory, targets generations, expired bool) error {
	for _, generation := range slices.Backward(targets) {
		byPartition := make([][]string, m.Store.Partitions())
		for _, id := range generation {
			partition := m.Store.PartitionOf(id)
			byPartition[partition] = append(byPartition[partition], id)
		}
		for _, ids := range byPartition {
			for some := range slices.Chunk(ids, erasedAtOnce) {
				if err := m.eraseSome(ctx, directory, some, expired); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// eraseSome waits for threads that are being read, or have only just ended, to leave memory.
func (m *Manager) eraseSome(ctx context.Context, directory store.Directory, ids []string, expired bool) error {
	for {
		if err := actors.CheckEnded(directory, ids); err != nil {
			return err
		}
		if err := m.Memory.DeleteThreads(ctx, ids...); err != nil {
			return err
		}
		_, err := m.Engine.Do(ctx, actors.Command{Op: actors.OpDelete, Thread: ids[0], IDs: ids, Expired: expired})
		if !errors.Is(err, protocol.ErrBusy) {
			return err
		}
		select {
		case <-time.After(20 * time.Millisecond):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
