package schedules

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/retry"
	"github.com/skein/skein/protocol"
)

var (
	seeds     = flag.Int("seeds", 60, "how many simulations to run")
	firstSeed = flag.Uint64("seed", 0, "the first simulation's seed")
)

// TestSimulation has nodes crash, freeze and take over from each other around every tick.
func TestSimulation(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+uint64(*seeds); seed++ {
		if err := simulate(t, seed, defects{}); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
	}
}

func TestCheckersCatchDefects(t *testing.T) {
	for caught, defect := range map[string]defects{
		"is lost":        {dropsPending: true},
		"has 2 threads":  {startsAgain: true},
		"began while it": {hidesThreads: true},
	} {
		var err error
		for seed := uint64(0); seed < 60 && err == nil; seed++ {
			err = simulate(t, seed, defect)
		}
		if err == nil || !strings.Contains(err.Error(), caught) {
			t.Errorf("with %+v, no checker said %q: %v", defect, caught, err)
		}
	}
}

// defects each break one thing that the scheduler relies on.
type defects struct{ dropsPending, startsAgain, hidesThreads bool }

// node is one run of the scheduler. Each of its calls takes time on the way there and back, so it can die or freeze at any point.
type node struct {
	*world
	*rand.Rand
	defects
	faulty bool
}

func (n node) travel(ctx context.Context) error {
	delay := 20 * time.Millisecond
	if n.faulty && n.IntN(25) == 0 {
		delay = 3 * time.Minute
	}
	time.Sleep(time.Duration(n.Int64N(int64(delay))))
	if n.faulty && n.IntN(10) == 0 {
		return errors.New("the message is lost")
	}
	return ctx.Err()
}

func (n node) call(ctx context.Context, do func() error) error {
	if err := n.travel(ctx); err != nil {
		return err
	}
	err := do()
	if lost := n.travel(ctx); lost != nil {
		return lost
	}
	return err
}

func (n node) Get(ctx context.Context) (value []byte, revision uint64, err error) {
	err = n.call(ctx, func() error { value, revision, err = n.world.Get(ctx); return err })
	return value, revision, err
}

func (n node) Set(ctx context.Context, revision uint64, value []byte) (next uint64, err error) {
	if n.dropsPending {
		value = bytes.ReplaceAll(value, []byte(`"pending":true`), []byte(`"pending":false`))
	}
	err = n.call(ctx, func() error { next, err = n.world.Set(ctx, revision, value); return err })
	return next, err
}

func (n node) Start(ctx context.Context, goal protocol.Goal) error {
	if n.startsAgain {
		goal.ID += fmt.Sprint("-", n.Uint64())
	}
	return n.call(ctx, func() error { return n.world.Start(ctx, goal) })
}

func (n node) Status(ctx context.Context, id string) (status host.Status, err error) {
	if n.hidesThreads {
		return "", nil
	}
	err = n.call(ctx, func() error { status, err = n.world.Status(ctx, id); return err })
	return status, err
}

func simulate(t *testing.T, seed uint64, defect defects) (err error) {
	synctest.Test(t, func(*testing.T) {
		random := rand.New(rand.NewPCG(seed, 0))
		schedule := Config{Name: "s", Every: protocol.Duration(time.Minute), Goal: "Go.", Overlap: []Overlap{OverlapAllow, OverlapSkip}[seed%2]}
		w := newWorld(schedule)
		w.takes = time.Duration(random.Int64N(int64(150 * time.Second)))
		var nodes sync.WaitGroup
		start := func(after, life time.Duration, faulty bool) {
			n, scheduler := node{w, rand.New(rand.NewPCG(seed, random.Uint64())), defect, faulty}, w.scheduler()
			scheduler.Cell, scheduler.Threads = n, n
			nodes.Go(func() {
				time.Sleep(after)
				ctx, crash := context.WithTimeout(context.Background(), life)
				defer crash()
				retry.Forever(ctx, slog.New(slog.DiscardHandler), "", scheduler.Run)
			})
		}
		upTo := func(d time.Duration) time.Duration { return time.Duration(random.Int64N(int64(d))) }

		// A tick is owed if a sound node runs before the next. In the other minutes the whole cluster may be down.
		start(0, time.Second, false)
		var owed []time.Time
		for minute := time.Minute; minute <= 15*time.Minute; minute += time.Minute {
			for range random.IntN(4) {
				start(minute-upTo(50*time.Millisecond), upTo([]time.Duration{200 * time.Millisecond, time.Second, 3 * time.Minute}[random.IntN(5)/2]), true)
			}
			if random.IntN(4) > 0 {
				start(minute+upTo(30*time.Second), 5*time.Second, false)
				owed = append(owed, time.Now().Add(minute))
			}
		}
		nodes.Wait()
		err = w.checkTicks(owed, schedule.Overlap)
	})
	return err
}

// checkTicks knows only when each thread started, and the time in its id.
func (w *world) checkTicks(owed []time.Time, overlap Overlap) error {
	threads := map[int64]int{}
	for id, began := range w.started {
		tick, err := time.Parse("20060102T150405Z", strings.Split(id, "-")[1])
		if err != nil || tick.Second() != 0 || began.Before(tick) {
			return fmt.Errorf("%s is no tick that was due at %s", id, began)
		}
		if threads[tick.Unix()]++; threads[tick.Unix()] > 1 {
			return fmt.Errorf("the tick at %s has 2 threads", tick)
		}
	}
	atWork := func(from, to time.Time, except string) bool {
		for id, began := range w.started {
			if overlap == OverlapSkip && id != except && !began.After(to) && began.Add(w.takes).After(from) {
				return true
			}
		}
		return false
	}
	for _, tick := range owed {
		if threads[tick.Unix()] == 0 && !atWork(tick, tick.Add(time.Minute), "") {
			return fmt.Errorf("the tick at %s is lost", tick)
		}
	}
	for id, began := range w.started {
		if atWork(began, began, id) {
			return fmt.Errorf("%s began while its schedule had a thread at work", id)
		}
	}
	return nil
}
