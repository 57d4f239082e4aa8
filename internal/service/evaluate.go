package service

import (
	"context"
	"time"

	"github.com/skein/skein/protocol"
)

func (s *Service) evaluate(ctx context.Context, caller Caller, r protocol.Evaluate) (protocol.Evaluation, error) {
	if caller.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, 2*time.Duration(caller.Timeout), protocol.ErrUnavailable.Errorf("the step is still running; ask again"))
		defer cancel()
	}
	return s.config.Evaluator.Step(ctx, r)
}
