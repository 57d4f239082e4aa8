//go:build ci

package cluster

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"

	"github.com/skein/skein/client"
	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/protocol"
)

// job is one user's business with one thread. It repeats a request until that is acknowledged, and never afterwards.
type job struct {
	*load
	number    int
	id, agent string
	random    *rand.Rand
	// seq is the furthest that a reply has shown the thread to be.
	seq int
}

// jobKinds are started in turn. The last release can begin the first releasedJobKinds of them.
var jobKinds = []func(*job) error{
	(*job).writes, (*job).children, (*job).approval,
	(*job).waitForEvents, (*job).endUser, (*job).score, (*job).timer, (*job).lateResult, (*job).followUp, (*job).endUser, (*job).writes,
}

const releasedJobKinds = 3

var owners = []string{"alice", "bob", "carol"}

// secretOf is in all of an owner's goals, messages and documents.
func secretOf(owner string) string { return "secret" + owner }

func (j *job) doing(state string) { j.update(func(*observed) { j.open[j.number] = state }) }

// ask sends a request that is answered with the thread, which must never go back.
func (j *job) ask(what string, try func(context.Context, entry) (client.Thread, error)) (client.Thread, error) {
	thread, err := retry(j.ctx, j.load, func(err error) { j.doing(fmt.Sprint(what, " ", err)) }, try)
	if err != nil {
		return thread, fmt.Errorf("%s: %w", what, err)
	}
	if thread.Seq < j.seq {
		return thread, fmt.Errorf("%s shows the thread at event %d, after a reply with event %d", what, thread.Seq, j.seq)
	}
	j.seq = thread.Seq
	return thread, nil
}

// start submits a goal: by the queue, or by a request that waits until the thread is stored or has settled.
func (j *job) start(text string) error {
	g := client.Goal{ID: j.id, Text: text}
	if j.random.IntN(2) == 0 {
		g.Agent = j.agent
	}
	if j.number%replayEvery == 0 {
		g.Labels = map[string]string{replayLabel: "yes"}
	}
	way := j.random.IntN(3)
	_, err := j.ask("the goal", func(ctx context.Context, e entry) (client.Thread, error) {
		switch way {
		case 0:
			return e.Submit(ctx, g)
		case 1:
			return e.Run(ctx, g)
		}
		if err := enqueue(e.conn, g); err != nil {
			return client.Thread{}, client.ErrUnavailable.Errorf("%v", err)
		}
		return client.Thread{}, nil
	})
	if err == nil {
		j.update(func(o *observed) { o.goals[j.id] = g })
	}
	return err
}

// settled returns the thread once it has ended or waits. It only reads, since a request that waits would wake a thread that was forgotten.
func (j *job) settled() (thread client.Thread, err error) {
	for j.pause(pollEvery) {
		thread, err = j.ask("a read", func(ctx context.Context, e entry) (client.Thread, error) { return e.Thread(ctx, j.id) })
		if j.seq == 0 && errors.Is(err, client.ErrNotFound) {
			j.doing("its goal is in the queue")
			continue
		}
		if err != nil || thread.Settled() {
			return thread, err
		}
		j.doing(fmt.Sprintf("the thread is %s at event %d", thread.Status, thread.Seq))
	}
	return thread, j.ctx.Err()
}

// finish returns once the thread has completed.
func (j *job) finish() error {
	for {
		thread, err := j.settled()
		if err != nil || thread.Status != client.StatusWaiting {
			return completed(thread, err)
		}
		j.doing(fmt.Sprintf("the thread waits for %s at event %d", thread.WaitingFor, thread.Seq))
	}
}

// inOrder runs steps until one fails.
func inOrder(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// starting returns a step that starts a goal with a verb, for up to so many calls.
func (j *job) starting(verb string, calls int) func() error {
	return func() error { return j.start(fmt.Sprintf("%s %s %d", verb, j.id, 1+j.random.IntN(calls))) }
}

func (j *job) writes() error { return inOrder(j.starting("write", 4), j.finish) }

func (j *job) children() error { return inOrder(j.starting("spawn", 2), j.finish) }

func (j *job) timer() error {
	return inOrder(func() error { return j.start("await 1500ms 1") }, j.finish)
}

func (j *job) approval() error {
	return inOrder(j.starting("guarded", 1), func() error {
		thread, err := j.settled()
		if err != nil || len(thread.Approvals) != 1 {
			return errors.Join(err, fmt.Errorf("the thread is %s with the approvals %v", thread.Status, thread.Approvals))
		}
		j.doing(awaitingUpgrade) // the last release takes no key with a decision
		select {
		case <-j.upgraded:
		case <-j.ctx.Done():
		}
		j.doing("deciding")
		decision := client.Decision{ID: thread.Approvals[0].ID, Approve: new(j.random.IntN(4) > 0), Key: j.id}
		if _, err = j.ask("the decision", func(ctx context.Context, e entry) (client.Thread, error) { return e.Decide(ctx, decision) }); err == nil {
			j.update(func(o *observed) { o.decisions[j.id] = decision })
		}
		return err
	}, j.finish)
}

func (j *job) signalling(kind protocol.SignalKind, name, key string) func() error {
	signal := client.Signal{ID: j.id, Signal: kind, Name: name, Text: key + " for " + j.id, Key: key}
	return func() error {
		_, err := j.ask("the signal", func(ctx context.Context, e entry) (client.Thread, error) { return e.Signal(ctx, signal) })
		if err == nil {
			j.update(func(o *observed) { o.signals = append(o.signals, signal) })
		}
		return err
	}
}

// waitForEvents sends one event to a thread that waits, and another that may come before its wait.
func (j *job) waitForEvents() error {
	return inOrder(
		func() error { return j.start("await 3d 2") },
		func() error { _, err := j.settled(); return err },
		j.signalling(protocol.SignalEvent, "go", "first"), j.signalling(protocol.SignalEvent, "go", "second"), j.finish)
}

func (j *job) followUp() error {
	return inOrder(j.starting("write", 1), j.finish, j.signalling(protocol.SignalInject, "", "thanks"), j.finish)
}

func (j *job) score() error {
	score := client.Score{ID: j.id, Value: new(float64(j.random.IntN(11)) / 10), Note: "about " + j.id}
	return inOrder(j.starting("write", 1), j.finish, func() error {
		_, err := j.ask("the score", func(ctx context.Context, e entry) (client.Thread, error) { return e.Score(ctx, score) })
		if err == nil {
			j.update(func(o *observed) { o.scores[j.id] = score })
		}
		return err
	})
}

func (j *job) lateResult() error {
	return inOrder(j.starting("late", 1), func() error {
		if thread, err := j.settled(); err != nil || thread.Status != client.StatusWaiting {
			return completed(thread, err) // a fault has cut the call off
		}
		key, _ := j.site.keys.Load(j.id)
		completion := client.Completion{Key: fmt.Sprint(key), Output: "the result of " + j.id}
		_, err := retry(j.ctx, j.load, nil, func(ctx context.Context, e entry) (client.Completed, error) { return e.Complete(ctx, completion) })
		if err == nil {
			j.update(func(o *observed) { o.completions[j.id] = completion })
		}
		return err
	}, j.finish)
}

// askAs makes an HTTP request with an owner's token, and records the reply.
func (j *job) askAs(owner, line, body string, forbidden bool) (sighting, error) {
	seen, err := retry(j.ctx, j.load, func(err error) { j.doing(fmt.Sprint(line, " ", err)) }, func(ctx context.Context, e entry) (sighting, error) {
		status, reply, err := request(ctx, e.node, j.tokens[owner], line, body)
		return sighting{owner, line + " on " + e.node.Name, forbidden, status, reply}, err
	})
	if err == nil {
		j.update(func(o *observed) { o.sightings = append(o.sightings, seen) })
	}
	return seen, err
}

// endUser has one owner start a thread with a token, and another try to reach it.
func (j *job) endUser() error {
	order := j.random.Perm(len(owners))
	owner, other := owners[order[0]], owners[order[1]]
	g := client.Goal{ID: j.id, Text: fmt.Sprintf("%s %s 1 %s", []string{"write", "spawn"}[j.random.IntN(2)], j.id, secretOf(owner))}
	started, err := j.askAs(owner, "POST /v1/threads", string(protocol.Marshal(g)), false)
	var thread client.Thread
	if err != nil || started.status != http.StatusOK || protocol.Unmarshal([]byte(started.reply), &thread) != nil {
		return errors.Join(err, fmt.Errorf("the goal got %+v", started))
	}
	j.id, j.seq, g.Owner = thread.ID, thread.Seq, owner
	j.update(func(o *observed) { o.goals[j.id] = g })
	path := "/v1/threads/" + j.id
	tries := []struct{ line, body string }{
		{"GET " + path, ""},
		{"GET " + path + "/messages", ""},
		{"POST " + path + "/signals", `{"signal": "stop"}`},
		{"GET /v1/threads?limit=5", ""},
		{"GET /v1/threads?limit=5&owner=" + owner, ""},
		{"GET /v1/threads?limit=5&search=" + secretOf(owner), ""},
		{"GET /v1/memory?query=write", ""},
	}
	for _, i := range j.random.Perm(len(tries))[:3] {
		try := tries[i]
		if _, err := j.askAs(other, try.line, try.body, strings.Contains(try.line, path)); err != nil {
			return err
		}
	}
	own, err := j.askAs(owner, "GET "+path+"/messages", "", false)
	return errors.Join(err, rig.Unless(err != nil || strings.Contains(own.reply, secretOf(owner)), "the owner got %+v", own), j.finish())
}
