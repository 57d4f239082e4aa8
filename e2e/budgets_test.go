package e2e

import (
	"errors"
	"testing"
	"time"

	"github.com/skein/skein/client"
	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/testsupport/standin"
)

// allowance is long enough for a warm node on a busy machine to reach a call.
const allowance = 5 * time.Second

func timed(id string) client.Goal {
	return client.Goal{ID: id, Budget: client.Budget{Time: new(client.Duration(allowance))}}
}

func TestTheClockCutsCallsButNotWaiting(t *testing.T) {
	s := start(t, "")
	s.run("warm")
	waiter := s.submit(timed("waiter"))
	waiter.asked().call(tool("guarded", "late"))
	approval := waiter.approval()

	inModel, inTool := s.submit(timed("model")), s.submit(timed("tool"))
	inModel.asked()
	inTool.asked().call(heldTool("write", "cut"), tool("write", "never"))
	s.lab.held()
	for _, th := range []*thread{inModel, inTool} {
		if failed := th.fails(host.ReasonWallClockLimit); failed.UpdatedAt.Sub(failed.CreatedAt) < allowance {
			t.Errorf("cut too soon: %+v", failed)
		}
	}
	equal(t, "outcomes", inTool.outcomes(), "outcome_unknown skipped")

	s.ok(s.c.Approve(s.ctx, approval.ID, "the test"))
	waiter.finish()
	s.ok(s.c.Retry(s.ctx, inTool.id))
	inTool.finish()
	s.lab.saw("warm cut late")
	s.replays()
}

func TestTheClockSurvivesARestart(t *testing.T) {
	s := start(t, "")
	s.run("warm")
	th := s.submit(timed("a"))
	th.asked()
	s.down()
	time.Sleep(allowance) // the outage's length
	s.up()
	th.fails(host.ReasonWallClockLimit)
	equal(t, "requests", s.requests("a"), 1)
	s.replays()
}

func TestADollarBudgetNeedsAPrice(t *testing.T) {
	s := start(t, "")
	goal := client.Goal{ID: "a", Text: task("a"), Budget: client.Budget{USD: new(1.5)}}
	if _, err := s.c.Submit(s.ctx, goal); !errors.Is(err, client.ErrInvalid) {
		t.Fatalf("with no price: %v", err)
	} else {
		contains(t, err.Error(), "usd_per_million_input")
	}

	s.configure("usd_per_million_input = 1000.0\nusd_per_million_output = 0.0")
	s.crash()
	th := s.submit(goal)
	dollar := func(tag string) standin.Reply {
		return standin.Reply{Calls: []standin.Call{tool("read", tag)}, Usage: &standin.Usage{Input: 1000, Output: 1}}
	}
	th.asked().reply(dollar("one"))
	th.asked()
	s.crash()
	th.asked().reply(dollar("two"))
	equal(t, "the cost", th.fails(host.ReasonCostBudget).Usage.USD, 2)
	equal(t, "replies", len(bodies[events.ModelReplied](th.log())), 2)
}

// Otherwise the budget would stop nothing, since a model with no price costs 0.
func TestADollarBudgetOutlivesItsPrice(t *testing.T) {
	s := start(t, "usd_per_million_input = 1000.0\nusd_per_million_output = 0.0")
	th := s.submit(client.Goal{ID: "a", Budget: client.Budget{USD: new(1.5)}})
	th.asked()
	s.configure("")
	s.crash()
	select {
	case <-th.turns:
		t.Fatal("the model was asked with no price to hold against the budget")
	case <-th.settled():
	}
	contains(t, th.settles(client.StatusFailed).Detail, "usd_per_million_input")
}
