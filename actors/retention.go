package actors

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/skein/skein/internal/store"
	"github.com/skein/skein/protocol"
)

// Retain deletes, until ctx ends, each family of threads that has ended and lain untouched for a time.
func (e *Engine) Retain(ctx context.Context, retention time.Duration) error {
	pause := min(max(retention/10, 100*time.Millisecond), 10*time.Minute)
	for {
		// A thread that is carried on just as it expires is no trouble: the next sweep leaves it out.
		if err := e.sweep(ctx, time.Now().Add(-retention)); err != nil && !errors.Is(err, protocol.ErrConflict) {
			return err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil
		}
	}
}

func (e *Engine) sweep(ctx context.Context, before time.Time) error {
	if e.config.Store.Restoring() != nil {
		return nil // families may be half there
	}
	directory, err := e.config.Store.Directory(ctx)
	if err != nil {
		return err
	}
	var roots []string
	err = e.config.Store.Each(ctx, protocol.Filter{Until: before.Format(time.RFC3339Nano)}, func(thread protocol.Thread) bool {
		if thread.Status.Final() && (thread.Parent == "" || directory.Standing(thread.Parent).Deleted) {
			roots = append(roots, thread.ID)
		}
		return true
	})
	if err != nil || len(roots) == 0 {
		return err
	}
	children, err := e.config.Store.Children(ctx)
	if err != nil {
		return err
	}
	// Oldest first, which empties the server's files in order.
	slices.Reverse(roots)
	for some := range slices.Chunk(roots, erasedAtOnce) {
		some = slices.DeleteFunc(some, func(id string) bool { return !expired(directory, children, id, before) })
		doomed, has := descend(some, children)
		if err := e.erase(ctx, directory, doomed, true); err != nil {
			return err
		}
		if len(has) > 0 {
			e.config.Logger.Info("deleted threads past their retention", "threads", len(has))
		}
	}
	return nil
}

// expired reports whether a thread and all its descendants ended before a time.
func expired(directory store.Directory, children map[string][]string, id string, before time.Time) bool {
	standing := directory.Standing(id)
	return standing.Ended() && standing.UpdatedAt.Before(before) &&
		!slices.ContainsFunc(children[id], func(child string) bool { return !expired(directory, children, child, before) })
}
