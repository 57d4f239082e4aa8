package store

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/skein/skein/protocol"
)

func TestGoals(t *testing.T) {
	onBoth(t, map[string]func(*rig){"come until they are acked": func(r *rig) {
		s, client := r.open(0), must(jetstream.New(r.client()))
		ok(r, s.GoalsTaken(r.ctx))
		const total = 200
		config := s.goals.CachedInfo().Config
		config.MaxMsgs = total
		must(s.js.UpdateStream(r.ctx, config))
		for i := range total {
			must(client.PublishMsg(r.ctx, &nats.Msg{Subject: protocol.SubjectGoals, Data: fmt.Append(nil, i), Header: nats.Header{"traceparent": {"00-1"}}}))
		}
		if _, err := client.Publish(r.ctx, protocol.SubjectGoals, nil); err == nil {
			r.Fatal("a full queue took a goal")
		}
		notTaken := func(wait time.Duration) {
			ctx, cancel := context.WithTimeout(r.ctx, wait)
			defer cancel()
			if err := s.GoalsTaken(ctx); !errors.Is(err, protocol.ErrUnavailable) {
				r.Fatalf("GoalsTaken with a goal that is not acked: %v", err)
			}
		}
		notTaken(20 * time.Millisecond)

		// The first node acks all but goal 0, and blocks at goal 1 for longer than the server waits for an ack.
		var first, second collected[QueuedGoal]
		unblock := make(chan struct{})
		stop := r.background(func(ctx context.Context) error {
			return s.Goals(ctx, func(g QueuedGoal) {
				if first.add(g); string(g.Body) == "1" {
					<-unblock
				}
				if string(g.Body) != "0" {
					g.Ack()
				}
			})
		})
		r.until("it blocks", func() bool { return len(first.all()) == 2 })
		notTaken(goalAckWait + goalAckWait/4)
		close(unblock)
		r.until("all have come", func() bool { return len(first.all()) >= total })
		stop()
		ids := map[string]bool{}
		for i, g := range first.all() {
			equal(r, "goal", string(g.Body)+" "+g.Traceparent, fmt.Sprint(i, " 00-1"))
			ok(r, protocol.CheckID(g.DefaultID))
			ids[g.DefaultID] = true
		}
		equal(r, "ids", len(ids), total)

		other := r.open(1)
		r.background(func(ctx context.Context) error {
			return other.Goals(ctx, func(g QueuedGoal) {
				if second.add(g); len(second.all()) == 1 {
					g.Release()
				} else {
					g.Ack()
				}
			})
		})
		ok(r, s.GoalsTaken(r.ctx))
		equal(r, "deliveries of goal 0, which is released once", len(second.all()), 2)
		equal(r, "its id", second.all()[0].DefaultID, first.all()[0].DefaultID)
		r.until("the queue is empty", func() bool { return must(s.goals.info(r.ctx)).State.Msgs == 0 })
	}, "go on once large ones have made room": func(r *rig) {
		s, client := r.open(0), must(jetstream.New(r.client()))
		const fit = openGoalBytes / protocol.MaxGoalBytes
		for range fit + 1 {
			must(client.Publish(r.ctx, protocol.SubjectGoals, make([]byte, protocol.MaxGoalBytes)))
		}
		var got collected[QueuedGoal]
		r.background(func(ctx context.Context) error { return s.Goals(ctx, func(g QueuedGoal) { got.add(g) }) })
		r.until("those that fit have come", func() bool { return len(got.all()) >= fit })
		for _, goal := range got.all() {
			goal.Ack()
		}
		r.until("the last has come", func() bool { return len(got.all()) > fit })
	}})
}
