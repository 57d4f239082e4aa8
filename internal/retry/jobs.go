package retry

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"
)

const (
	// permanentTries is how many permanent errors in a row make a job count as refused. A server that is starting may give one by mistake.
	permanentTries = 3
	// refusedPause is the time between the tries of a refused job, which works again once someone has corrected the cause.
	refusedPause = 10 * time.Second
	// recoveredAfter is how long a refused job must run before it no longer counts as refused.
	recoveredAfter = 5 * time.Second
)

// Forever runs a background job until ctx ends, and starts it again a second after each
// failure. A job that keeps failing with a Permanent error is tried less often.
func Forever(ctx context.Context, logger *slog.Logger, job string, run func(context.Context) error) {
	new(Jobs).Run(ctx, logger, job, run)
}

// Jobs remembers the background jobs that keep failing with a Permanent error. The zero value is ready.
type Jobs struct {
	refused sync.Map // an error by the job's name
}

// Run is Forever for a job that Err reports on.
func (j *Jobs) Run(ctx context.Context, logger *slog.Logger, job string, run func(context.Context) error) {
	forget := func() { j.refused.Delete(job) }
	defer forget()
	for permanent := 0; ; {
		recovered := time.AfterFunc(recoveredAfter, forget)
		err := run(ctx)
		recovered.Stop()
		if permanent++; !IsPermanent(err) {
			permanent = 0
			forget()
		}
		pause := time.Second
		switch {
		case ctx.Err() != nil:
			return
		case permanent >= permanentTries:
			pause = refusedPause
			j.refused.Store(job, fmt.Errorf("the node cannot %s: %w", job, err))
			logger.Error("cannot "+job+" until the cause is corrected", "error", err)
		default:
			logger.Warn("cannot "+job+"; trying again", "error", err)
		}
		if Sleep(ctx, pause) != nil {
			return
		}
	}
}

// Err says why jobs are refused, or is nil.
func (j *Jobs) Err() (all error) {
	for _, value := range j.refused.Range {
		err, _ := value.(error)
		all = errors.Join(all, err)
	}
	return all
}
