package orchestrator

import (
	"fmt"

	"github.com/skein/skein/host"
)

// withinBudget is the budget strategy. It ends the run once a limit is reached.
func withinBudget(r *run) bool {
	budget := r.host.CheckBudget()
	if budget.MaxIterations > 0 && budget.Iterations >= budget.MaxIterations {
		budget.Exhausted = host.ReasonIterationLimit
	}
	if budget.Exhausted == "" {
		return true
	}
	end(r, host.FailedWith(budget.Exhausted, "The thread used "+limitOf(budget)+". Retry it to carry on with a fresh budget."))
	return false
}

func limitOf(budget host.Budget) string {
	switch budget.Exhausted {
	case host.ReasonIterationLimit:
		return fmt.Sprintf("its %d iterations", budget.MaxIterations)
	case host.ReasonTokenBudget:
		return fmt.Sprintf("its %d tokens", budget.MaxTokens)
	case host.ReasonCostBudget:
		return fmt.Sprintf("its %g USD", budget.MaxUSD)
	case host.ReasonWallClockLimit:
		return fmt.Sprintf("its %g seconds", budget.MaxSeconds)
	default:
		return "its budget"
	}
}
