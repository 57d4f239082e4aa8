package cluster

import (
	"context"
	"time"

	"github.com/skein/skein/protocol"
)

const (
	// quorumTime is how long the table may take no write before new requests are refused.
	quorumTime = 3 * time.Second
	// outageTime is the same for requests that were taken well before. It outlasts an election.
	outageTime = 15 * time.Second
)

// view is the table as this member last wrote it. It never changes.
type view struct {
	table
	// at is when the write began.
	at time.Time
	// tenures has one for each lease.
	tenures []tenure
}

// tenure ends when a lease changes hands.
type tenure struct {
	ctx context.Context
	end context.CancelFunc
}

// next returns the view that follows v, and ends the tenures that it does not carry on.
func (v *view) next(ctx context.Context, t table, at time.Time) *view {
	next := &view{table: t, at: at, tenures: make([]tenure, len(t.Leases))}
	for i := range next.tenures {
		if v.tenures != nil && v.Leases[i] == t.Leases[i] {
			next.tenures[i] = v.tenures[i]
			continue
		}
		if v.tenures != nil {
			v.tenures[i].end()
		}
		next.tenures[i].ctx, next.tenures[i].end = context.WithCancel(ctx)
	}
	return next
}

// Guard returns a request's context, which ends with protocol.ErrUnavailable as its cause if the node has no quorum.
func (m *peer) Guard(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	arrived := time.Now()
	left := func() time.Duration {
		at, limit := m.view.Load().at, quorumTime
		if at.Sub(arrived) > 2*beatEvery {
			limit = outageTime
		}
		left := limit - age(at)
		if left <= 0 {
			cancel(protocol.ErrUnavailable.Errorf("the node %s cannot reach a majority of the cluster; ask again, or ask another node", m.Name))
		}
		return left
	}
	wait := left()
	go func() {
		for ; ctx.Err() == nil; wait = left() {
			select {
			case <-time.After(wait):
			case <-ctx.Done():
				return
			}
		}
	}()
	return ctx, func() { cancel(nil) }
}
