package service

import (
	"context"

	"github.com/skein/skein/protocol"
)

func (s *Service) reload(ctx context.Context, _ Caller, _ Nothing) (protocol.Reloaded, error) {
	return s.config.Member.ReloadAll(ctx)
}
