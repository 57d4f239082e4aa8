package cli

import (
	"fmt"

	"github.com/skein/skein/client"
	"github.com/skein/skein/host"
)

// report prints a settled thread's answer, or why there is none, and returns its exit status.
func (a *app) report(thread client.Thread) error {
	switch {
	case a.JSON:
		printJSON(a.out, thread)
	case thread.Status == host.StatusCompleted:
		a.out.exact(answer(thread))
	case thread.Reply != "":
		a.out.exact(thread.Reply)
	}
	a.advise(a.log, thread)
	return exitStatus(thread)
}

// answer prefers the checked JSON to the model's text, which may have a fence around it.
func answer(thread client.Thread) string {
	if len(thread.Output) > 0 {
		return string(thread.Output)
	}
	return thread.Answer
}

func exitStatus(thread client.Thread) error {
	switch {
	case thread.Status == host.StatusCompleted:
		return nil
	case thread.Status.Final():
		return statusFailed
	}
	return statusPending
}

// acknowledge reports a signal or a decision that is on disk.
func (a *app) acknowledge(thread client.Thread, format string, args ...any) {
	if a.JSON {
		printJSON(a.out, thread)
	} else {
		a.out.printf(format, args...)
	}
}

// advise says why a settled thread has no answer, and what to type.
func (a *app) advise(s *screen, thread client.Thread) {
	id := thread.ID
	switch thread.Status {
	case host.StatusFailed:
		s.line(red.of(fmt.Sprintf("Thread %s failed (%s): ", id, thread.Reason)), plain.of(oneLine(thread.Detail, 2000)))
		s.printf("%s", a.remedy(thread))
	case host.StatusStopped:
		s.printf("Thread %s was stopped. To carry on:\n  %s", id, a.suggest("retry", id))
	case host.StatusSuspended:
		s.printf("Thread %s is suspended. To carry on:\n  %s", id, a.suggest("resume", id))
	case host.StatusWaiting:
		a.adviseOnWait(s, thread)
		for _, approval := range thread.Approvals {
			printApproval(s, approval, true)
			s.printf("Thread %s waits for a decision:\n  %s\n  %s", id, a.suggest("approve", approval.ID), a.suggest("deny", approval.ID))
		}
	}
}

// remedy is what to try after a failure.
func (a *app) remedy(thread client.Thread) string {
	retry := "\n  " + a.suggest("retry", thread.ID)
	send := "\n  " + a.suggest("send", thread.ID, "TEXT")
	switch thread.Reason {
	case host.ReasonIterationLimit, host.ReasonWallClockLimit, host.ReasonTokenBudget, host.ReasonCostBudget:
		return "To carry on with a fresh budget:" + retry
	case host.ReasonModelUnavailable:
		return "Once the model's server answers again:" + retry
	case host.ReasonModelAuth:
		return "Put a valid key in the variable that the model's api_key_env names, restart the node if one runs, then:" + retry
	case host.ReasonModelError:
		return "Check the model's name, base_url and context_tokens in skein.toml, then:" + retry
	case host.ReasonActionErrors:
		return "Fix what makes the calls fail, then:" + retry
	case host.ReasonHostUnavailable:
		return "Look in the node's log for the cause, then:" + retry
	case host.ReasonInvalidGoal:
		return "Correct the goal and submit it again."
	case host.ReasonOrchestratorError, host.ReasonPlannerContract, host.ReasonCheckpointFailed:
		return fmt.Sprintf("Version %d of the orchestrator is at fault. Deploy a fix or roll back, then:", thread.Version) + retry
	}
	return "To tell the model what to do differently:" + send
}
