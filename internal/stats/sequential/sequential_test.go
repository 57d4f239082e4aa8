package sequential

import (
	"math/rand/v2"
	"slices"
	"testing"
)

const repetitions, mostAnswers = 1000, 2000

// agent returns the score of one answer to a task drawn at random.
type agent func(*rand.Rand) float64

// passing is right with this probability.
func passing(rate float64) agent {
	return func(r *rand.Rand) float64 {
		if r.Float64() < rate {
			return 1
		}
		return 0
	}
}

// airline has the noise of a real support agent: it is right 42% of the time, and two tries of one task differ 29% of the time.
func airline(r *rand.Rand) float64 {
	if r.Float64() < 0.42 {
		return passing(0.7888)(r)
	}
	return passing(0.1529)(r)
}

// trials counts the verdicts, and returns the median number of the canary's answers until one.
func trials(canary, parent agent, share float64) (verdicts map[Verdict]int, median int) {
	verdicts = map[Verdict]int{}
	var lengths []int
	for seed := range uint64(repetitions) {
		r := rand.New(rand.NewPCG(seed, 18))
		var test Test
		for test.Candidate.Count < mostAnswers && test.Verdict(1) == Unclear {
			if r.Float64() < share {
				test.Add(true, canary(r))
			} else {
				test.Add(false, parent(r))
			}
		}
		verdicts[test.Verdict(1)]++
		lengths = append(lengths, test.Candidate.Count)
	}
	slices.Sort(lengths)
	return verdicts, lengths[repetitions/2]
}

func TestAnEquallyGoodCanaryIsRarelyRolledBack(t *testing.T) {
	for name, same := range map[string]agent{"airline": airline, "0.9": passing(0.9), "uniform": (*rand.Rand).Float64} {
		for _, share := range []float64{0.1, 0.5} {
			verdicts, median := trials(same, same, share)
			t.Logf("%s at %v: %v after a median of %d answers", name, share, verdicts, median)
			if verdicts[Worse] > repetitions*Alpha || verdicts[NotWorse] < repetitions*0.9 {
				t.Errorf("%s at %v misses its target", name, share)
			}
		}
	}
}

func TestAWorseCanaryIsSoonOut(t *testing.T) {
	for _, c := range []struct {
		name           string
		canary, parent agent
		within         int
	}{
		{"0.9 to 0.6", passing(0.6), passing(0.9), 40},
		{"0.9 to 0", passing(0), passing(0.9), 10},
		{"airline to 0", passing(0), airline, 20},
		{"airline to 0.22", passing(0.22), airline, 100},
	} {
		for _, share := range []float64{0.1, 0.5} {
			verdicts, median := trials(c.canary, c.parent, share)
			t.Logf("%s at %v: %v after a median of %d answers", c.name, share, verdicts, median)
			if median > c.within || verdicts[Worse] < repetitions*(1-Alpha) {
				t.Errorf("%s at %v misses its target", c.name, share)
			}
		}
	}
}

func TestAFallOfTheMarginIsRarelyPromoted(t *testing.T) {
	for _, share := range []float64{0.1, 0.5} {
		verdicts, _ := trials(passing(0.9-Margin), passing(0.9), share)
		t.Logf("at %v: %v", share, verdicts)
		if verdicts[NotWorse] > repetitions*Alpha {
			t.Errorf("at %v it is promoted too often", share)
		}
	}
}
