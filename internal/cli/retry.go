package cli

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/skein/skein/client"
)

type retryCmd struct {
	IDs      []string `arg:"" name:"id" help:"The threads; - reads ids from stdin."`
	Parallel int      `default:"64" help:"How many to work on at once."`
}

func (c *retryCmd) Run(ctx context.Context, a *app) error {
	if c.Parallel < 1 {
		return usagef("--parallel must be at least 1")
	}
	ids, err := a.ids(ctx, c.IDs)
	if err != nil {
		return err
	}
	if len(ids) == 0 {
		a.log.note("No threads to retry.")
		return nil
	}
	s, err := a.connect(ctx)
	if err != nil {
		return err
	}
	if len(c.IDs) == 1 && c.IDs[0] != "-" {
		return retryOne(ctx, s, ids[0])
	}
	err = c.each(ctx, a.newTally("Checked", len(ids)), ids, s.Thread, func(_ string, _ client.Thread, err error) error { return err })
	if err != nil {
		return fmt.Errorf("nothing was retried: %w", err)
	}
	return c.retryMany(ctx, s, ids)
}

func retryOne(ctx context.Context, s *session, id string) error {
	before, err := s.Thread(ctx, id)
	if err != nil {
		return err
	}
	thread, err := s.Retry(ctx, id)
	switch {
	case err != nil:
		return err
	case s.temporary.Load():
		return s.await(ctx, id, before.Seq)
	}
	s.app.acknowledge(thread, "%s %s", id, thread.Status)
	return nil
}

func (c *retryCmd) retryMany(ctx context.Context, s *session, ids []string) error {
	a := s.app
	retry := func(ctx context.Context, id string) (client.Thread, error) {
		thread, err := s.Retry(ctx, id)
		if err == nil && s.temporary.Load() {
			return s.Wait(ctx, id)
		}
		return thread, err
	}
	var retried, refused, failed, pending int
	err := c.each(ctx, a.newTally("Retried", len(ids)), ids, retry, func(id string, thread client.Thread, err error) error {
		if errors.Is(err, client.ErrConflict) || errors.Is(err, client.ErrNotFound) {
			refused++
			a.log.printf("%s: %v", id, err)
			return nil
		}
		if err != nil {
			return err
		}
		retried++
		if s.temporary.Load() && exitStatus(thread) == statusFailed { //nolint:errorlint // it is a bare status
			failed++
		} else if thread.Settled() && !thread.Status.Final() {
			pending++
		}
		a.acknowledge(thread, "%s %s%s", id, thread.Status, suffix(" ", string(thread.Reason)))
		return nil
	})
	a.log.printf("Retried %s of %s%s.", grouped(retried), count(len(ids), "thread"),
		some(failed, "failed again")+some(pending, "waiting")+some(refused, "refused"))
	switch {
	case ctx.Err() != nil && s.temporary.Load():
		a.log.printf("Those that were under way are saved. To carry them on:\n  %s", a.suggest("node"))
		return ctx.Err()
	case err != nil:
		return err
	case refused+failed > 0:
		return statusFailed
	case pending > 0:
		return statusPending
	}
	return nil
}

func some(n int, what string) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprintf("; %s %s", grouped(n), what)
}

// each calls work for several ids at once, and done for one result at a time. An error from done ends it.
func (c *retryCmd) each(ctx context.Context, tally *tally, ids []string,
	work func(context.Context, string) (client.Thread, error), done func(string, client.Thread, error) error,
) error {
	group, working := errgroup.WithContext(ctx)
	group.SetLimit(c.Parallel)
	var mu sync.Mutex
	finished := 0
	for _, id := range ids {
		if working.Err() != nil {
			break
		}
		group.Go(func() error {
			thread, err := work(working, id)
			mu.Lock()
			defer mu.Unlock()
			finished++
			defer tally.show(finished)
			return done(id, thread, err)
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}
