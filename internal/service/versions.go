package service

import (
	"context"

	"github.com/skein/skein/orchestrator"
	"github.com/skein/skein/protocol"
)

func (s *Service) versions(ctx context.Context, _ Caller, r protocol.VersionsRequest) (protocol.Versions, error) {
	// Flush, so that the counts include the runs that have just ended on this node.
	if err := s.config.Engine.Flush(ctx); err != nil {
		return protocol.Versions{}, err
	}
	return s.config.Versions.List(ctx, r)
}

func (s *Service) check(ctx context.Context, _ Caller, r protocol.Deploy) (protocol.GateReport, error) {
	return s.config.Versions.Check(ctx, r, s.config.Gate)
}

func (s *Service) deploy(ctx context.Context, caller Caller, r protocol.Deploy) (protocol.Deployed, error) {
	return s.config.Versions.Deploy(ctx, r, orchestrator.Author{Key: caller.Name}, s.config.Gate)
}

func (s *Service) rollback(ctx context.Context, caller Caller, r protocol.Rollback) (protocol.Versions, error) {
	if err := s.config.Versions.Rollback(ctx, r, caller.Name); err != nil {
		return protocol.Versions{}, err
	}
	return s.versions(ctx, caller, protocol.VersionsRequest{Name: r.Name})
}

func (s *Service) reset(ctx context.Context, caller Caller, r protocol.Reset) (protocol.Versions, error) {
	if err := s.config.Versions.Reset(ctx, r, caller.Name); err != nil {
		return protocol.Versions{}, err
	}
	return s.versions(ctx, caller, protocol.VersionsRequest{Name: r.Name})
}

func (s *Service) improve(ctx context.Context, _ Caller, r protocol.Improve) (protocol.Thread, error) {
	if err := r.Validate(); err != nil {
		return protocol.Thread{}, err
	}
	failure, err := s.config.Missions.FailureOf(ctx, r.ID, r.More...)
	if err != nil {
		return protocol.Thread{}, err
	}
	return s.config.Engine.StartMission(ctx, s.config.Missions, "mission-"+protocol.NewID(), failure)
}
