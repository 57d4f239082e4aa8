package actors

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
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
	catalog := must(actions.New(actions.Config{Dir: t.TempDir()}))
	t.Cleanup(catalog.Close)
	config.Actions = func() *actions.Catalog { return catalog }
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
	must(engine.Own(t.Context(), 0, func() bool { return true }))
	t.Cleanup(func() {
		if err := engine.Owned(0).Release(context.Background()); err != nil || engine.Active() != 0 {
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

// reown gives the partition up and takes it again, as a restart does.
func reown(t *testing.T, engine *Engine) {
	if err := engine.Owned(0).Release(t.Context()); err != nil {
		t.Fatal(err)
	}
	if _, err := engine.Do(t.Context(), Command{Op: OpGet, Thread: "t"}); !errors.Is(err, protocol.ErrUnavailable) {
		t.Errorf("a partition with no owner answered %v", err)
	}
	must(engine.Own(t.Context(), 0, func() bool { return true }))
}

// Each reply lets the actor retire, so the next commands race with its end.
func TestNoCommandIsLostWhileAnActorRetires(t *testing.T) {
	engine := startEngine(t, Config{})
	must(engine.Do(t.Context(), submit("t", "goal")))
	must(engine.Do(t.Context(), signalCommand(protocol.Signal{ID: "t", Signal: protocol.SignalSuspend})))
	before := must(engine.Do(t.Context(), Command{Op: OpGet, Thread: "t"})).Thread.Seq
	var senders sync.WaitGroup
	for sender := range 4 {
		senders.Go(func() {
			for i := range 20 { // every signal is sent by two senders
				must(engine.Do(t.Context(), signalCommand(protocol.Signal{ID: "t", Signal: protocol.SignalInject, Text: "hi", Key: fmt.Sprint(sender/2, "-", i)})))
			}
		})
	}
	senders.Wait()
	reown(t, engine)
	if added := len(must(engine.Log(t.Context(), "t", 0))) - before; added != 40 {
		t.Errorf("40 signals left %d events", added)
	}
}

// The timers fire while Own is still setting the partition up.
func TestANewOwnerWakesThreadsWhoseTimeHasPassed(t *testing.T) {
	const threads = 50
	var ended sync.WaitGroup
	ended.Add(threads)
	engine := startEngine(t, Config{Observe: func(_ *projections.State, entry events.Entry) {
		if len(entry.Runs) > 0 {
			ended.Done()
		}
	}})
	past := time.Now().Add(-time.Hour).UTC().Truncate(time.Second)
	for i := range threads {
		// Its time budget is spent, so it ends without a worker once it is woken.
		entry := events.Entry{Thread: strconv.Itoa(i), WakeAt: past}
		for n, body := range []events.Body{
			&events.ThreadCreated{Settings: events.Settings{Budget: protocol.Budget{Time: new(protocol.Duration(time.Second))}}},
			&events.RunStarted{},
			&events.StatusChanged{Status: host.StatusWaiting},
		} {
			entry.Events = append(entry.Events, events.Event{Thread: entry.Thread, Seq: n + 1, Time: past.Add(time.Duration(n) * time.Second), Body: body})
		}
		entry.State = new(must(projections.Fold(entry.Events)).Thread())
		engine.Owned(0).log.Append(entry, nil)
	}
	must(engine.FlushAll(t.Context()))
	engine.config.OnDemand = false
	reown(t, engine)
	ended.Wait()
}

func TestAReplyWaitsForTheDisk(t *testing.T) {
	var r replies
	var got []string
	done := func(name string) Done {
		return func(_ Reply, err error) { got = append(got, fmt.Sprint(name, " ", err == nil)) }
	}
	now := time.Now()
	r.wait(now, time.Second, done("impatient"))
	r.wait(now.Add(time.Minute), 0, done("patient"))
	r.whenStored(3, Reply{}, done("signal"))
	r.settled(5, Reply{})
	r.release(4)
	r.refuseAll(store.ErrClosed)
	if want := []string{"impatient false", "signal true", "patient false"}; !slices.Equal(got, want) {
		t.Errorf("the replies are %q, want %q", got, want)
	}
}

func TestOneHugeThreadDoesNotBlockAdmission(t *testing.T) {
	r := newAdmission(100)
	var places []*reservation
	for i := range fewestToFill {
		places = append(places, must(r.reserve(submit("t", "goal"))))
		places[i].update(10*minBytes, "")
	}
	if _, err := r.reserve(submit("t", "goal")); !errors.Is(err, protocol.ErrBusy) {
		t.Errorf("new work in a full admission: %v", err)
	}
	places = append(places, must(r.reserve(Command{Op: OpWake})))
	for _, p := range places {
		p.release()
		p.update(minBytes, "")
	}
	if r.all.threads != 0 || r.all.bytes != 0 {
		t.Errorf("an empty node counts %d threads and %d bytes", r.all.threads, r.all.bytes)
	}
}
