package store

import (
	"context"
	"sync"
)

// monitor is a mutex with a condition that can be waited for under a context.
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

// notifier wakes one goroutine. Notifications that it has not yet received count as one.
type notifier chan struct{}

func newNotifier() notifier { return make(notifier, 1) }

func (b notifier) notify() {
	select {
	case b <- struct{}{}:
	default:
	}
}
