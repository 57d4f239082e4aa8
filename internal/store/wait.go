package store

import (
	"context"
	"sync"
)

// monitor is a lock whose holders can tell those who wait that something has changed.
type monitor struct {
	sync.Mutex
	waiting chan struct{}
}

// changed is called with the lock held. It costs nothing while nobody waits.
func (m *monitor) changed() {
	if m.waiting != nil {
		close(m.waiting)
		m.waiting = nil
	}
}

// await returns once holds, which runs under the lock, is true, or else why ctx or its owner ended.
func (m *monitor) await(ctx, owner context.Context, holds func() bool) error {
	for {
		m.Lock()
		if holds() {
			m.Unlock()
			return nil
		}
		if m.waiting == nil {
			m.waiting = make(chan struct{})
		}
		change := m.waiting
		m.Unlock()
		select {
		case <-change:
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-owner.Done():
			return context.Cause(owner)
		}
	}
}

// bell wakes one goroutine. Rings that it has not yet heard count as one.
type bell chan struct{}

func newBell() bell { return make(bell, 1) }

func (b bell) ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}
