package ownerlimit

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/store"
	"github.com/skein/skein/protocol"
)

const day = 24 * time.Hour

// Limiter applies the owners' limits on one node. An owner without limits costs it nothing.
type Limiter struct {
	store  *store.Store
	limits func(owner string) Limits

	mutex sync.Mutex
	// refilled holds when each owner's allowance of requests will be full again. An owner who is not in it has all of it.
	refilled map[string]time.Time
	sweptAt  time.Time
}

// New returns a limiter that asks limits each time, so that a reload applies at once.
func New(s *store.Store, limits func(owner string) Limits) *Limiter {
	return &Limiter{store: s, limits: limits, refilled: map[string]time.Time{}}
}

// Of returns an owner's limits. A thread without an owner has none.
func (l *Limiter) Of(owner string) Limits {
	if owner == "" {
		return Limits{}
	}
	return l.limits(owner)
}

// CountRequest takes one request from an owner's allowance, or returns Exceeded. The allowance is a
// token bucket that holds a minute's requests and refills evenly.
func (l *Limiter) CountRequest(owner string, now time.Time) error {
	limit := l.Of(owner).RequestsPerMinute
	if limit == nil {
		return nil
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.sweep(now)
	refilled := l.refilled[owner]
	if refilled.Before(now) {
		refilled = now
	}
	refilled = refilled.Add(time.Minute / time.Duration(*limit))
	if wait := refilled.Sub(now) - time.Minute; wait > 0 {
		wait = wait.Truncate(time.Second) + time.Second
		return Exceeded{RetryAfter: wait, Message: fmt.Sprintf("this owner has reached the limit of %d requests a minute; ask again in %s", *limit, wait)}
	}
	l.refilled[owner] = refilled
	return nil
}

// sweep forgets, once a minute, the owners whose allowance is full.
func (l *Limiter) sweep(now time.Time) {
	if now.Sub(l.sweptAt) < time.Minute {
		return
	}
	l.sweptAt = now
	for owner, refilled := range l.refilled {
		if refilled.Before(now) {
			delete(l.refilled, owner)
		}
	}
}

// spent is what an owner's threads have used on one day.
type spent struct {
	Day    time.Time `json:"day"`
	Tokens int       `json:"tokens"`
	USD    float64   `json:"usd"`
}

func (l *Limiter) cell(owner string) *store.Cell { return l.store.Cell("spent-" + store.Digest(owner)) }

func (l *Limiter) read(ctx context.Context, owner string, now time.Time) (s spent, revision uint64, err error) {
	data, revision, err := l.cell(owner).Get(ctx)
	if data != nil {
		err = protocol.Unmarshal(data, &s)
	}
	// A day that is later than this node's was written by a node whose clock is ahead, and is kept.
	if today := now.UTC().Truncate(day); s.Day.Before(today) {
		s = spent{Day: today}
	}
	return s, revision, err
}

// CheckSpending returns Exceeded if an owner has spent all that the day allows.
func (l *Limiter) CheckSpending(ctx context.Context, owner string, now time.Time) error {
	limits := l.Of(owner)
	if !limits.OnSpending() {
		return nil
	}
	s, _, err := l.read(ctx, owner, now)
	exceeded := func(reason host.Reason, limit string) error {
		return Exceeded{Reason: reason, RetryAfter: s.Day.Add(day).Sub(now), Message: "this owner has reached the limit of " + limit + " a day, which starts again at midnight UTC"}
	}
	switch {
	case err != nil:
		return err
	case limits.TokensPerDay != nil && s.Tokens >= *limits.TokensPerDay:
		return exceeded(host.ReasonTokenBudget, fmt.Sprintf("%d tokens", *limits.TokensPerDay))
	case limits.USDPerDay != nil && s.USD >= *limits.USDPerDay:
		return exceeded(host.ReasonCostBudget, fmt.Sprintf("$%g", *limits.USDPerDay))
	}
	return nil
}

// Charge adds a model call to what an owner has spent today.
func (l *Limiter) Charge(ctx context.Context, owner string, usage protocol.Usage, now time.Time) error {
	for usage.Tokens() > 0 || usage.USD > 0 {
		s, revision, err := l.read(ctx, owner, now)
		if err == nil {
			s.Tokens, s.USD = s.Tokens+usage.Tokens(), s.USD+usage.USD
			_, err = l.cell(owner).Set(ctx, revision, protocol.Marshal(s))
		}
		if !errors.Is(err, protocol.ErrConflict) { // after a conflict, another call's charge came first
			return err
		}
	}
	return nil
}
