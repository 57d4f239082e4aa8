package service

import (
	"context"

	"github.com/skein/skein/protocol"
)

func (s *Service) schedules(ctx context.Context, _ Caller, _ Nothing) (protocol.Schedules, error) {
	return s.config.Scheduler.List(ctx)
}
