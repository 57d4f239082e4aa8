package models

import "context"

// queue lets a model's calls through in order, a few at a time.
//
// Only one fresh call competes for a slot at a time; the others wait for freshSlot.
// So a backlog of goals is worked off a few threads at a time. Otherwise each
// thread would get a turn before any got its next: all their histories would
// grow in memory together, none would finish early, and the provider's cache
// would have forgotten each prompt by its next turn.
type queue struct {
	freshSlot, slots chan struct{}
}

func newQueue(atOnce int) queue {
	return queue{freshSlot: make(chan struct{}, 1), slots: make(chan struct{}, atOnce)}
}

// enter reports false if ctx ends first. Otherwise leave must follow.
func (q queue) enter(ctx context.Context, fresh bool) bool {
	if fresh {
		if !occupy(ctx, q.freshSlot) {
			return false
		}
		defer func() { <-q.freshSlot }()
	}
	return occupy(ctx, q.slots)
}

func (q queue) leave() { <-q.slots }

func occupy(ctx context.Context, places chan<- struct{}) bool {
	select {
	case places <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}
