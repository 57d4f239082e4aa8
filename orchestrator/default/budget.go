package orchestrator

import (
	"fmt"

	"github.com/skein/skein/host"
)

// withinBudget ends the run, and returns false, once a limit is reached.
func withinBudget(r *run) bool {
	budget := r.host.CheckBudget()
	if budget.MaxIterations > 0 && budget.Iterations >= budget.MaxIterations {
		budget.Exhausted = host.ReasonIterationLimit
	}
	if budget.Exhausted != "" {
		failOnBudget(r, budget)
		return false
	}
	return true
}

func failOnBudget(r *run, budget host.Budget) {
	limit := "budget"
	switch budget.Exhausted {
	case host.ReasonIterationLimit:
		limit = fmt.Sprintf("%d iterations", budget.MaxIterations)
	case host.ReasonTokenBudget:
		limit = fmt.Sprintf("%d tokens", budget.MaxTokens)
	case host.ReasonCostBudget:
		limit = fmt.Sprintf("%g USD", budget.MaxUSD)
	case host.ReasonWallClockLimit:
		limit = fmt.Sprintf("%g seconds", budget.MaxSeconds)
	}
	end(r, host.FailedWith(budget.Exhausted, "The thread used its "+limit+". Retry it to carry on with a fresh budget."))
}
