package narration

import (
	"fmt"
	"strings"

	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/text/display"
)

func scored(score *events.AnswerScored) Step {
	step := Step{Tone: Waiting, Title: "the scorer failed", Detail: fmt.Sprint("the answer at event ", score.Answer), Text: score.Note, Usage: score.Usage}
	step.Usage.Unpriced = false // the thread's total says so, once
	if score.Value == nil {
		return step
	}
	step.Tone, step.Title = goodUnless(*score.Value < 0.5), "scored "+display.Score(score.Value)
	switch {
	case score.Scorer:
		step.Title += " by the scorer"
	case score.By != "":
		step.Title += " by " + score.By
	}
	if score.Expect != "" {
		step.Text = strings.TrimSpace(step.Text + "\nexpected: " + score.Expect)
	}
	return step
}
