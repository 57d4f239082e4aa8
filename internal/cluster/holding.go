package cluster

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/skein/skein/internal/retry"
)

// briefAction is how long an action may have run for its partition to be moved just to even out
// the shares. A partition that moves waits for its actions, and meanwhile its other threads start only reads.
const briefAction = time.Second

// leadEvery is how often an owner checks that it leads its partition's streams.
const leadEvery = 2 * time.Second

// holding is a lease that this node holds, and the work that it runs under it.
type holding struct {
	lease
	// renewed is when the last write that showed the lease began. It is nil once the lease is another's.
	renewed atomic.Pointer[time.Time]
	// wanted ends when the work must be handed over, and allowed when it must stop at once.
	wanted, allowed context.Context
	giveUp, stop    context.CancelFunc
	ended           atomic.Bool
}

func (h *holding) valid() bool {
	if h == nil {
		return false
	}
	renewed := h.renewed.Load()
	return renewed != nil && age(*renewed) < trustTime
}

// follow starts, renews and stops holdings to match a table that this member has written.
func (m *peer) follow(t table, began time.Time) {
	for i, l := range t.Leases {
		switch h := m.holdings[i].Load(); {
		case h != nil && h.lease == l:
			h.renewed.Store(&began)
		case h != nil:
			if h.renewed.Swap(nil) != nil {
				m.Logger.Warn("this node was away for too long, and has lost a lease", "lease", i)
			}
			h.giveUp()
			h.stop()
		case l.Holder == m.id:
			m.hold(i, l, began)
		}
	}
}

func (m *peer) hold(i int, l lease, began time.Time) {
	h := &holding{lease: l}
	h.renewed.Store(&began)
	h.wanted, h.giveUp = context.WithCancel(m.leaving)
	h.allowed, h.stop = context.WithCancel(m.cutOff)
	m.holdings[i].Store(h)
	work := func(ctx context.Context) { m.takePartition(ctx, i, h) }
	if i == len(m.holdings)-1 {
		work = m.runJobs
	}
	m.background.Go(func() {
		for h.wanted.Err() == nil {
			if h.valid() {
				ctx, cancel := retry.While(h.wanted, h.valid)
				work(ctx)
				cancel()
			}
			select {
			case <-h.wanted.Done():
			case <-time.After(heartbeatEvery):
			}
		}
		h.stop()
		h.ended.Store(true)
		m.notify()
	})
}

// takePartition returns when the partition has been released. ctx bounds only
// the taking: a lease that lapses during an election is most often renewed after it.
func (m *peer) takePartition(ctx context.Context, partition int, h *holding) {
	owned, err := m.Engine.Own(ctx, partition, h.valid)
	if err != nil {
		if ctx.Err() == nil {
			m.Logger.Warn("cannot take a partition; trying again", "partition", partition, "error", err)
		}
		return
	}
	m.Logger.Debug("took a partition", "partition", partition)
	if m.Server != nil {
		owning, cancel := context.WithCancel(h.wanted)
		defer cancel()
		go m.leadStreams(owning, h, m.Store.StreamsOf(partition), m.Server.Lead)
	}
	if err := runPartition(h.wanted, h.allowed, owned); err != nil {
		m.Logger.Debug("the next owner flushes the rest of the journal", "partition", partition, "error", err)
	}
	m.Logger.Debug("released a partition", "partition", partition)
}

// leadStreams keeps the leaders of a partition's streams on this node until ctx ends. That saves each write
// two hops, and another node's death then leaves them with a leader. It moves none while a node is leaving,
// or while the lease may be another's, as after a freeze.
func (m *peer) leadStreams(ctx context.Context, h *holding, streams []string, lead func(context.Context, []string) error) {
	for retry.Sleep(ctx, leadEvery) == nil {
		if !h.valid() || m.Stopping() || m.view.Load().othersLeave(m.id) {
			continue
		}
		leased, cancel := retry.While(ctx, h.valid)
		if err := lead(leased, streams); err != nil && leased.Err() == nil {
			m.Logger.Debug("cannot lead a partition's streams yet", "streams", streams, "error", err)
		}
		cancel()
	}
}

// rebalance starts to hand over the partitions beyond this member's share. It cuts off no action.
func (m *peer) rebalance(t table) {
	surplus := t.surplus(m.id)
	var movable []*holding
	for partition, l := range t.Leases[:t.jobs()] {
		switch h, owned := m.holdings[partition].Load(), m.Engine.Owned(partition); {
		case h == nil || h.lease != l:
		case h.wanted.Err() != nil:
			surplus--
		case owned == nil || owned.LongestAction() < briefAction:
			movable = append(movable, h)
		}
	}
	for _, h := range movable[:min(len(movable), max(surplus, 0))] {
		h.giveUp()
	}
}
