package maintenance

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/skein/skein/internal/retry"
	"github.com/skein/skein/internal/store"
	"github.com/skein/skein/protocol"
)

// Retain deletes, until ctx ends, each family of threads that ended longer ago than retention.
func (m *Manager) Retain(ctx context.Context, retention time.Duration) error {
	pause := store.SweepEvery(retention)
	for {
		// A thread that gets a follow-up just as it expires causes a conflict: the next sweep leaves it out.
		if err := m.sweep(ctx, time.Now().Add(-retention)); err != nil && !errors.Is(err, protocol.ErrConflict) {
			return err
		}
		if err := retry.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

func (m *Manager) sweep(ctx context.Context, before time.Time) error {
	if m.Store.Restoring() != nil {
		return nil //nolint:nilerr // a restore may have written only part of a family
	}
	directory, err := m.Store.Directory(ctx)
	if err != nil {
		return err
	}
	var roots []string
	err = m.Store.EachOfAll(ctx, protocol.Filter{Until: before.Format(time.RFC3339Nano)}, func(thread protocol.Thread) {
		if thread.Status.Final() && (thread.Parent == "" || directory.Summary(thread.Parent).Status == "") {
			roots = append(roots, thread.ID)
		}
	})
	if err != nil || len(roots) == 0 {
		return err
	}
	children, err := m.Store.Children(ctx)
	if err != nil {
		return err
	}
	// Oldest first, which empties the server's files in order.
	slices.Reverse(roots)
	roots = slices.DeleteFunc(roots, func(id string) bool { return !expired(directory, children, id, before) })
	targets, isTarget := descend(roots, children)
	if len(targets) == 0 {
		return nil
	}
	// A refusal may come after some were deleted, and their text must go all the same.
	_, erased := m.eraseCopies(ctx, slices.Concat(targets...))
	if erased == nil {
		erased = m.erase(ctx, targets.inOrder(), before)
	}
	maps.DeleteFunc(isTarget, func(id string, _ bool) bool { return erased != nil && !directory.Summary(id).Deleted })
	eraseGoals, err := m.findGoals(ctx, directory, nil, isTarget)
	if err == nil {
		err = m.finishErasing(ctx, eraseGoals)
	}
	if err == nil && len(isTarget) > 0 {
		m.Logger.Info("deleted threads past their retention", "threads", len(isTarget))
	}
	return cmp.Or(err, erased)
}

// expired reports whether a thread and all its descendants ended before a time.
func expired(directory store.Directory, children map[string][]string, id string, before time.Time) bool {
	summary := directory.Summary(id)
	return summary.Ended() && summary.UpdatedAt.Before(before) &&
		!slices.ContainsFunc(children[id], func(child string) bool { return !expired(directory, children, child, before) })
}
