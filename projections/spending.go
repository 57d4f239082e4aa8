package projections

import (
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

// Spending is what a thread has used.
type Spending struct {
	// Usage and ChildUsage cover the thread's whole life.
	Usage      protocol.Usage
	ChildUsage protocol.Usage
	// ScorerUsage is the part of Usage that the agent's scorer spent.
	ScorerUsage protocol.Usage
	// Spent and Children count against the present budget. Spent includes finished children.
	Spent    events.Spent
	Children int

	elapsed time.Duration
	since   time.Time // zero while the clock is stopped
}

// Elapsed returns the time spent running on the present budget.
func (s *Spending) Elapsed(now time.Time) time.Duration {
	if s.since.IsZero() {
		return s.elapsed
	}
	return s.elapsed + now.Sub(s.since)
}

func (s *Spending) clock(running bool, now time.Time) {
	s.elapsed, s.since = s.Elapsed(now), time.Time{}
	if running {
		s.since = now
	}
}

func (s *Spending) renew() {
	*s = Spending{Usage: s.Usage, ChildUsage: s.ChildUsage, ScorerUsage: s.ScorerUsage}
}

func (s *Spending) forked(lastEvent time.Time) {
	s.clock(false, lastEvent)
	s.Usage, s.ChildUsage, s.ScorerUsage = protocol.Usage{}, protocol.Usage{}, protocol.Usage{}
}

func (s *Spending) modelCall(aside bool, usage protocol.Usage) {
	s.Usage, s.Spent.Usage = s.Usage.Add(usage), s.Spent.Usage.Add(usage)
	if aside {
		s.Spent.Asides++
	} else {
		s.Spent.Iterations++
	}
}

func (s *Spending) child(spent events.Spent) {
	s.ChildUsage, s.Spent = s.ChildUsage.Add(spent.Usage), s.Spent.Add(spent)
}

// MaxIterations returns the thread's limit on iterations, which every thread has.
func (s *State) MaxIterations() int {
	if limit := s.Settings.Budget.Iterations; limit != nil {
		return *limit
	}
	return protocol.DefaultIterations
}

// Budget sets what a check found beside the thread's limits.
func (s *State) Budget(checked *events.BudgetChecked) host.Budget {
	budget := host.Budget{
		Iterations: checked.Iterations, MaxIterations: s.MaxIterations(), Tokens: checked.Tokens, USD: checked.USD,
		Seconds: checked.Seconds, Exhausted: checked.Exhausted,
	}
	limits := s.Settings.Budget
	if limits.Tokens != nil {
		budget.MaxTokens = *limits.Tokens
	}
	if limits.USD != nil {
		budget.MaxUSD = *limits.USD
	}
	if limits.Time != nil {
		budget.MaxSeconds = time.Duration(*limits.Time).Seconds()
	}
	return budget
}
