package store

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

// sleeping returns an entry that leaves a thread waiting until a time, or for ever.
func sleeping(id string, seq int, until time.Time) events.Entry {
	e := with(notes(id, seq, ""), protocol.Thread{Status: host.StatusWaiting, Waiting: protocol.Waiting{Until: until}})
	e.WakeAt = until
	return e
}

func TestTimersOutlastOwnersAndRewrites(t *testing.T) {
	t.Parallel()
	r, random := newRig(t, 1), rand.New(rand.NewPCG(1, 2))
	want, seqs := Timers{}, map[string]int{}
	const threads = timersPerRewrite * 3 / 2 // a rewrite takes two markers
	for owner := range 8 {
		s, p := r.own(0)
		inherited := maps.Clone(want)
		for flush := range 6 {
			for range []int{threads / 2, 3}[flush%2] {
				id, until := fmt.Sprint("t", random.IntN(threads)), time.Time{}
				if delete(want, id); random.IntN(10) > 0 {
					until = day.Add(time.Duration(random.IntN(1000)) * time.Second)
					want[id] = until.UnixMicro()
				}
				seqs[id]++
				p.Append(sleeping(id, seqs[id], until), nil)
			}
			if flush < 5 {
				ok(t, p.Flush(r.ctx))
			}
		}
		if got := <-p.Timers(); !maps.Equal(got, inherited) || len(p.Unfinished()) > 0 {
			t.Fatalf("owner %d got %d timers and %d unfinished threads, want %d timers", owner, len(got), len(p.Unfinished()), len(inherited))
		}
		var ms markers
		ok(t, ms.read(r.ctx, s.shards[0].log, markerSubject(0)))
		if cost := must(p.readTimers(r.ctx, ms.chain)).readCost; cost > 5*threads {
			t.Errorf("the chain of owner %d has grown to %d timers", owner, cost)
		}
		ok(t, appendNow(p, with(notes(fmt.Sprint("last", owner), 1, ""), completed)))
		s.Close() // the next owner flushes the rest
	}
}

func TestALostMarkerLosesNoTimer(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	s, p := r.own(0)
	p.Append(sleeping("asleep", 1, day), nil)
	ok(t, p.Flush(r.ctx))
	lost := must(s.shards[0].log.tip(r.ctx, markerSubject(0)))
	for i := range 12 { // a takeover no longer reads that marker
		p.Append(with(notes(fmt.Sprint("done", i), 1, ""), completed), nil)
		ok(t, p.Flush(r.ctx))
	}
	ok(t, p.Close(r.ctx))
	ok(t, s.shards[0].log.remove(r.ctx, lost))
	_, p = r.own(0)
	equal(t, "timers", <-p.Timers(), Timers{"asleep": day.UnixMicro()})
}
