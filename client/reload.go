package client

import (
	"context"

	"github.com/skein/skein/protocol"
)

// Reload has every node read its configuration again. A node whose file has an error
// keeps the configuration that it has, and the error is ErrInvalid. It needs an admin.
func (c *Client) Reload(ctx context.Context) (Reloaded, error) {
	return ask[Reloaded](ctx, c, protocol.SubjectReload, slow, nothing{})
}

// RemoveNode takes a node that has stopped out of its cluster, and returns once the others have copied its replicas. It needs an admin.
func (c *Client) RemoveNode(ctx context.Context, name string) (Status, error) {
	return ask[Status](ctx, c, protocol.SubjectRemoveNode, slow, protocol.RemoveNode{Name: name})
}
