package cli

import (
	"context"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/replay"
	"github.com/skein/skein/internal/replay/executor"
)

// replaysAtOnce lets threads be read while others are replayed.
const replaysAtOnce = 8

func (c *replayCmd) all(ctx context.Context, a *app, start executor.Start, candidate *events.Blob) error {
	s, filter, err := c.open(ctx, a, 0)
	if err != nil {
		return err
	}
	r := &replaying{Replayer: replay.New(nodeArchive{s.Client}, start), candidate: candidate}
	var (
		printing        sync.Mutex
		threads, differ int
	)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(replaysAtOnce)
	check := func(id string) error {
		thread, err := r.Open(ctx, id)
		if replay.Gone(err) {
			return nil // deleted since it was listed
		}
		if err != nil {
			return err
		}
		report, err := r.Thread(ctx, thread, replay.Options{Candidate: candidate})
		if err != nil {
			return err
		}
		printing.Lock()
		defer printing.Unlock()
		if threads++; !report.Same {
			differ++
		}
		if a.JSON {
			printJSON(a.out, report)
		} else if !report.Same {
			printVerdict(a.out, report)
		}
		a.log.live([]span{dim.of("replayed " + count(threads, "thread"))})
		return a.out.failure()
	}
	for thread, err := range s.Threads(ctx, filter) {
		if err != nil {
			group.Go(func() error { return err })
			break
		}
		group.Go(func() error { return check(thread.ID) })
		if ctx.Err() != nil {
			group.Go(ctx.Err)
			break
		}
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if !a.JSON {
		a.out.printf("Replayed %s: %d same, %d diverged.", count(threads, "thread"), threads-differ, differ)
	}
	if differ > 0 {
		return statusFailed
	}
	return nil
}
