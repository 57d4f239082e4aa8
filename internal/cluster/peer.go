package cluster

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/skein/skein/protocol"
)

// peer is one of several nodes that share the partitions by leases.
type peer struct {
	Config
	id            string
	bucket        bucket
	subscriptions []*nats.Subscription
	view          atomic.Pointer[view]
	// holdings has an entry for each lease. Only the loop changes it.
	holdings []atomic.Pointer[holding]

	// leaving ends when the member starts to hand over, and ctx once it has left.
	leaving, ctx context.Context
	leave, end   context.CancelFunc
	// cutOff ends when actions in flight have had their time.
	cutOff     context.Context
	cut        context.CancelFunc
	wake       chan struct{}
	endRound   atomic.Pointer[context.CancelFunc]
	ready      chan struct{}
	background sync.WaitGroup

	// Only the loop uses the rest.
	detector failureDetector
	returned map[int]lease
}

// joinPeers needs a quorum.
func joinPeers(ctx context.Context, config Config) (Member, error) {
	leases := config.Store.Partitions() + 1
	bucket, err := openBucket(ctx, config.Conn, config.Replicas(), leases)
	if err != nil {
		return nil, err
	}
	m := &peer{
		Config: config, id: protocol.NewID(), bucket: bucket, holdings: make([]atomic.Pointer[holding], leases),
		wake: make(chan struct{}, 1), ready: make(chan struct{}), returned: map[int]lease{},
	}
	m.ctx, m.end = context.WithCancel(context.Background())
	m.leaving, m.leave = context.WithCancel(m.ctx)
	m.cutOff, m.cut = context.WithCancel(m.ctx)
	m.view.Store(new(view).next(m.ctx, table{Leases: make([]lease, leases)}, time.Time{}))
	m.Engine.SetRouter(m.forward, m.anyHasAgent)
	m.background.Go(m.loop)
	err = errors.Join(
		m.subscribe(changedSubject, m.onChange), m.subscribe(electedSubject, m.onElection),
		m.subscribe(commandPrefix+m.id, m.serveCommand), m.subscribe(reportPrefix+m.id, m.serveReport),
		m.subscribe(reloadPrefix+m.id, m.serveReload),
	)
	if err == nil {
		select {
		case <-m.ready:
			err = m.AwaitReplicas(ctx) // of the streams that this start has created, too
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
	}
	if err != nil {
		_ = m.Leave(ctx) // it returns no error
		return nil, err
	}
	return m, nil
}

func (m *peer) subscribe(subject string, handle nats.MsgHandler) error {
	subscription, err := m.Conn.Subscribe(subject, handle)
	if err != nil {
		return err
	}
	m.subscriptions = append(m.subscriptions, subscription)
	return subscription.SetPendingLimits(-1, -1) // the nodes that send have limits of their own
}

// Failed is never closed: a peer keeps trying, and its other partitions go on meanwhile.
func (*peer) Failed() <-chan struct{} { return nil }

func (m *peer) Drain(ctx context.Context) error {
	defer context.AfterFunc(ctx, m.cut)()
	m.leave()
	m.notify()
	m.background.Wait()
	return nil
}

func (m *peer) Leave(ctx context.Context) error {
	_ = m.Drain(ctx) // it returns no error
	m.end()
	for _, subscription := range m.subscriptions {
		_ = subscription.Unsubscribe() // it fails only if the connection is closed
	}
	return nil
}

func (m *peer) notify() {
	select {
	case m.wake <- struct{}{}:
	default:
	}
}

func (m *peer) onChange(changed *nats.Msg) {
	if string(changed.Data) != m.id {
		m.notify()
	}
}

// onElection ends the round in flight, which the bucket's old leader will never answer.
func (m *peer) onElection(*nats.Msg) {
	if end := m.endRound.Load(); end != nil {
		(*end)()
	}
	m.notify()
}

func (m *peer) loop() {
	announce := sync.OnceFunc(func() { close(m.ready) })
	for started, warned := time.Now(), false; ; {
		update := m.prepare()
		t, err := m.round(update)
		pause := heartbeatEvery
		switch {
		case err == nil:
			if warned {
				m.Logger.Info("the cluster has a quorum")
			}
			if warned = false; m.settled(t) {
				announce()
			}
		case errors.Is(err, jetstream.ErrKeyRevisionMismatch):
			pause = time.Millisecond + rand.N(10*time.Millisecond)
		default:
			pause = 50 * time.Millisecond
		}
		silent := err != nil && min(age(m.view.Load().at), time.Since(started)) > quorumTime
		if silent && !warned && !errors.Is(err, jetstream.ErrKeyRevisionMismatch) {
			m.Logger.Warn("the cluster has no quorum, or this node cannot reach it; work resumes by itself", "error", err)
			warned = true
		}
		if update.self.Leaving && len(update.running) == 0 && (silent || err == nil) && !m.needed(t) {
			return
		}
		select {
		case <-m.wake:
		case <-time.After(pause):
		}
	}
}

// needed reports whether a member that has handed over should keep its server up, as a vote for others
// who have not. It asks them too, since the table does not show those who have been unable to write it.
func (m *peer) needed(t table) bool {
	if m.Server == nil || m.cutOff.Err() != nil {
		return false
	}
	return t.othersLeave(m.id) ||
		slices.ContainsFunc(m.reports(m.cutOff, m.view.Load().Members), func(r *report) bool { return r != nil && r.HandingOver })
}

// handingOver reports whether the node is stopping, and still has work under a lease.
func (m *peer) handingOver() bool {
	for i := range m.holdings {
		if h := m.holdings[i].Load(); h != nil && !h.ended.Load() {
			return m.Stopping()
		}
	}
	return false
}

// settled reports whether every lease has a holder that is known to be alive.
func (m *peer) settled(t table) bool {
	return !slices.ContainsFunc(t.Leases, func(l lease) bool { return l.Holder != m.id && !m.detector.seen[l.Holder].alive })
}

// prepare collects the holdings that have ended, and returns all of an update that does not depend on the table.
func (m *peer) prepare() update {
	self := member{ID: m.id, Name: m.Name, Binary: m.Binary, Leaving: m.leaving.Err() != nil}
	update := update{self: self, running: map[int]lease{}, returned: m.returned}
	for i := range m.holdings {
		switch h := m.holdings[i].Load(); {
		case h == nil:
		case h.ended.Load():
			m.returned[i] = h.lease
			m.holdings[i].Store(nil)
		default:
			update.running[i] = h.lease
		}
	}
	return update
}

// round reads the table, writes it with this member's update, and acts on the result.
func (m *peer) round(update update) (table, error) {
	ctx, cancel := context.WithTimeout(m.ctx, roundTime)
	defer cancel()
	m.endRound.Store(&cancel)
	began := time.Now()
	before, revision, err := m.bucket.read(ctx)
	if err != nil {
		return table{}, err
	}
	update.self.Heartbeat, update.expired = revision+1, m.detector.expired(time.Now(), before, m.id)
	t := before.after(update)
	if err := m.bucket.write(ctx, t, revision); err != nil {
		return table{}, err
	}
	m.detector.written(time.Now())
	for _, id := range update.expired {
		m.Logger.Warn("a node has stopped renewing its leases; its partitions move", "node", before.Members[before.index(id)].Name)
	}
	if !t.sameShape(before) {
		_ = m.Conn.Publish(changedSubject, []byte(m.id)) // a member that misses this reads the table at its next heartbeat
	}
	m.follow(t, began)
	m.view.Store(m.view.Load().next(m.ctx, t, began))
	m.rebalance(t)
	return t, nil
}
