package schedules

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/retry"
	"github.com/skein/skein/protocol"
)

// world is a cell and threads in memory. These tests run on synctest's clock, which starts at midnight.
type world struct {
	mutex    sync.Mutex
	value    []byte
	revision uint64
	started  map[string]time.Time
	takes    time.Duration
	// faults, if set, makes calls fail, before or after they have taken effect.
	faults   *rand.Rand
	configs  []Config
	replaced chan struct{}
}

var hourly = Config{Name: "s", Every: protocol.Duration(time.Hour), Goal: "Go."}

func newWorld(configs ...Config) *world {
	return &world{started: map[string]time.Time{}, configs: configs, replaced: make(chan struct{})}
}

func (w *world) do(call func() error) error {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	fault := func() error {
		if w.faults != nil && w.faults.IntN(4) == 0 {
			return errors.New("a fault")
		}
		return nil
	}
	if err := fault(); err != nil {
		return err
	}
	return errors.Join(call(), fault())
}

func (w *world) Get(context.Context) (value []byte, revision uint64, err error) {
	err = w.do(func() error { value, revision = w.value, w.revision; return nil })
	return value, revision, err
}

func (w *world) Set(_ context.Context, revision uint64, value []byte) (uint64, error) {
	return revision + 1, w.do(func() error {
		if revision != w.revision {
			return protocol.ErrConflict
		}
		w.value, w.revision = value, revision+1
		return nil
	})
}

func (w *world) Start(_ context.Context, goal protocol.Goal) error {
	return w.do(func() error {
		if w.started[goal.ID].IsZero() {
			w.started[goal.ID] = time.Now()
		}
		return nil
	})
}

func (w *world) Status(_ context.Context, id string) (status host.Status, err error) {
	err = w.do(func() error {
		if at, found := w.started[id]; found && time.Since(at) < w.takes {
			status = host.StatusWaiting
		} else if found {
			status = host.StatusCompleted
		}
		return nil
	})
	return status, err
}

func (w *world) scheduler() Scheduler {
	return Scheduler{Cell: w, Threads: w, Logger: slog.New(slog.DiscardHandler), Current: func() ([]Config, <-chan struct{}) {
		w.mutex.Lock()
		defer w.mutex.Unlock()
		return w.configs, w.replaced
	}}
}

func (w *world) reload(configs ...Config) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	close(w.replaced)
	w.configs, w.replaced = configs, make(chan struct{})
}

func (w *world) runFor(d time.Duration) {
	ctx, cancel := context.WithTimeout(context.Background(), d)
	defer cancel()
	retry.Forever(ctx, slog.New(slog.DiscardHandler), "", w.scheduler().Run)
}

// ticked checks the hours and minutes in the ids of the threads.
func (w *world) ticked(t *testing.T, want string) {
	t.Helper()
	var got []string
	for _, id := range slices.Sorted(maps.Keys(w.started)) {
		got = append(got, strings.TrimSuffix(strings.TrimPrefix(id, "s-20000101T"), "00Z"))
	}
	if strings.Join(got, " ") != want {
		t.Errorf("the ticks are %v, want %s", got, want)
	}
}

func TestDowntimeIsCaughtUpWithOneRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(hourly)
		time.Sleep(90 * time.Minute)
		w.runFor(time.Hour)
		time.Sleep(5 * time.Hour)
		w.runFor(time.Hour)
		w.runFor(time.Minute)
		w.ticked(t, "0200 0700 0800")
	})
}

func TestOverlap(t *testing.T) {
	for overlap, want := range map[Overlap]string{"": "0100 0400", OverlapAllow: "0100 0200 0300 0400 0500"} {
		synctest.Test(t, func(t *testing.T) {
			c := hourly
			c.Overlap = overlap
			w := newWorld(c)
			w.takes = 150 * time.Minute
			w.runFor(330 * time.Minute)
			w.ticked(t, want)
			list, err := w.scheduler().List(t.Context())
			if s := list.Schedules[0]; err != nil || s.Next.Hour() != 6 || s.Status != host.StatusWaiting || s.Last.Hour()+s.Skipped != 5 {
				t.Errorf("listed %+v, %v", s, err)
			}
		})
	}
}

func TestAReloadDoesNotTickForThePast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, changed := newWorld(), hourly
		changed.Every, changed.Cron = 0, "10,40 * * * *"
		go func() {
			time.Sleep(30 * time.Minute)
			for _, configs := range [][]Config{{hourly}, {changed}, nil, {changed}} {
				w.reload(configs...)
				time.Sleep(time.Hour)
			}
		}()
		w.runFor(271 * time.Minute)
		w.ticked(t, "0100 0140 0210 0340 0410")
	})
}

func TestEachTickStartsOneThreadThroughFaultsAndRivals(t *testing.T) {
	for seed := range uint64(30) {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(hourly)
			w.faults, w.takes = rand.New(rand.NewPCG(seed, 0)), 90*time.Minute
			var nodes sync.WaitGroup
			for range 1 + seed%3 {
				nodes.Go(func() { w.runFor(450 * time.Minute) })
			}
			nodes.Wait()
			w.ticked(t, "0100 0300 0500 0700")
		})
	}
}
