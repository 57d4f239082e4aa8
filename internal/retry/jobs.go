package retry

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"
)

// permanentTries is how many permanent errors in a row end a job. A server that is starting may give one by mistake.
const permanentTries = 3

// Forever runs a background job, and starts it again a second after each failure. It gives a job
// up that keeps failing with a Permanent error. Either way it returns only once ctx has ended.
func Forever(ctx context.Context, logger *slog.Logger, job string, run func(context.Context) error) {
	new(Jobs).Run(ctx, logger, job, run)
}

// Jobs remembers the background jobs that have been given up. The zero value is ready.
type Jobs struct {
	givenUp sync.Map // an error by the job's name
}

// Run is Forever for a job that Err reports on.
func (j *Jobs) Run(ctx context.Context, logger *slog.Logger, job string, run func(context.Context) error) {
	for permanent := 0; ; {
		err := run(ctx)
		if permanent++; !IsPermanent(err) {
			permanent = 0
		}
		switch {
		case ctx.Err() != nil:
			return
		case permanent == permanentTries:
			j.givenUp.Store(job, fmt.Errorf("the node cannot %s: %w; then restart it", job, err))
			logger.Error("cannot "+job+", and will not try again; correct the cause and restart the node", "error", err)
			<-ctx.Done()
			j.givenUp.Delete(job)
			return
		}
		logger.Warn("cannot "+job+"; trying again", "error", err)
		if Sleep(ctx, time.Second) != nil {
			return
		}
	}
}

// Err says why jobs have been given up, or is nil.
func (j *Jobs) Err() (all error) {
	for _, value := range j.givenUp.Range {
		err, _ := value.(error)
		all = errors.Join(all, err)
	}
	return all
}
