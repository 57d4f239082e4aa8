package cli

import (
	"context"
	"strconv"

	"github.com/skein/skein/client"
	"github.com/skein/skein/internal/text/display"
)

type scoreCmd struct {
	ThreadArg
	Value  string `arg:"" help:"From 0 (wrong) to 1 (right)."`
	Note   string `placeholder:"TEXT" help:"What is wrong or right about the answer."`
	Expect string `placeholder:"TEXT" help:"What a right answer would contain. Evaluations and missions check for it."`
	Answer int    `placeholder:"SEQ" help:"Score the earlier answer at this event, instead of the latest."`
}

func (c *scoreCmd) Run(ctx context.Context, a *app) error {
	value, err := strconv.ParseFloat(c.Value, 64)
	if err != nil {
		return usagef("the score %.40q is not a number; give one from 0 (wrong) to 1 (right), such as 0.5", c.Value)
	}
	score := client.Score{ID: c.ID, Value: &value, Note: c.Note, Expect: c.Expect, Answer: c.Answer}
	if err := score.Validate(); err != nil {
		return usageError{err}
	}
	s, err := a.connect(ctx)
	if err != nil {
		return err
	}
	thread, err := s.Score(ctx, score)
	if err == nil {
		a.acknowledge(thread, "Scored the answer of thread %s: %s.", c.ID, display.Score(&value))
	}
	return err
}
