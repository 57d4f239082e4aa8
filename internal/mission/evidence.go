package mission

import (
	"fmt"
	"strings"

	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/text/display"
	"github.com/skein/skein/projections"
	"github.com/skein/skein/protocol"
)

// fewerTurns is the share of its turns with which a candidate that scores the same counts as better.
const fewerTurns = 0.75

// counted returns what each side of a case counts for, or false if the case can show nothing. A completion in place
// of a failure counts 0 unless it scores above the pass mark, and so does an answer that has lost its score:
// no candidate gains by hiding a failure, or by breaking the scorer.
func counted(c protocol.CaseResult) (before, after float64, counts bool) {
	if c.Baseline.Score == nil {
		return 0, 0, false
	}
	if score := c.Candidate.Score; score != nil && (c.Baseline.Status == host.StatusCompleted || *score > projections.PassMark) {
		after = *score
	}
	return *c.Baseline.Score, after, true
}

// comparison sums up the cases that count.
type comparison struct {
	cases, better, worse    int
	before, after           float64
	turnsBefore, turnsAfter int
}

func compare(cases []protocol.CaseResult) (sum comparison) {
	for _, c := range cases {
		before, after, counts := counted(c)
		if !counts {
			continue
		}
		sum.cases++
		sum.before, sum.after = sum.before+before, sum.after+after
		sum.turnsBefore, sum.turnsAfter = sum.turnsBefore+c.Baseline.Turns, sum.turnsAfter+c.Candidate.Turns
		if after > before {
			sum.better++
		} else if after < before {
			sum.worse++
		}
	}
	return sum
}

// rounding is the most by which two sums of the same scores differ.
const rounding = 1e-9

// improved reports whether the scores rose, or stayed good in clearly fewer turns.
func (c comparison) improved() bool {
	return c.after > c.before+rounding ||
		c.worse == 0 && c.after > projections.PassMark*float64(c.cases) && float64(c.turnsAfter) <= fewerTurns*float64(c.turnsBefore)
}

func (c comparison) worsened() bool { return c.after < c.before-rounding }

func (c comparison) String() string {
	if c.cases == 0 {
		return "no case that can be scored"
	}
	n := float64(c.cases)
	return fmt.Sprintf("score %.2f -> %.2f on %s (%d better, %d worse), turns %d -> %d",
		c.before/n, c.after/n, display.Count(c.cases, "case"), c.better, c.worse, c.turnsBefore, c.turnsAfter)
}

func describeRun(run protocol.CaseRun) string {
	text := "unscored"
	if run.Status != host.StatusCompleted {
		text = strings.TrimSpace(fmt.Sprint(run.Status, " ", run.Reason))
	} else if run.Score != nil {
		text = "scored " + display.Score(run.Score)
	}
	text += fmt.Sprintf(", in %s: %q", display.Count(run.Turns, "turn"), protocol.Cut(run.Answer, eventBytes/2))
	if run.Note != "" {
		text += fmt.Sprintf("; note: %q", protocol.Cut(run.Note, eventBytes/2))
	}
	return text
}

// describeCases quotes the cases, so they must be the mission's own.
func describeCases(cases []protocol.CaseResult) string {
	var text strings.Builder
	for _, c := range cases {
		fmt.Fprintf(&text, "- thread %s\n  before: %s\n  after:  %s\n", c.Case, describeRun(c.Baseline), describeRun(c.Candidate))
		if c.Simulated {
			text.WriteString("  A write was simulated, not run.\n")
		}
	}
	return text.String()
}
