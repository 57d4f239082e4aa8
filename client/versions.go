package client

import (
	"context"

	"github.com/skein/skein/protocol"
)

// Orchestrator is a client's handle on one named loop. To check or deploy for it, set Deploy.Name.
type Orchestrator struct {
	client *Client
	name   string
}

// Orchestrator returns a handle on the orchestrator of that name. It makes no request.
func (c *Client) Orchestrator(name string) Orchestrator { return Orchestrator{c, name} }

// Versions returns the orchestrator's versions, and its part of the versions' log.
func (o Orchestrator) Versions(ctx context.Context) (Versions, error) {
	return ask[Versions](ctx, o.client, protocol.SubjectVersions, quick, protocol.VersionsRequest{Name: o.name})
}

// Rollback withdraws the canary or, if there is none, makes the active version's parent active. It needs an admin.
func (o Orchestrator) Rollback(ctx context.Context) (Versions, error) {
	return ask[Versions](ctx, o.client, protocol.SubjectRollback, once, protocol.Rollback{Name: o.name})
}

// RollbackFrom is Rollback for one version. It fails with ErrConflict if that version is no longer the one in service.
func (o Orchestrator) RollbackFrom(ctx context.Context, version int) (Versions, error) {
	return ask[Versions](ctx, o.client, protocol.SubjectRollback, once, protocol.Rollback{Name: o.name, Version: &version})
}

// Reset makes version 0 active. It needs an admin.
func (o Orchestrator) Reset(ctx context.Context) (Versions, error) {
	return ask[Versions](ctx, o.client, protocol.SubjectReset, once, protocol.Reset{Name: o.name})
}

// Versions is Orchestrator.Versions for the main orchestrator.
func (c *Client) Versions(ctx context.Context) (Versions, error) {
	return c.Orchestrator("").Versions(ctx)
}

// AllVersions returns the versions of every orchestrator, indexed by their numbers, and the whole log.
func (c *Client) AllVersions(ctx context.Context) (Versions, error) {
	return ask[Versions](ctx, c, protocol.SubjectVersions, quick, protocol.VersionsRequest{All: true})
}

// Source returns a version's files, by name.
func (c *Client) Source(ctx context.Context, version Version) (map[string]string, error) {
	blob, err := c.Blob(ctx, "", version.Source)
	if err != nil {
		return nil, err
	}
	return blob.Source()
}

// Check puts source through the gate and deploys nothing. It needs an admin.
func (c *Client) Check(ctx context.Context, deploy Deploy) (GateReport, error) {
	return ask[GateReport](ctx, c, protocol.SubjectCheck, slow, deploy)
}

// Deploy makes source the next version, if the gate passes it. It needs an admin.
func (c *Client) Deploy(ctx context.Context, deploy Deploy) (Deployed, error) {
	return ask[Deployed](ctx, c, protocol.SubjectDeploy, once, deploy)
}

// Rollback is Orchestrator.Rollback for the main orchestrator.
func (c *Client) Rollback(ctx context.Context) (Versions, error) {
	return c.Orchestrator("").Rollback(ctx)
}

// RollbackFrom is Orchestrator.RollbackFrom for the main orchestrator.
func (c *Client) RollbackFrom(ctx context.Context, version int) (Versions, error) {
	return c.Orchestrator("").RollbackFrom(ctx, version)
}

// Reset is Orchestrator.Reset for the main orchestrator.
func (c *Client) Reset(ctx context.Context) (Versions, error) { return c.Orchestrator("").Reset(ctx) }

// Improve starts the self-improvement mission on threads that failed or scored low, and
// returns the mission's thread once that is on disk. It needs an admin.
func (c *Client) Improve(ctx context.Context, id string, more ...string) (Thread, error) {
	return ask[Thread](ctx, c, protocol.SubjectImprove, once, protocol.Improve{ID: id, More: more})
}
