package store

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/skein/skein/events"
)

// The clock is synctest's, so the times are exact.
func TestLinger(t *testing.T) {
	const write, ms = 4 * time.Millisecond, time.Millisecond
	type thread struct {
		committed recoveryAction
		// back is when its next entry comes. Zero is never.
		back time.Duration
	}
	for name, c := range map[string]struct {
		threads   []thread
		lastWrite time.Duration
		want      time.Duration
	}{
		"a lone thread is written at once":     {[]thread{{recoverRun, ms}}, write, ms},
		"quick threads share a write":          {[]thread{{recoverRun, ms}, {recoverUnchanged, 3 * ms}, {recoverRun, 6 * ms}}, write, 6 * ms},
		"threads that have ended are not due":  {[]thread{{recoverRun, ms}, {recoverNothing, 0}, {1_000_000, 0}}, write, ms},
		"slow threads cost one step":           {[]thread{{recoverRun, time.Second}, {recoverRun, time.Second}}, write, write},
		"a trickle does not prolong the wait":  {[]thread{{recoverRun, ms}, {recoverRun, 5 * ms}, {}, {}, {}}, write, write},
		"an election does not lengthen a step": {[]thread{{}, {}}, 5 * time.Second, maxLingerStep},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := &Partition{toWrite: newNotifier(), next: &group{}, expected: map[string]struct{}{}}
				var committed []byte
				for i, th := range c.threads {
					id := string(rune('a' + i))
					entry := events.Entry{Thread: id, Events: []events.Event{{Thread: id, Seq: 1, Body: &events.StatusChanged{}}}}
					committed = append(committed, encodeFrame(nil, entry, th.committed)...)
					if th.back > 0 {
						defer time.AfterFunc(th.back, func() {
							p.mu.Lock()
							defer p.mu.Unlock()
							p.noteEntry(id)
						}).Stop()
					}
				}
				began := time.Now()
				p.mu.Lock()
				p.expectReturns(committed)
				expected := len(p.expected)
				p.mu.Unlock()
				p.linger(expected, c.lastWrite)
				if got := time.Since(began); got != c.want || len(p.toWrite) == 0 {
					t.Errorf("the writer lingered for %v, not %v, and has %d notifications", got, c.want, len(p.toWrite))
				}
			})
		})
	}
}
