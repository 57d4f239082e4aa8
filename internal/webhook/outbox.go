package webhook

import (
	"bytes"
	"context"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/skein/skein/internal/store"
	"github.com/skein/skein/protocol"
)

const (
	sendsAtOnce = 8
	// maxPending bounds the notifications that are being tried. Later ones wait among the stored results.
	maxPending = 1000
	// The pause after a failed attempt doubles from firstPause to longestPause. A result is tried until it is giveUpAfter old.
	firstPause, longestPause = time.Second, 10 * time.Minute
	giveUpAfter              = 72 * time.Hour
	// Progress is saved, and the results are read in case an announcement was lost, once in each tick.
	tick = 500 * time.Millisecond
	// stopGrace is how long attempts in flight, and then the last save, may hold up a stop or a reload.
	stopGrace = 2 * time.Second
)

// progress is what is stored for a receiver. It names results by position and holds no text, so deleting a thread also ends its notifications.
type progress struct {
	// Since is when the receiver was added. A restore stores earlier results again, and those are not news.
	Since time.Time `json:"since"`
	// Read is the last result that has been sent, passed over or added to Pending.
	Read    uint64     `json:"read"`
	Pending []*pending `json:"pending,omitempty"`
	// Restored holds the ids of the notifications that were pending at a backup, until Read reaches their results.
	Restored []string `json:"restored,omitempty"`
}

// pending is a notification that the receiver has yet to accept. After a restart it is due at once.
type pending struct {
	Position uint64 `json:"position"`

	thread   string
	failures int
	due      time.Time
	sending  bool
}

// attempt is the end of one try.
type attempt struct {
	*pending
	retryAfter time.Duration
	err        error
}

// outbox sends one receiver's notifications. Only the goroutine in run changes it.
type outbox struct {
	receiver Receiver
	store    *store.Store
	cell     *store.Cell
	client   *http.Client
	logger   *slog.Logger
	since    time.Time

	progress
	saved    []byte
	revision uint64
	// warned is when a failure was last logged.
	warned time.Time
}

// run sends until ctx ends or, with once, until each notification has had an attempt.
func (o *outbox) run(ctx context.Context, once bool) error {
	flushed, unsubscribe, err := o.store.Flushes()
	if err != nil {
		return err
	}
	defer unsubscribe()
	if err := o.load(ctx); err != nil {
		return err
	}
	sendCtx, cancelSends := context.WithCancel(context.WithoutCancel(ctx))
	attempts, ticks := make(chan attempt, sendsAtOnce), time.NewTicker(tick)
	var sending sync.WaitGroup
	defer func() {
		ticks.Stop()
		cutOff := time.AfterFunc(stopGrace, cancelSends)
		sending.Wait()
		cutOff.Stop()
		for cancelSends(); len(attempts) > 0; {
			o.finish(<-attempts)
		}
		last, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopGrace)
		defer cancel()
		_ = o.save(last) // if it is lost, some notifications are sent again
	}()
	for unread := true; err == nil; {
		if unread && len(o.Pending) <= maxPending/2 {
			if unread, err = o.read(ctx); err != nil {
				break
			}
		}
		for _, p := range o.takeDue() {
			sending.Go(func() { attempts <- o.try(sendCtx, p) })
		}
		if once && !slices.ContainsFunc(o.Pending, func(p *pending) bool { return p.sending || p.failures == 0 }) {
			break
		}
		select {
		case ended := <-attempts:
			o.finish(ended)
		case <-flushed:
			unread = true
		case <-ticks.C:
			unread, err = true, o.save(ctx)
		case <-ctx.Done():
			return nil
		}
	}
	return err
}

func (o *outbox) load(ctx context.Context) (err error) {
	if o.saved, o.revision, err = o.cell.Get(ctx); err != nil {
		return err
	}
	if o.progress = (progress{Since: o.since}); o.saved != nil {
		return protocol.Unmarshal(o.saved, &o.progress)
	}
	if o.Read, err = o.store.LastResultBefore(ctx, o.since); err != nil {
		return err
	}
	return o.save(ctx)
}

func (o *outbox) save(ctx context.Context) error {
	value := protocol.Marshal(o.progress)
	if bytes.Equal(value, o.saved) {
		return nil
	}
	revision, err := o.cell.Set(ctx, o.revision, value)
	if err == nil {
		o.saved, o.revision = value, revision
	}
	return err
}

// read adds new results to Pending, and reports whether it left any unread.
func (o *outbox) read(ctx context.Context) (unread bool, err error) {
	o.Read, err = o.store.ResultsAfter(ctx, o.Read, func(position uint64, thread protocol.Thread) bool {
		if o.receiver.wants(thread) && (o.takeRestored(thread) || !thread.UpdatedAt.Before(o.Since)) {
			o.Pending = append(o.Pending, &pending{Position: position, thread: thread.ID})
		}
		return len(o.Pending) < maxPending
	})
	return len(o.Pending) >= maxPending, err
}

// takeRestored reports whether a result's notification was pending at the backup, and forgets that.
func (o *outbox) takeRestored(thread protocol.Thread) bool {
	before := len(o.Restored)
	if before > 0 {
		id := notificationID(thread)
		o.Restored = slices.DeleteFunc(o.Restored, func(other string) bool { return other == id })
	}
	return len(o.Restored) < before
}

// takeDue marks the notifications to send now. A thread has one in flight at a time, so its own arrive in order unless one fails.
func (o *outbox) takeDue() (due []*pending) {
	var busy []string
	for _, p := range o.Pending {
		if p.sending {
			busy = append(busy, p.thread)
		}
	}
	now := time.Now()
	for _, p := range o.Pending {
		if len(busy) < sendsAtOnce && !p.sending && !p.due.After(now) && (p.thread == "" || !slices.Contains(busy, p.thread)) {
			p.sending, busy, due = true, append(busy, p.thread), append(due, p)
		}
	}
	return due
}

// try runs in a goroutine of its own.
func (o *outbox) try(ctx context.Context, p *pending) attempt {
	ended := attempt{pending: p}
	thread, err := o.store.ResultAt(ctx, p.Position)
	switch {
	case thread == nil: // unless there is an error, it has been deleted
		ended.err = err
	case time.Since(thread.UpdatedAt) > giveUpAfter:
		o.logger.Error("gave up on a notification that the receiver has not accepted in three days", "thread", thread.ID, "status", thread.Status)
	default:
		ended.retryAfter, ended.err = o.receiver.send(ctx, o.client, *thread)
	}
	return ended
}

func (o *outbox) finish(ended attempt) {
	if ended.err == nil {
		o.Pending = slices.DeleteFunc(o.Pending, func(p *pending) bool { return p == ended.pending })
		return
	}
	pause := min(max(firstPause<<min(ended.failures, 20), ended.retryAfter), longestPause)
	ended.sending, ended.failures, ended.due = false, ended.failures+1, time.Now().Add(pause+rand.N(pause/4))
	if time.Since(o.warned) > time.Minute {
		o.warned = time.Now()
		o.logger.Warn("a notification failed, and will be sent again", "pending", len(o.Pending), "error", ended.err)
	}
}
