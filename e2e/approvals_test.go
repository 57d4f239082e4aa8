package e2e

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/skein/skein/client"
	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/events"
)

// refused checks that a decision is a conflict, and says why.
func (s *site) refused(approval, why string) {
	s.t.Helper()
	if _, err := s.c.Approve(s.ctx, approval, "the test"); !errors.Is(err, client.ErrConflict) {
		s.t.Errorf("approving %s gave %v", approval, err)
	} else {
		contains(s.t, err.Error(), why)
	}
}

func TestEachCallOfAReplyIsDecidedAlone(t *testing.T) {
	s := start(t, "")
	th := s.begin("a")
	th.asked().call(tool("write", "free"), tool("guarded", "first"), tool("guarded", "second"), tool("read", "last"))
	first := th.approval()
	contains(t, string(first.Arguments), "first")
	s.lab.saw("free")

	s.crash()
	s.ok(s.c.Approve(s.ctx, first.ID, "the test"))
	second := th.approval()
	contains(t, string(second.Arguments), "second")
	s.refused(first.ID, "already approved")
	s.lab.saw("free first")

	s.ok(s.c.Deny(s.ctx, second.ID, "the test", "Not on a Friday."))
	contains(t, th.finish().text("tool"), "did free", "did first", "Not on a Friday.", "did last")
	s.crash()
	s.refused(second.ID, "already denied")
	equal(t, "outcomes", th.outcomes(), "ok ok denied ok")
	s.lab.saw("free first last")
	s.replays()
}

func TestTenPeopleApproveAtOnce(t *testing.T) {
	s := start(t, "")
	th := s.begin("a")
	th.asked().call(tool("guarded", "once"))
	id := th.approval().ID
	var all sync.WaitGroup
	errs := make([]error, 10)
	for i := range errs {
		all.Go(func() { _, errs[i] = s.c.Approve(s.ctx, id, fmt.Sprint("person ", i)) })
	}
	all.Wait()
	equal(t, "answers other than a conflict", fmt.Sprint(slices.DeleteFunc(errs, func(err error) bool { return errors.Is(err, client.ErrConflict) })), "[<nil>]")
	th.finish()
	s.lab.saw("once")
}

func TestAStoppedThreadCannotBeApproved(t *testing.T) {
	s := start(t, "")
	th := s.begin("a")
	th.asked().call(tool("guarded", "never"))
	id := th.approval().ID
	s.ok(s.c.Stop(s.ctx, th.id))
	s.refused(id, "stopped")
	equal(t, "approvals that wait", len(collect(t, s.c.Approvals(s.ctx, client.Filter{}))), 0)

	s.ok(s.c.Retry(s.ctx, th.id))
	asked := th.asked()
	s.refused(id, "void")
	asked.say("Done.")
	th.settles(client.StatusCompleted)
	s.lab.saw("")
	s.replays()
}

func TestAForkAsksAgain(t *testing.T) {
	s := start(t, "")
	th := s.begin("a")
	th.asked().call(tool("guarded", "pay"))
	ids := map[string]bool{th.approval().ID: true}
	s.ok(s.c.Approve(s.ctx, th.approval().ID, "the test"))
	th.finish()

	log := th.log()
	at := func(kind string) int {
		return 1 + slices.IndexFunc(log, func(e client.Event) bool { return e.Body.Type() == kind })
	}
	for seq := at("model_replied"); seq < at("action_started"); seq++ {
		fork := &thread{s: s, id: fmt.Sprint("fork", seq)}
		s.ok(s.c.Fork(s.ctx, client.Fork{ID: th.id, At: seq, NewID: fork.id}))
		id := fork.approval().ID
		equal(t, "the approval "+id+" is used twice", ids[id], false)
		ids[id] = true
	}
	s.lab.saw("pay")
	s.replays()
}

func TestAnApprovalTimesOutAcrossARestart(t *testing.T) {
	s := start(t, "[actions.lab__guarded]\napproval_timeout = '3s'")
	th := s.begin("a")
	for _, whileDown := range []bool{false, true} {
		th.asked().call(tool("guarded", "never"+fmt.Sprint(whileDown)))
		approval := th.approval()
		if s.down(); whileDown {
			rig.Eventually(t, func() error { return rig.Unless(time.Now().After(approval.ExpiresAt), "the approval has not expired") })
		}
		s.up()
		next := th.asked()
		contains(t, next.text("tool"), "timed out")
		s.refused(approval.ID, "timed out")
		for _, e := range th.log()[1:] {
			if decided, ok := e.Body.(*events.ApprovalDecided); ok && fmt.Sprint("a.", decided.Request) == approval.ID && e.Time.Before(approval.ExpiresAt) {
				t.Errorf("denied at %v, before %v", e.Time, approval.ExpiresAt)
			}
		}
		th.turns <- next
	}
	th.finish()
	equal(t, "outcomes", th.outcomes(), "denied denied")
	s.lab.saw("")
}
