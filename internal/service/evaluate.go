package service

import (
	"context"
	"time"

	"github.com/skein/skein/internal/evaluation"
	"github.com/skein/skein/protocol"
)

func (s *Service) evaluate(ctx context.Context, caller Caller, r protocol.Evaluate) (protocol.Evaluation, error) {
	if caller.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, 2*time.Duration(caller.Timeout), protocol.ErrUnavailable.Errorf("the step is still running; ask again"))
		defer cancel()
	}
	report, err := s.config.Evaluator.Step(ctx, r)
	if err != nil || r.Cursor == "" { // the first step only plans
		return report, err
	}
	return report, s.reports().Save(ctx, report)
}

// Report is an evaluation's report as it is kept.
type Report = evaluation.Report

func (s *Service) reports() evaluation.Reports { return evaluation.Reports{Store: s.config.Store} }

// Reports lists the latest evaluations, for a caller who may read every thread.
func (s *Service) Reports(ctx context.Context, caller Caller) ([]Report, error) {
	if err := Events.Check(caller); err != nil {
		return nil, err
	}
	return s.reports().List(ctx)
}

// Report returns one of Reports, with its cases.
func (s *Service) Report(ctx context.Context, caller Caller, id string) (Report, error) {
	if err := Events.Check(caller); err != nil {
		return Report{}, err
	}
	return s.reports().Get(ctx, id)
}
