package client

import (
	"context"

	"github.com/skein/skein/protocol"
)

// Versions returns every version of the orchestrator, and the versions' log.
func (c *Client) Versions(ctx context.Context) (Versions, error) {
	return ask[Versions](ctx, c, protocol.SubjectVersions, quick, nothing{})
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

// Rollback makes the active version's parent active. It needs an admin.
func (c *Client) Rollback(ctx context.Context) (Versions, error) {
	return ask[Versions](ctx, c, protocol.SubjectRollback, once, protocol.Rollback{})
}

// RollbackFrom is Rollback for one version. It fails with ErrConflict if that version is no longer the one in service.
func (c *Client) RollbackFrom(ctx context.Context, version int) (Versions, error) {
	return ask[Versions](ctx, c, protocol.SubjectRollback, once, protocol.Rollback{Version: &version})
}

// Reset makes version 0 active. It needs an admin.
func (c *Client) Reset(ctx context.Context) (Versions, error) {
	return ask[Versions](ctx, c, protocol.SubjectReset, once, nothing{})
}

// Improve starts the self-improvement mission on a thread's failure, and
// returns the mission's thread once that is on disk. It needs an admin.
func (c *Client) Improve(ctx context.Context, id string) (Thread, error) {
	return ask[Thread](ctx, c, protocol.SubjectImprove, once, protocol.ThreadRequest{ID: id})
}
