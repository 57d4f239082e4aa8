package evaluation

import (
	"math"
	"slices"

	"github.com/skein/skein/protocol"
)

// The verdict may be wrong in 5% of evaluations. Of that, 1% is spent on stopping early and 4% on the test
// after the last case. An even split would lose too much power at the end, where most verdicts are reached.
const (
	// winningCapital is 1/0.005, for each of the two directions.
	winningCapital = 200
	// finalZ is just above the square root of 5, so that five cases are never enough: if the two sides are
	// equal, five out of five go one way in 6% of evaluations.
	finalZ = 2.24
)

// stakes are the shares of their capital that the bettors of sequentialInterval stake on each case.
var stakes = []float64{0.25, 0.5, 0.75, 0.95}

// interval holds the true mean difference, which lies between -1 and 1.
type interval [2]float64

func (i interval) verdict() protocol.Outcome {
	switch {
	case i[0] > 0:
		return protocol.Better
	case i[1] < 0:
		return protocol.Worse
	}
	return protocol.Unclear
}

func mean(values []float64) (sum float64) {
	for _, v := range values {
		sum += v
	}
	return sum / float64(max(len(values), 1))
}

// sequentialInterval may be looked at after every case: it is a confidence sequence, made by betting. If the true
// mean is m, a bet that each next difference is above m is fair, so by Ville's inequality the capital ever grows
// k-fold with a probability of at most 1/k. The interval leaves out each m against which such bets have won.
func sequentialInterval(differences []float64) interval {
	var distinct []repeated
	for _, d := range slices.Sorted(slices.Values(differences)) {
		if len(distinct) == 0 || distinct[len(distinct)-1].value != d {
			distinct = append(distinct, repeated{value: d})
		}
		distinct[len(distinct)-1].times++
	}
	return interval{lowerBound(distinct, 1), -lowerBound(distinct, -1)}
}

// repeated is a difference and how often it occurred. The order of the bets does not change the capital.
type repeated struct{ value, times float64 }

// lowerBound returns the lowest mean that the differences, times sign, have not ruled out.
func lowerBound(differences []repeated, sign float64) float64 {
	low, high := -1.0, 1.0
	for range 20 {
		m, capital := (low+high)/2, 0.0
		for _, stake := range stakes {
			logarithm := 0.0
			for _, d := range differences {
				logarithm += d.times * math.Log1p(stake*(sign*d.value-m)/(1+m))
			}
			capital += math.Exp(logarithm) / float64(len(stakes))
		}
		if capital >= winningCapital {
			low = m
		} else {
			high = m
		}
	}
	return low
}

// finalInterval may be looked at only once, after the last case. It inverts the paired score test, which for scores
// of 0 and 1 is McNemar's. Like Wilson's interval, it stays wide if a few cases happen to agree.
func finalInterval(differences []float64) interval {
	n, z2 := float64(len(differences)), finalZ*finalZ
	if n <= z2 {
		return interval{-1, 1}
	}
	average, variance, largest := mean(differences), 0.0, 0.0
	for _, d := range differences {
		variance += (d - average) * (d - average) / n
		largest = max(largest, math.Abs(d))
	}
	if largest == 0 {
		largest = 1
	}
	margin := finalZ * math.Sqrt(variance/(n-z2))
	// So large a share of cases could differ from all that have been seen, and have been missed.
	unseen := z2 / (n + z2)
	return interval{
		max(-1, average-max(margin, unseen*(largest+average))),
		min(1, average+max(margin, unseen*(largest-average))),
	}
}

// judge returns the interval for the differences so far, and whether the evaluation can stop before its last case.
func judge(differences []float64, last bool) (_ interval, settled bool) {
	if last {
		return finalInterval(differences), false
	}
	sequential := sequentialInterval(differences)
	return sequential, sequential.verdict() != protocol.Unclear
}
