package e2e

import (
	"fmt"
	"strings"
	"time"

	"github.com/skein/skein/client"
	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/testsupport/standin"
)

// thread is one whose model the test plays. Each request stays in flight until the test replies to it.
type thread struct {
	s     *site
	id    string
	turns chan *turn
}

// turn is a model call in flight.
type turn struct {
	standin.Request
	replies chan standin.Reply
}

// play takes the model's part for a task, and submits nothing.
func (s *site) play(id string) *thread {
	th := &thread{s: s, id: id, turns: make(chan *turn, 100)}
	s.threads.Store(id, th)
	return th
}

func (s *site) begin(id string) *thread { return s.submit(client.Goal{ID: id}) }

// submit puts the task before the goal's text.
func (s *site) submit(goal client.Goal) *thread {
	s.t.Helper()
	th := s.play(goal.ID)
	goal.Text = task(goal.ID) + goal.Text
	s.ok(s.c.Submit(s.ctx, goal))
	return th
}

func (th *thread) model(r standin.Request) standin.Reply {
	asked := &turn{r, make(chan standin.Reply, 1)}
	th.turns <- asked
	select {
	case reply := <-asked.replies:
		return reply
	case <-th.s.ctx.Done():
		return standin.Error(503, "overloaded", "The test is over.")
	}
}

// asked waits for the thread's next request.
func (th *thread) asked() *turn {
	s := th.s
	s.t.Helper()
	for {
		select {
		case asked := <-th.turns:
			return asked
		case <-s.ctx.Done():
			s.t.Fatalf("thread %s never asked the model", th.id)
		case <-time.After(time.Second):
		}
		if s.c == nil {
			continue
		}
		if now, err := s.c.Thread(s.ctx, th.id); err == nil && now.Status.Final() && len(th.turns) == 0 {
			s.t.Fatalf("thread %s did not ask the model: %+v", th.id, now)
		}
	}
}

// settled is closed once the thread has settled.
func (th *thread) settled() <-chan struct{} {
	done, c := make(chan struct{}), th.s.c
	go func() {
		defer close(done)
		_, _ = c.Wait(th.s.ctx, th.id) // the caller looks at the thread
	}()
	return done
}

// settles waits for the thread to settle, which it must do with that status.
func (th *thread) settles(status host.Status) client.Thread {
	th.s.t.Helper()
	settled, err := th.s.c.Wait(th.s.ctx, th.id)
	if rig.Check(th.s.t, err); settled.Status != status {
		th.s.t.Fatalf("thread %s should be %s: %+v", th.id, status, settled)
	}
	return settled
}

func (th *thread) fails(reason host.Reason) client.Thread {
	th.s.t.Helper()
	failed := th.settles(client.StatusFailed)
	equal(th.s.t, "the reason for "+failed.Detail, failed.Reason, reason)
	return failed
}

// finish answers the next request, and returns it once the thread has completed.
func (th *thread) finish() *turn {
	th.s.t.Helper()
	last := th.asked()
	last.say("Done.")
	equal(th.s.t, "the answer", th.settles(client.StatusCompleted).Answer, "Done.")
	return last
}

// approval waits for the thread to wait for exactly one.
func (th *thread) approval() client.Approval {
	th.s.t.Helper()
	approvals := th.settles(client.StatusWaiting).Approvals
	if len(approvals) != 1 {
		th.s.t.Fatalf("thread %s waits for %+v", th.id, approvals)
	}
	return approvals[0]
}

func (th *thread) log() []client.Event { return th.s.log(th.id) }

// outcomes lists how the thread's calls ended, such as "ok denied".
func (th *thread) outcomes() string {
	var list []string
	for _, finished := range bodies[events.ActionFinished](th.log()) {
		if list = append(list, string(finished.Error)); finished.Error == "" {
			list[len(list)-1] = "ok"
		}
	}
	return strings.Join(list, " ")
}

// runs lists a thread's runs by version and cause, such as "1:goal 0:rescue".
func runs(log []client.Event) string {
	var list []string
	for _, started := range bodies[events.RunStarted](log) {
		list = append(list, fmt.Sprint(started.Version, ":", started.Cause))
	}
	return strings.Join(list, " ")
}

func (t *turn) reply(reply standin.Reply)  { t.replies <- reply }
func (t *turn) say(text string)            { t.reply(standin.Reply{Text: text}) }
func (t *turn) call(calls ...standin.Call) { t.reply(standin.Reply{Calls: calls}) }

// text returns all that the request's messages of a role say.
func (t *turn) text(role string) string {
	var texts []string
	for _, m := range t.Messages {
		if m.Role == role {
			texts = append(texts, m.Text)
		}
	}
	return strings.Join(texts, "\n")
}
