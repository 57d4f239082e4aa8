package service

import (
	"cmp"
	"context"

	"github.com/skein/skein/actors"
	"github.com/skein/skein/events"
	"github.com/skein/skein/protocol"
)

func (s *Service) score(ctx context.Context, caller Caller, score protocol.Score) (protocol.Thread, error) {
	if err := score.Validate(); err != nil {
		return protocol.Thread{}, err
	}
	return threadOf(s.ask(ctx, actors.Command{Op: actors.OpScore, Thread: score.ID, Score: &events.AnswerScored{
		Answer: score.Answer, Value: score.Value, Note: score.Note, Expect: score.Expect, By: cmp.Or(caller.Name, score.By), EndUser: caller.Owner != "",
	}}))
}
