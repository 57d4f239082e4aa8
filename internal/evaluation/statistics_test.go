package evaluation

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/skein/skein/protocol"
)

const repetitions = 1000

// airlineTask returns the probability that an agent passes a task. It passes 42% of tries, and
// two tries of one task differ in 29%, as GPT-4o's do in tau-bench's airline conversations.
func airlineTask(random *rand.Rand) float64 {
	switch draw := random.Float64(); {
	case draw < 0.58:
		return 0.5
	case draw < 0.71:
		return 1
	}
	return 0
}

func try(random *rand.Rand, probability float64) float64 {
	if random.Float64() < probability {
		return 1
	}
	return 0
}

// simulate takes an evaluation through its own steps, with scores that draw gives.
func simulate(cases int, draw func() (baseline, candidate float64)) protocol.Evaluation {
	c := &comparison{progress: progress{Left: make([]string, cases)}}
	for len(c.Left) > 0 && c.Report.Stopped == "" {
		size := c.stepSize(protocol.Budget{})
		for range size {
			before, after := draw()
			p := pair{CaseResult: protocol.CaseResult{Baseline: protocol.CaseRun{Score: &before}, Candidate: protocol.CaseRun{Score: &after}}}
			p.decide()
			c.count(p)
		}
		c.Left, c.Report.Results = c.Left[size:], nil
		c.conclude(false)
	}
	return c.Report
}

// repeat counts the verdicts on a candidate whose score is lower by fall, and the intervals that hold that difference.
func repeat(t *testing.T, cases int, fall float64) (verdicts map[protocol.Outcome]int) {
	random, verdicts := rand.New(rand.NewPCG(1, uint64(cases))), map[protocol.Outcome]int{}
	covered, used := 0, 0
	for range repetitions {
		report := simulate(cases, func() (float64, float64) {
			p := airlineTask(random)
			return try(random, p), try(random, p*(0.42-fall)/0.42)
		})
		verdicts[report.Verdict]++
		if used += report.Cases; report.Interval[0] <= -fall && -fall <= report.Interval[1] {
			covered++
		}
	}
	t.Logf("%d cases, a fall of %.2f: %v; %d cases run on average; %d intervals hold the truth", cases, fall, verdicts, used/repetitions, covered)
	if covered < repetitions*95/100 {
		t.Errorf("only %d intervals hold the true difference", covered)
	}
	return verdicts
}

func TestAnUnchangedCandidateIsRarelyCalledBetterOrWorse(t *testing.T) {
	for _, cases := range []int{30, 100, 300} {
		if wrong := repetitions - repeat(t, cases, 0)[protocol.Unclear]; wrong > repetitions*5/100 {
			t.Errorf("%d wrong verdicts on %d cases", wrong, cases)
		}
	}
}

func TestAFallOfTwentyPointsIsCaughtByAHundredCases(t *testing.T) {
	if caught := repeat(t, 100, 0.2)[protocol.Worse]; caught < repetitions*85/100 {
		t.Errorf("it was caught %d times", caught)
	}
	if caught := repeat(t, 1000, 0.2)[protocol.Worse]; caught < repetitions {
		t.Errorf("with 1,000 cases it was caught %d times", caught)
	}
}

func TestVerdictsOnFewCases(t *testing.T) {
	times := func(n int, difference float64) []float64 { return slices.Repeat([]float64{difference}, n) }
	for _, test := range []struct {
		differences []float64
		want        protocol.Outcome
	}{
		{nil, protocol.Unclear},
		{times(5, 1), protocol.Unclear},
		{append(times(5, -1), times(95, 0)...), protocol.Unclear},
		{times(6, 1), protocol.Better},
		{append(times(6, -1), times(94, 0)...), protocol.Worse},
		{times(8, -0.1), protocol.Worse},
		{times(100, 0), protocol.Unclear},
		// Many small gains that a few large losses cancel.
		{append(times(90, 0.1), times(10, -0.9)...), protocol.Unclear},
	} {
		within, _ := judge(test.differences, true)
		if average := mean(test.differences); within.verdict() != test.want || within[0] >= within[1] || average < within[0] || average > within[1] {
			t.Errorf("%v gives %v, want %s", test.differences, within, test.want)
		}
	}
	if report := simulate(1000, func() (float64, float64) { return 1, 0 }); report.Cases != firstStepCases || report.Verdict != protocol.Worse {
		t.Errorf("a candidate that is always wrong: %+v", report)
	}
}
