package service

import (
	"context"

	"github.com/skein/skein/protocol"
)

func (s *Service) threads(ctx context.Context, _ Caller, filter protocol.Filter) (protocol.ThreadPage, error) {
	return s.config.Store.Threads(ctx, filter)
}

func (s *Service) stats(ctx context.Context, _ Caller, r protocol.StatsRequest) (protocol.Stats, error) {
	return s.config.Store.Stats(ctx, r)
}
