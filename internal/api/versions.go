package api

import (
	"context"

	"github.com/skein/skein/orchestrator"
	"github.com/skein/skein/protocol"
)

// ServeVersions adds the requests that read and change the orchestrator.
func (s *Service) ServeVersions(gate orchestrator.Gate) {
	versions := s.Versions
	list := func(ctx context.Context, _ Nothing) (protocol.Versions, error) {
		// The counts include the runs that have just ended here.
		if err := s.Engine.Flush(ctx); err != nil {
			return protocol.Versions{}, err
		}
		return versions.List(ctx)
	}
	thenList := func(change func(context.Context) error) func(context.Context, Nothing) (protocol.Versions, error) {
		return func(ctx context.Context, _ Nothing) (protocol.Versions, error) {
			if err := change(ctx); err != nil {
				return protocol.Versions{}, err
			}
			return list(ctx, Nothing{})
		}
	}
	Handle(s, protocol.SubjectVersions, list)
	Handle(s, protocol.SubjectRollback, thenList(versions.Rollback))
	Handle(s, protocol.SubjectReset, thenList(versions.Reset))
	Handle(s, protocol.SubjectCheck, func(ctx context.Context, r protocol.Deploy) (protocol.GateReport, error) {
		return orchestrator.Check(ctx, r.Files, gate)
	})
	Handle(s, protocol.SubjectDeploy, func(ctx context.Context, r protocol.Deploy) (protocol.Deployed, error) {
		return versions.Deploy(ctx, r, "", gate)
	})
}
