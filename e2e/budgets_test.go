package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/skein/skein/client"
	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/testsupport/standin"
	"github.com/skein/skein/protocol"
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

func TestTheClockStopsWhileTheNodeIsDown(t *testing.T) {
	s := start(t, "")
	th := s.submit(client.Goal{ID: "a", Budget: client.Budget{Time: new(client.Duration(time.Hour))}})
	th.asked()
	s.down()
	killed := time.Now()
	s.up()
	th.asked().call(tool("read", "look"))
	th.finish()

	log := th.log()
	at := func(match func(events.Body) bool) time.Time {
		return log[slices.IndexFunc(log, func(e client.Event) bool { return match(e.Body) })].Time
	}
	began := at(func(body events.Body) bool { return body.Type() == "run_started" })
	asked := at(func(body events.Body) bool { return body.Type() == "model_requested" })
	recovered := at(func(body events.Body) bool { return body.Type() == "status_changed" })
	checks := bodies[events.BudgetChecked](log)
	charged := time.Duration(checks[len(checks)-1].Seconds * float64(time.Second))
	least, most := asked.Sub(began)-time.Millisecond, log[len(log)-1].Time.Sub(began)-recovered.Sub(killed)
	if !recovered.After(killed) || charged < least || charged > most {
		t.Errorf("the thread was charged %s, and ran for between %s and %s", charged, least, most)
	}
	s.replays()
}

func TestARequestThatCannotFitIsNotSent(t *testing.T) {
	s := start(t, "usd_per_million_input = 1000.0\nusd_per_million_output = 1000.0")
	long := strings.Repeat(" word", 40_000)
	tokens := s.submit(client.Goal{ID: "tokens", Text: long, Budget: client.Budget{Tokens: new(1000)}})
	contains(t, tokens.fails(host.ReasonTokenBudget).Detail, "1000", "next request")
	s.submit(client.Goal{ID: "usd", Text: long, Budget: client.Budget{USD: new(1.0)}}).fails(host.ReasonCostBudget)
	equal(t, "requests", len(s.model.Requests()), 0)

	var request struct {
		MaxTokens int `json:"max_tokens"`
	}
	rig.Check(t, protocol.Unmarshal(s.submit(client.Goal{ID: "short", Budget: client.Budget{Tokens: new(3000)}}).finish().Body, &request))
	if request.MaxTokens <= 0 || request.MaxTokens >= 3000 {
		t.Errorf("with a budget of 3000 tokens, the reply was limited to %d", request.MaxTokens)
	}
	s.replays()
}

func TestListsFollowARunningThreadsUsage(t *testing.T) {
	s := start(t, "")
	th := s.begin("a")
	for i := range 5 {
		th.asked().call(tool("read", fmt.Sprint(i)))
	}
	th.asked()
	shown := rig.Must(s.c.Thread(s.ctx, th.id)).Usage
	equal(t, "the thread has used tokens", shown.Tokens() > 0, true)
	rig.Eventually(t, func() error {
		listed, total := collect(t, s.c.Threads(s.ctx, client.Filter{}))[0].Usage, rig.Must(s.c.Stats(s.ctx, client.StatsRequest{}))[0].Usage
		return rig.Unless(listed == shown && total == shown, "show has %+v, the list %+v and stats %+v", shown, listed, total)
	})
}

func TestADollarBudgetNeedsAPrice(t *testing.T) {
	s := start(t, "")
	goal := client.Goal{ID: "a", Text: task("a"), Budget: client.Budget{USD: new(25.0)}}
	if _, err := s.c.Submit(s.ctx, goal); !errors.Is(err, client.ErrInvalid) {
		t.Fatalf("with no price: %v", err)
	} else {
		contains(t, err.Error(), "usd_per_million_input")
	}

	s.configure("usd_per_million_input = 1000.0\nusd_per_million_output = 0.0")
	s.crash()
	th := s.submit(goal)
	tenDollars := func(tag string) standin.Reply {
		return standin.Reply{Calls: []standin.Call{tool("read", tag)}, Usage: &standin.Usage{Input: 10_000, Output: 1}}
	}
	th.asked().reply(tenDollars("one"))
	th.asked()
	s.crash()
	th.asked().reply(tenDollars("two"))
	equal(t, "the cost", th.fails(host.ReasonCostBudget).Usage.USD, 20)
	equal(t, "requests, one of which the crash repeated", s.requests("a"), 3)
}

// Otherwise the budget would stop nothing, since a model with no price costs 0.
func TestADollarBudgetOutlivesItsPrice(t *testing.T) {
	s := start(t, "usd_per_million_input = 1000.0\nusd_per_million_output = 0.0")
	th := s.submit(client.Goal{ID: "a", Budget: client.Budget{USD: new(25.0)}})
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
