package actors

import (
	"context"

	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/retry"
	"github.com/skein/skein/orchestrator"
)

// Records returns the recorded runs, for the deploy gate.
func (e *Engine) Records() orchestrator.Records { return recordedRuns{e} }

type recordedRuns struct{ engine *Engine }

func (r recordedRuns) RecentRuns(ctx context.Context, n int) ([]events.RunRecord, error) {
	if err := r.engine.Flush(ctx); err != nil {
		return nil, err
	}
	return r.engine.config.Store.RecentRuns(ctx, n)
}

func (r recordedRuns) Log(ctx context.Context, thread string) ([]events.Event, error) {
	return retry.Do(ctx, func() ([]events.Event, error) { return r.engine.Log(ctx, thread, 0) })
}

func (r recordedRuns) Blob(ctx context.Context, thread, hash string) (events.Blob, error) {
	data, err := r.engine.config.Store.Blob(ctx, thread, hash)
	return events.Blob{Hash: hash, Data: data}, err
}
