package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/skein/skein/client"
	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/store"
	"github.com/skein/skein/internal/testsupport/standin"
	"github.com/skein/skein/natsconf"
	"github.com/skein/skein/projections"
	"github.com/skein/skein/protocol"
)

// seeder writes what a crash could have left in a data folder, at moments that no signal can be aimed at.
type seeder struct {
	t         *testing.T
	conn      *nats.Conn
	store     *store.Store
	partition *store.Partition
}

// seed stops the node, lets fill write to its data, and starts it again.
func (s *site) seed(fill func(seeder)) {
	s.down()
	server := rig.Must(natsconf.Start(s.ctx, natsconf.Config{Dir: s.Path("data"), Listen: "127.0.0.1:0"}))
	conn := rig.Must(server.NodeConn())
	data := rig.Must(store.Open(s.ctx, conn, store.Options{}))
	partition := rig.Must(data.Own(s.ctx, 0))
	fill(seeder{s.t, conn, data, partition})
	rig.Check(s.t, partition.Close(s.ctx))
	data.Close()
	conn.Close()
	server.Close()
	s.up()
}

// thread stores events as those of the thread id.
func (s seeder) thread(id string, log []client.Event) client.Thread {
	for i := range log {
		log[i].Thread = id
	}
	state, stored := rig.Must(projections.Fold(log)).Thread(), make(chan error, 1)
	s.partition.Append(events.Entry{Thread: id, Events: log, State: &state}, func(err error) { stored <- err })
	rig.Check(s.t, <-stored)
	return state
}

// renamed returns a copy of a log, as another task would have written it.
func renamed(log []client.Event, from, to string) []client.Event {
	return rig.Must(events.Decode([]byte(strings.ReplaceAll(string(protocol.Marshal(log)), from, to))))
}

// shortRun plays the model of a run with every kind of call, and approves what it asks for.
func shortRun(th *thread, fromTurn int) {
	turns := [][]standin.Call{
		{tool("read", th.id+"-read")},
		{tool("idempotent", th.id+"-idempotent"), tool("write", th.id+"-write")},
		{tool("guarded", th.id+"-guarded")},
		nil,
	}
	for _, calls := range turns[fromTurn:] {
		if calls == nil {
			if asked := bodies[events.ApprovalDecided](th.log()); len(asked) == 0 {
				th.s.ok(th.s.c.Approve(th.s.ctx, th.approval().ID, "the test"))
			}
			th.finish()
			return
		}
		th.asked().call(calls...)
	}
	th.settles(client.StatusCompleted)
}

func TestRecoveryFromEveryPrefix(t *testing.T) {
	s := start(t, "")
	original := s.begin("original")
	shortRun(original, 0)
	whole := original.log()

	var threads []*thread
	var halfWoken []string
	s.seed(func(seed seeder) {
		for n := 1; n <= len(whole); n++ {
			th := s.play(fmt.Sprint("prefix", n))
			state := seed.thread(th.id, renamed(whole[:n], "original", th.id))
			if threads = append(threads, th); state.Status == client.StatusWaiting && len(state.Approvals) == 0 {
				halfWoken = append(halfWoken, th.id)
			}
		}
	})
	// A decision is stored together with the change of status that follows it, so no crash leaves this one.
	equal(t, "prefixes that end in a decision", len(halfWoken), 1)
	s.ok(s.c.Resume(s.ctx, halfWoken[0]))

	types := func(log []client.Event) (list string) {
		for _, e := range log {
			list += e.Body.Type() + " "
		}
		return list
	}
	for i, th := range threads {
		prefix := whole[:i+1]
		replies := len(bodies[events.ModelReplied](prefix))
		shortRun(th, replies)
		equal(t, th.id+": requests", s.requests(th.id), 4-replies)
		equal(t, th.id+": events", types(th.log()), types(whole))

		var outcomes []string
		for n, name := range []string{"read", "idempotent", "write", "guarded"} {
			began, finished := len(bodies[events.ActionStarted](prefix)) > n, len(bodies[events.ActionFinished](prefix)) > n
			calls, outcome := 1, "ok"
			if finished {
				calls = 0
			} else if began && (name == "write" || name == "guarded") {
				calls, outcome = 0, "outcome_unknown"
			}
			equal(t, th.id+": calls of "+name, s.lab.count(th.id+"-"+name), calls)
			outcomes = append(outcomes, outcome)
		}
		equal(t, th.id+": outcomes", th.outcomes(), strings.Join(outcomes, " "))
	}
	s.replays()
}

// The crash falls after a goal's thread is on disk, and before the queue hears of that.
func TestARedeliveredGoalRunsOnce(t *testing.T) {
	s := start(t, "")
	s.run("original")
	created, id := renamed(s.log("original")[:1], "original", "again"), ""
	s.seed(func(seed seeder) {
		rig.Check(t, s.enqueue(seed.conn, task("again")))
		ctx, taken := context.WithCancel(s.ctx)
		rig.Check(t, seed.store.Goals(ctx, func(goal store.QueuedGoal) { id = goal.DefaultID; taken() }))
		seed.thread(id, created)
		streams := rig.Must(seed.store.Streams(s.ctx))
		equal(t, "the goal is still queued", slices.ContainsFunc(streams, func(s protocol.StreamStatus) bool { return s.Name == "SKEIN_GOALS" && s.Messages == 1 }), true)
	})
	equal(t, "threads", len(s.drained()), 2)
	equal(t, "the answer", rig.Must(s.c.Thread(s.ctx, id)).Answer, "Done.")
	s.lab.saw("original again")
}
