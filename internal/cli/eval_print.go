package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/skein/skein/client"
	"github.com/skein/skein/internal/text/display"
	"github.com/skein/skein/protocol"
)

// answerColumns is how much of a goal or an answer the report shows. --json and `skein show` have more.
const answerColumns = 200

func printPlan(s *screen, plan client.Evaluation) {
	for _, warning := range plan.Warnings {
		s.line(yellow.of("warning"), plain.of(": "+warning))
	}
	if len(plan.Changes) > 0 {
		s.printf("The candidate changes %s.", strings.Join(plan.Changes, ", "))
	}
	s.printf("Evaluation %s has %s. Likely cost: %s, less whatever can be reused.", plan.ID, count(plan.Planned, "case"), cmp.Or(spending(plan.Estimate), "nothing"))
}

func outcomes(r client.Evaluation) string {
	return fmt.Sprintf("%d better, %d worse, %d same, %d unscored", r.Better, r.Worse, r.Same, r.Unscored)
}

func outcomeSpan(outcome protocol.Outcome) span {
	switch outcome {
	case protocol.Better:
		return green.of(string(outcome))
	case protocol.Worse:
		return red.of(string(outcome))
	case protocol.Same:
		return dim.of(string(outcome))
	}
	return yellow.of(string(outcome))
}

// printEvaluation ends with what matters most, since a terminal shows the end.
func printEvaluation(s *screen, r client.Evaluation) {
	order := []protocol.Outcome{protocol.Same, protocol.Unscored, protocol.Better, protocol.Worse}
	slices.SortStableFunc(r.Results, func(a, b protocol.CaseResult) int {
		return cmp.Or(slices.Index(order, a.Outcome)-slices.Index(order, b.Outcome), len(a.Case)-len(b.Case), strings.Compare(a.Case, b.Case))
	})
	for _, result := range r.Results {
		s.line(outcomeSpan(result.Outcome), plain.of(fmt.Sprintf("  case %s: %s", result.Case, oneLine(result.Goal, answerColumns))))
		printCaseRun(s, "baseline ", result.Baseline, result.Outcome)
		printCaseRun(s, "candidate", result.Candidate, result.Outcome)
	}

	s.line()
	table := newTable(s, "", "SCORE", "FAILED", "TURNS", "TOKENS", "COST", "TIME")
	for i, totals := range []protocol.RunTotals{r.Baseline, r.Candidate} {
		score := "-"
		if r.Cases > r.Unscored {
			score = fmt.Sprintf("%.2f", totals.Score)
		}
		table.add(cells([]string{"baseline", "candidate"}[i], score, grouped(totals.Failed), grouped(totals.Turns), tokens(totals.Usage),
			cmp.Or(dollars(totals.Usage), "-"), display.Elapsed(time.Duration(totals.Seconds*float64(time.Second))))...)
	}
	table.flush()
	s.line()
	s.printf("%s: %s. Paid: %s.", count(r.Cases, "case"), outcomes(r), cmp.Or(spending(r.Usage), "nothing"))
	if r.Simulated > 0 {
		s.printf("In %s a write was simulated, so what followed it may differ in service.", count(r.Simulated, "case"))
	}
	switch r.Stopped {
	case protocol.StopSettled:
		s.printf("The verdict was settled after %d of %d cases; --all runs the rest.", r.Cases, r.Planned)
	case protocol.StopBudget:
		s.printf("The budget ran out after %d of %d cases; run it again with a larger one to carry on.", r.Cases, r.Planned)
	case protocol.StopErrors:
	}
	if r.Cases == r.Unscored {
		s.line(outcomeSpan(r.Verdict), plain.of(": no case has a score for both sides"))
		return
	}
	s.line(outcomeSpan(r.Verdict), plain.of(fmt.Sprintf(": the score changes by %+.2f (95%% interval %+.2f to %+.2f)", r.Difference, r.Interval[0], r.Interval[1])))
}

func printCaseRun(s *screen, side string, run protocol.CaseRun, outcome protocol.Outcome) {
	score, text := "   -", run.Answer
	if run.Score != nil {
		score = fmt.Sprintf("%.2f", *run.Score)
	}
	if run.Status != client.StatusCompleted {
		text = cmp.Or(string(run.Status), "not run") + suffix(": ", string(run.Reason))
	}
	s.line(plain.of(fmt.Sprintf("  %s %s  %s", side, score, oneLine(text, answerColumns))), dim.of(suffix("  ", run.Thread)),
		yellow.of(suffix("  simulated: ", strings.Join(run.Simulated, ", "))))
	if run.Note != "" && outcome != protocol.Same {
		s.note("%17s%s", "", oneLine(run.Note, answerColumns))
	}
}
