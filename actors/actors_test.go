package actors

import (
	"context"
	"errors"
	"log/slog"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/actions"
	"github.com/skein/skein/internal/kernel/policy"
	"github.com/skein/skein/internal/store"
	"github.com/skein/skein/natsconf"
	"github.com/skein/skein/projections"
	"github.com/skein/skein/protocol"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// startEngine runs a partition whose threads are created, and never woken.
func startEngine(t *testing.T, config Config) *Engine {
	server := must(natsconf.Start(t.Context(), natsconf.Config{Dir: t.TempDir(), Listen: "127.0.0.1:0"}))
	t.Cleanup(server.Close)
	nc := must(server.NodeConn())
	t.Cleanup(nc.Close)
	config.Store = must(store.Open(t.Context(), nc, store.Options{}))
	t.Cleanup(config.Store.Close)
	config.Actions = must(actions.New(actions.Config{Dir: t.TempDir()}))
	t.Cleanup(config.Actions.Close)
	config.MaxThreads, config.OnDemand, config.Logger = 1000, true, slog.New(slog.DiscardHandler)
	config.Settings = func(goal protocol.Goal) (events.Settings, error) {
		if goal.Text == "panic" {
			panic("a fault in the node")
		}
		return events.Settings{}, nil
	}
	config.Agent = func(string) *policy.Agent { return nil }
	engine := must(NewEngine(config))
	t.Cleanup(engine.Close)
	owned := must(engine.Own(t.Context(), 0, func() bool { return true }))
	t.Cleanup(func() {
		if err := owned.Release(context.Background()); err != nil || engine.Active() != 0 {
			t.Errorf("%d actors are left: %v", engine.Active(), err)
		}
	})
	return engine
}

func submit(id, text string) Command {
	return Command{Op: OpSubmit, Thread: id, Goal: &protocol.Goal{Text: text}}
}

func TestARequestThatMakesAnActorPanicIsAnswered(t *testing.T) {
	engine := startEngine(t, Config{})
	if _, err := engine.Do(t.Context(), submit("t", "panic")); !errors.Is(err, protocol.ErrUnavailable) {
		t.Errorf("the request got %v", err)
	}
	reply, err := engine.DoWithRetry(t.Context(), submit("t", "calm"))
	if err != nil || reply.Thread.Status != host.StatusCreated {
		t.Errorf("the next request got %+v, %v", reply.Thread, err)
	}
}

func TestAThreadLeavesMemoryWithItsActor(t *testing.T) {
	var kept atomic.Int64
	engine := startEngine(t, Config{Observe: func(state *projections.State, _ events.Entry) {
		kept.Add(1)
		runtime.AddCleanup(state, func(int) { kept.Add(-1) }, 0)
	}})
	var burst sync.WaitGroup
	for i := range 200 {
		burst.Go(func() { must(engine.Do(t.Context(), submit(strconv.Itoa(i), "goal"))) })
	}
	burst.Wait()
	for deadline := time.Now().Add(time.Minute); kept.Load() > 0; runtime.GC() {
		if time.Now().After(deadline) {
			t.Fatalf("%d threads are still in memory, with %d actors", kept.Load(), engine.Active())
		}
	}
}

func TestOneHugeThreadDoesNotBlockAdmission(t *testing.T) {
	r := newAdmission(100)
	var places []*reservation
	for i := range fewestToFill {
		places = append(places, must(r.reserve(submit("t", "goal"))))
		places[i].growTo(10 * minBytes)
	}
	if _, err := r.reserve(submit("t", "goal")); !errors.Is(err, protocol.ErrBusy) {
		t.Errorf("new work in a full admission: %v", err)
	}
	places = append(places, must(r.reserve(Command{Op: OpWake})))
	for _, p := range places {
		p.release()
		p.growTo(minBytes)
	}
	if r.threads != 0 || r.bytes != 0 {
		t.Errorf("an empty node counts %d threads and %d bytes", r.threads, r.bytes)
	}
}
