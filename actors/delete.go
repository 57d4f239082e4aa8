package actors

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/skein/skein/internal/mission"
	"github.com/skein/skein/internal/store"
	"github.com/skein/skein/protocol"
)

// erasedAtOnce bounds one OpDelete, which a cluster gives ten minutes.
const erasedAtOnce = 500

// generations holds threads so that each comes after the one whose deletion takes it along.
// They are erased last to first, so whatever a crash leaves is found by asking again.
type generations [][]string

// descend returns the roots and all that hangs from them, each once and as late as it occurs.
// There is no cycle, since a thread hangs only from older ones.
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
func (e *Engine) Delete(ctx context.Context, request protocol.Delete) (protocol.Deleted, error) {
	if err := request.Validate(); err != nil {
		return protocol.Deleted{}, err
	}
	if _, err := e.FlushAll(ctx); err != nil {
		return protocol.Deleted{}, err
	}
	directory, err := e.config.Store.Directory(ctx)
	if err != nil {
		return protocol.Deleted{}, err
	}
	doomed, isDoomed, err := e.doomed(ctx, request)
	if err != nil {
		return protocol.Deleted{}, err
	}
	ids := slices.Concat(doomed...)
	if err := checkEnded(directory, ids); err != nil {
		return protocol.Deleted{}, err
	}
	eraseGoals, err := e.config.Store.SiftGoals(ctx, func(defaultID string, body []byte) (bool, error) {
		return siftGoal(defaultID, body, request.Labels, isDoomed, directory)
	})
	if err == nil && !request.DryRun {
		if err = eraseGoals(ctx); err == nil {
			err = e.erase(ctx, directory, doomed, false)
		}
	}
	return protocol.Deleted{IDs: ids}, err
}

func (e *Engine) doomed(ctx context.Context, request protocol.Delete) (generations, map[string]bool, error) {
	dependants, err := e.config.Store.Children(ctx)
	if err != nil {
		return nil, nil, err
	}
	err = e.config.Store.Each(ctx, protocol.Filter{Agent: mission.Agent}, func(thread protocol.Thread) bool {
		for _, read := range mission.Threads(thread.Labels) {
			dependants[read] = append(dependants[read], thread.ID)
		}
		return true
	})
	roots := request.IDs
	if err == nil && len(request.Labels) > 0 {
		err = e.config.Store.Each(ctx, protocol.Filter{Labels: request.Labels}, func(thread protocol.Thread) bool {
			roots = append(roots, thread.ID)
			return true
		})
	}
	all, has := descend(roots, dependants)
	return all, has, err
}

func checkEnded(directory store.Directory, ids []string) error {
	for _, id := range ids {
		switch standing := directory.Standing(id); {
		case !standing.Taken():
			return protocol.ErrNotFound.Errorf("there is no thread %s; `skein threads` lists those there are", id)
		case !standing.Ended():
			return protocol.ErrConflict.Errorf("thread %s is %s, and only one that has ended can be deleted; `skein stop %[1]s` ends it", id, standing.Status)
		}
	}
	return nil
}

// siftGoal reports whether a message in the queue is a copy of a doomed thread's goal.
// One that has the labels and no thread yet counts as a thread that has not ended.
func siftGoal(defaultID string, body []byte, labels map[string]string, isDoomed map[string]bool, directory store.Directory) (bool, error) {
	goal, _ := protocol.ParseGoal(body) // an invalid one is known by its default id
	if isDoomed[defaultID] || isDoomed[goal.ID] {
		return true, nil
	}
	if len(labels) == 0 || directory.Standing(defaultID).Taken() || directory.Standing(goal.ID).Taken() {
		return false, nil
	}
	for key, want := range labels {
		if value, found := goal.Labels[key]; !found || value != want {
			return false, nil
		}
	}
	return false, protocol.ErrConflict.Errorf("a goal with these labels is still queued in %s; delete again once a node has run it", protocol.SubjectGoals)
}

// erase takes memory first: after a crash in between, the thread is still there to be deleted again.
func (e *Engine) erase(ctx context.Context, directory store.Directory, doomed generations, expired bool) error {
	for _, generation := range slices.Backward(doomed) {
		byPartition := make([][]string, e.config.Store.Partitions())
		for _, id := range generation {
			partition := e.config.Store.PartitionOf(id)
			byPartition[partition] = append(byPartition[partition], id)
		}
		for _, ids := range byPartition {
			for some := range slices.Chunk(ids, erasedAtOnce) {
				if err := e.eraseSome(ctx, directory, some, expired); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// eraseSome waits for threads that are being read, or have only just ended, to be let go.
func (e *Engine) eraseSome(ctx context.Context, directory store.Directory, ids []string, expired bool) error {
	for {
		if err := checkEnded(directory, ids); err != nil {
			return err
		}
		if err := e.config.Memory.DeleteThreads(ctx, ids...); err != nil {
			return err
		}
		_, err := e.Do(ctx, Command{Op: OpDelete, Thread: ids[0], IDs: ids, Expired: expired})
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

// writeTombstones carries out an OpDelete, whose threads can take no other command meanwhile. So only here is it sure that they have ended.
func (o *Owned) writeTombstones(c Command) error {
	directory, err := o.engine.config.Store.Directory(o.ctx)
	if err == nil {
		err = checkEnded(directory, c.IDs)
	}
	switch {
	case err != nil:
		return err
	case c.Expired:
		return o.log.Expire(o.ctx, c.IDs...)
	}
	return o.log.Delete(o.ctx, c.IDs...)
}
