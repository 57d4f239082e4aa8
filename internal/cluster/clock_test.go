package cluster

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/skein/skein/protocol"
)

func TestWhenALeaseRunsOut(t *testing.T) {
	for name, c := range map[string]struct {
		// The other member's last heartbeat is at 10 s. The table takes no write from then until outage has passed.
		outage, want time.Duration
	}{
		"with no outage":      {0, leaseTime},
		"after an election":   {9 * time.Second, 9*time.Second + steadyTime},
		"after a long outage": {time.Hour, time.Hour + steadyTime},
	} {
		var w failureDetector
		const last = 10 * time.Second
		for at := heartbeatEvery; ; at += heartbeatEvery {
			if at > last && at < last+c.outage {
				continue
			}
			now := time.Unix(1e9, 0).Add(at)
			expired := w.expired(now, table{Members: []member{{ID: "self", Heartbeat: 1}, {ID: "other", Heartbeat: uint64(min(at, last))}}}, "self")
			if w.written(now); len(expired) > 0 {
				if len(expired) != 1 || expired[0] != "other" || at-last != c.want {
					t.Errorf("%s: %v expired after %v, want the other after %v", name, expired, at-last, c.want)
				}
				break
			}
		}
	}
}

func TestAHolderStopsTrustingItsLeaseBeforeOthersEndIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var h holding
		h.renewed.Store(new(time.Now()))
		fresh := h.valid()
		if time.Sleep(leaseTime - heartbeatEvery); !fresh || h.valid() {
			t.Errorf("the lease was valid: %v at first, %v just before its end", fresh, h.valid())
		}
	})
}

func TestStreamsAreLedOnlyUnderAValidLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, h := &peer{Config: Config{Stopping: func() bool { return false }}}, new(holding)
		m.view.Store(new(view))
		h.renewed.Store(new(time.Now()))
		ctx, cancel := context.WithTimeout(t.Context(), 3*leaseTime)
		defer cancel()
		var attempts int
		m.leadStreams(ctx, h, nil, func(leading context.Context, _ []string) error {
			attempts++
			if <-leading.Done(); ctx.Err() != nil {
				t.Error("an attempt outlasted the lease")
			}
			return nil
		})
		if attempts != 1 {
			t.Errorf("%d attempts, where only the first had a lease", attempts)
		}
	})
}

func TestGuardEndsNewRequestsSoonAndOldOnesAfterAnElection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var m peer
		m.view.Store(&view{at: time.Now()})
		old, cancel := m.Guard(t.Context())
		defer cancel()
		for range 100 {
			time.Sleep(heartbeatEvery)
			m.view.Store(&view{at: time.Now()})
		}
		lost := time.Now()
		endsAfter := func(ctx context.Context, want time.Duration) {
			if <-ctx.Done(); time.Since(lost) != want || !errors.Is(context.Cause(ctx), protocol.ErrUnavailable) {
				t.Errorf("a request ended after %v, want %v: %v", time.Since(lost), want, context.Cause(ctx))
			}
		}
		for range 2 {
			recent, cancel := m.Guard(t.Context())
			endsAfter(recent, quorumTime)
			cancel()
		}
		endsAfter(old, outageTime)
	})
}
