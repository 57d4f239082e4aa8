package skein

import (
	"context"

	"github.com/skein/skein/actors"
	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/retry"
	"github.com/skein/skein/internal/store"
	"github.com/skein/skein/protocol"
)

// gate is the node's orchestrator.Gate.
func (n *Node) gate(ctx context.Context, name string, source events.Blob) (protocol.GateReport, error) {
	report, err := n.versions.Try(ctx, name, source, recordedRuns{n.engine, n.store})
	if err == nil {
		report.Warnings, err = n.live.UnusedParts(name, source)
	}
	return report, err
}

// recordedRuns implements orchestrator.Records.
type recordedRuns struct {
	engine *actors.Engine
	store  *store.Store
}

func (r recordedRuns) RecentRuns(ctx context.Context, n int) ([]events.RunRecord, error) {
	if err := r.engine.Flush(ctx); err != nil {
		return nil, err
	}
	return r.store.RecentRuns(ctx, n)
}

func (r recordedRuns) Log(ctx context.Context, thread string) ([]events.Event, error) {
	return retry.Do(ctx, func() ([]events.Event, error) { return r.engine.Log(ctx, thread, 0) })
}

func (r recordedRuns) Blob(ctx context.Context, thread, hash string) (events.Blob, error) {
	data, err := r.store.Blob(ctx, thread, hash)
	return events.Blob{Hash: hash, Data: data}, err
}
