package kernel

import (
	"fmt"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
)

// asidesPerIteration bounds the model calls that are not iterations.
const asidesPerIteration = 10

func (k *Kernel) checkBudget() events.BudgetChecked {
	spending := &k.state.Spending
	return events.BudgetChecked{
		Iterations: spending.Spent.Iterations, Tokens: spending.Spent.Usage.Tokens(), USD: spending.Spent.Usage.USD,
		Seconds: float64(spending.Elapsed(k.now).Milliseconds()) / 1000, Exhausted: k.exhausted(false),
	}
}

// exhausted names the limit that forbids another model call, or is "".
func (k *Kernel) exhausted(aside bool) host.Reason {
	spending, limits := &k.state.Spending, k.state.Settings.Budget
	switch {
	case limits.Tokens != nil && spending.Spent.Usage.Tokens() >= *limits.Tokens:
		return host.ReasonTokenBudget
	case limits.USD != nil && spending.Spent.Usage.USD >= *limits.USD:
		return host.ReasonCostBudget
	case k.outOfTime():
		return host.ReasonWallClockLimit
	case aside && spending.Spent.Asides/asidesPerIteration >= k.state.MaxIterations(),
		!aside && spending.Spent.Iterations >= k.state.MaxIterations():
		return host.ReasonIterationLimit
	}
	return ""
}

func (k *Kernel) outOfTime() bool {
	limit := k.state.Settings.Budget.Time
	return limit != nil && k.state.Spending.Elapsed(k.now) >= time.Duration(*limit)
}

// recordDowntime stops the time budget from counting the time during which no node ran the thread.
// It must come before any other event of a recovered thread.
func (k *Kernel) recordDowntime() {
	if k.recovering {
		k.recovering = false
		k.emit(&events.StatusChanged{Status: host.StatusRunning, Recovered: true})
	}
}

// overBudget is the end of a run that has reached a limit. Only the default limit on iterations counts against
// the version: any other was the user's choice.
func (k *Kernel) overBudget(reason host.Reason) events.RunEnded {
	spent, limits := k.state.Spending.Spent, k.state.Settings.Budget
	verdict, what := events.VerdictNeutral, ""
	switch reason {
	case host.ReasonTokenBudget:
		what = fmt.Sprintf("used %d tokens of its budget of %d", spent.Usage.Tokens(), *limits.Tokens)
	case host.ReasonCostBudget:
		what = fmt.Sprintf("spent $%.4g of its budget of $%.4g", spent.Usage.USD, *limits.USD)
	case host.ReasonWallClockLimit:
		what = fmt.Sprintf("ran for its whole budget of %s", limits.Time)
	default:
		what = fmt.Sprintf("reached its limit of %d iterations", k.state.MaxIterations())
		if spent.Iterations < k.state.MaxIterations() {
			what = fmt.Sprintf("made %d asides, the most that %d iterations allow", spent.Asides, k.state.MaxIterations())
		}
		if limits.Iterations == nil {
			verdict = events.VerdictSuspect
		}
	}
	return failure(reason, verdict, "The thread "+what+". A retry carries on with a fresh budget.")
}
