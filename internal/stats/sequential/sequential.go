// Package sequential decides whether a candidate's scores are worse than a baseline's, while they are still arriving.
// Its verdict may be read after every score without raising the rate of errors. It has no clock and does no I/O.
//
// The method is testing by betting. Scores are paired in their order of arrival, and a gambler stakes part of their
// wealth on the sign of each difference. If the bet is unfavourable, the wealth ever reaches 1/α with a probability of
// at most α (Ville's inequality). That holds for any distribution of scores between 0 and 1.
package sequential

import "slices"

const (
	// Alpha is the highest probability of each wrong verdict.
	Alpha = 0.05
	// Margin is the fall in the mean score that NotWorse rules out.
	Margin = 0.1

	// A pair takes one in every blockShare of the scores that wait on the busier side, and uses their mean.
	// So a canary with a small share of the traffic is compared with all of its parent's scores, which is less noisy.
	blockShare = 8
	// maxWaiting bounds the scores that wait for a partner. The oldest are dropped.
	maxWaiting = 1000
)

// stakes are the shares of the wealth that are bet. The best depends on the unknown difference, so the wealth is split between them.
var stakes = [...]float64{0.2, 0.5, 0.75, 0.95}

// Verdict is what the scores have shown so far.
type Verdict string

// The verdicts.
const (
	Unclear Verdict = "unclear"
	// Worse says that the candidate's mean is below the baseline's.
	Worse Verdict = "worse"
	// NotWorse says that it is less than Margin below, if at all.
	NotWorse Verdict = "not_worse"
)

// Test is the state of one comparison, and can be stored as JSON. The zero Test has seen no score.
type Test struct {
	Candidate Sample `json:"candidate"`
	Baseline  Sample `json:"baseline"`
	Worse     Bet    `json:"worse"`
	NotWorse  Bet    `json:"not_worse"`
}

// Sample is one side's scores.
type Sample struct {
	Count int     `json:"count"`
	Sum   float64 `json:"sum"`
	// Waiting holds the scores that have no partner yet, oldest first.
	Waiting []float64 `json:"waiting,omitempty"`
}

// Bet is the evidence for one verdict.
type Bet struct {
	// Gains holds the wealth at each stake, less the 1 that it began with.
	Gains [len(stakes)]float64 `json:"gains"`
	// Peak is the highest that the mean wealth has been.
	Peak float64 `json:"peak"`
}

// Clone returns a test that goes on independently from here.
func (t Test) Clone() Test {
	t.Candidate.Waiting, t.Baseline.Waiting = slices.Clone(t.Candidate.Waiting), slices.Clone(t.Baseline.Waiting)
	return t
}

// Add takes the next score, from 0 to 1, of the candidate or else of the baseline.
func (t *Test) Add(candidate bool, score float64) {
	side := &t.Baseline
	if candidate {
		side = &t.Candidate
	}
	side.Count++
	side.Sum += score
	side.Waiting = append(side.Waiting[max(0, len(side.Waiting)+1-maxWaiting):], score)
	if len(t.Candidate.Waiting) > 0 && len(t.Baseline.Waiting) > 0 {
		fall := t.Baseline.takeBlock() - t.Candidate.takeBlock()
		t.Worse.settle(fall)
		t.NotWorse.settle((Margin - fall) / (1 - Margin))
	}
}

// takeBlock removes the oldest waiting scores and returns their mean. How many it takes does not depend on their values.
func (s *Sample) takeBlock() float64 {
	n, sum := max(1, len(s.Waiting)/blockShare), 0.0
	for _, score := range s.Waiting[:n] {
		sum += score
	}
	s.Waiting = s.Waiting[n:]
	return sum / float64(n)
}

// settle pays out one bet. The payoff is at least -1.
func (b *Bet) settle(payoff float64) {
	const certain = 1e12 // the betting stops here, so that the wealth stays finite
	if b.Peak >= certain {
		return
	}
	mean := 0.0
	for i, stake := range stakes {
		wealth := (1 + b.Gains[i]) * (1 + stake*payoff)
		b.Gains[i] = wealth - 1
		mean += wealth / float64(len(stakes))
	}
	b.Peak = max(b.Peak, mean)
}

// Mean returns the mean score, or 0 if there is none.
func (s Sample) Mean() float64 { return s.Sum / float64(max(s.Count, 1)) }

// PValue bounds the probability that a candidate which is not worse ever looks this bad.
func (t Test) PValue() float64 { return 1 / max(t.Worse.Peak, 1) }

// Verdict judges one of several tests, any of which can condemn the candidate. They share Alpha between them.
func (t Test) Verdict(tests int) Verdict {
	switch {
	case t.PValue() <= Alpha/float64(tests):
		return Worse
	case t.NotWorse.Peak >= 1/Alpha:
		return NotWorse
	}
	return Unclear
}
