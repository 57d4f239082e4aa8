package kernel

import (
	"fmt"
	"math"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

const (
	// asidesPerIteration bounds the model calls that are not iterations.
	asidesPerIteration = 10
	// A request's tokens are not known until it has been sent. Text has about usualBytesPerToken, and rarely
	// more than maxBytesPerToken, so a size divided by the latter is a count that the request is sure to reach.
	usualBytesPerToken = 4
	maxBytesPerToken   = 6
)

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

// fitToBudget limits a call's reply to what the token and usd budgets can still pay for. If the request
// alone clearly costs more than that, it returns how the run must end instead.
func (k *Kernel) fitToBudget(call *CallModel, added int) *events.RunEnded {
	limits, spent := k.state.Settings.Budget, k.state.Spending.Spent.Usage
	if limits.Tokens == nil && limits.USD == nil {
		return nil
	}
	bytes := uncountedBytes(call, added)
	// The provider may have cached the part that it has seen, which lowers the price.
	least := protocol.Usage{InputTokens: call.PreviousTokens + bytes/maxBytesPerToken, CachedTokens: call.PreviousTokens}
	likely := protocol.Usage{InputTokens: call.PreviousTokens + bytes/usualBytesPerToken}
	if spent.CachedTokens > 0 {
		likely.CachedTokens = call.PreviousTokens
	}
	output := float64(math.MaxInt32)
	if limits.Tokens != nil {
		left := *limits.Tokens - spent.Tokens()
		if least.InputTokens >= left {
			return new(budgetFailure(host.ReasonTokenBudget, events.VerdictNeutral,
				fmt.Sprintf("has %d tokens left of its budget of %d, and its next request has at least %d", left, *limits.Tokens, least.InputTokens)))
		}
		output = float64(left - likely.InputTokens)
	}
	if limits.USD != nil {
		left := *limits.USD - spent.USD
		if cost := k.world.Cost(call.Model, least); cost > left {
			return new(budgetFailure(host.ReasonCostBudget, events.VerdictNeutral,
				fmt.Sprintf("has $%.4g left of its budget of $%.4g, and its next request costs at least $%.4g", left, *limits.USD, cost)))
		}
		if price := k.world.Cost(call.Model, protocol.Usage{OutputTokens: 1}); price > 0 {
			output = min(output, (left-k.world.Cost(call.Model, likely))/price)
		}
	}
	call.MaxOutputTokens = int(max(output, 1))
	return nil
}

// LikelyTokens estimates the size of the request.
func (c CallModel) LikelyTokens() int {
	counted := c.PreviousTokens
	c.PreviousTokens = 0
	return max(counted, uncountedBytes(&c, 0)/usualBytesPerToken)
}

// uncountedBytes returns the size of the part of a request that PreviousTokens does not cover.
func uncountedBytes(call *CallModel, added int) (bytes int) {
	messages := call.Messages
	if call.PreviousTokens > 0 {
		messages = messages[max(0, len(messages)-added):]
	} else {
		for _, action := range call.Actions.List() {
			bytes += len(action.Name) + len(action.Description) + len(action.Parameters)
		}
	}
	for _, message := range messages {
		bytes += len(message.Text)
		for _, made := range message.Calls {
			bytes += len(made.Name) + len(made.Arguments)
		}
	}
	return bytes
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
	return budgetFailure(reason, verdict, what)
}

func budgetFailure(reason host.Reason, verdict events.Verdict, what string) events.RunEnded {
	return failure(reason, verdict, "The thread "+what+". A retry carries on with a fresh budget.")
}
