package cluster

import (
	"context"
	"time"

	"github.com/skein/skein/protocol"
)

const (
	// quorumTime is how long the table may take no write before new requests are refused.
	quorumTime = 3 * time.Second
	// outageTime is the same limit for requests that were already waiting. It is longer than an election.
	outageTime = 15 * time.Second
)

// view is the table as this member last wrote it. It never changes.
type view struct {
	table
	// at is when the write began.
	at time.Time
	// leaseContexts has one for each lease.
	leaseContexts []leaseContext
}

// leaseContext is a context that ends when its lease changes hands.
type leaseContext struct {
	ctx context.Context
	end context.CancelFunc
}

// next returns the view that follows v, and ends the leaseContexts that it does not carry on.
func (v *view) next(ctx context.Context, t table, at time.Time) *view {
	next := &view{table: t, at: at, leaseContexts: make([]leaseContext, len(t.Leases))}
	for i := range next.leaseContexts {
		if v.leaseContexts != nil && v.Leases[i] == t.Leases[i] {
			next.leaseContexts[i] = v.leaseContexts[i]
			continue
		}
		if v.leaseContexts != nil {
			v.leaseContexts[i].end()
		}
		next.leaseContexts[i].ctx, next.leaseContexts[i].end = context.WithCancel(ctx)
	}
	return next
}

// Guard returns a request's context, which ends with protocol.ErrUnavailable as its cause if the node has no quorum.
func (m *peer) Guard(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	arrived := time.Now()
	left := func() time.Duration {
		at, limit := m.view.Load().at, quorumTime
		if at.Sub(arrived) > 2*heartbeatEvery {
			limit = outageTime
		}
		left := limit - age(at)
		if left <= 0 {
			cancel(m.noQuorum())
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

// noQuorum says why the table takes no write. The loss of one node can cause that too, if it led the table's bucket.
func (m *peer) noQuorum() error {
	if m.Server != nil && m.Server.ReachesMajority() {
		return protocol.ErrUnavailable.Errorf("the cluster is electing a leader, which takes up to 9 seconds; ask again")
	}
	return protocol.ErrUnavailable.Errorf("the node %s cannot reach a majority of the cluster; ask again, or ask another node", m.Name)
}
