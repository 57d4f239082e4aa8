package actors

import (
	"errors"
	"log/slog"
	"testing"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/actions"
	"github.com/skein/skein/internal/store"
	"github.com/skein/skein/natsconf"
	"github.com/skein/skein/protocol"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestARequestThatMakesAnActorPanicIsAnswered(t *testing.T) {
	server := must(natsconf.Start(t.Context(), natsconf.Config{Dir: t.TempDir(), Listen: "127.0.0.1:0"}))
	defer server.Close()
	nc := must(server.NodeConn())
	defer nc.Close()
	data := must(store.Open(t.Context(), nc, store.Options{}))
	defer data.Close()
	catalog := must(actions.New(actions.Config{Dir: t.TempDir()}))
	defer catalog.Close()
	engine := must(NewEngine(Config{
		Store: data, Actions: catalog, MaxThreads: 10, OnDemand: true, Logger: slog.New(slog.DiscardHandler),
		Settings: func(goal protocol.Goal) (events.Settings, error) {
			if goal.Text == "panic" {
				panic("a fault in the node")
			}
			return events.Settings{}, nil
		},
	}))
	defer engine.Close()
	owned := must(engine.Own(t.Context(), 0, func() bool { return true }))

	if _, err := engine.Do(t.Context(), Command{Op: OpSubmit, Thread: "t", Goal: &protocol.Goal{Text: "panic"}}); !errors.Is(err, protocol.ErrUnavailable) {
		t.Errorf("the request got %v", err)
	}
	reply, err := engine.Insist(t.Context(), Command{Op: OpSubmit, Thread: "t", Goal: &protocol.Goal{Text: "calm"}})
	if err != nil || reply.Thread.Status != host.StatusCreated {
		t.Errorf("the next request got %+v, %v", reply.Thread, err)
	}
	if err := owned.Release(t.Context()); err != nil || engine.Active() != 0 {
		t.Errorf("%d actors are left: %v", engine.Active(), err)
	}
}

func TestOneHugeThreadDoesNotFillTheRoom(t *testing.T) {
	r, submit := newRoom(100), Command{Op: OpSubmit, Goal: &protocol.Goal{Text: "goal"}}
	var places []*place
	for i := range fewestToFill {
		places = append(places, must(r.take(submit)))
		places[i].growTo(10 * leastBytes)
	}
	if _, err := r.take(submit); !errors.Is(err, protocol.ErrBusy) {
		t.Errorf("new work in a full room: %v", err)
	}
	places = append(places, must(r.take(Command{Op: OpWake})))
	for _, p := range places {
		p.leave()
		p.growTo(leastBytes)
	}
	if r.threads != 0 || r.bytes != 0 {
		t.Errorf("an empty room counts %d threads and %d bytes", r.threads, r.bytes)
	}
}
