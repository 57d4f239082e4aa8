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
