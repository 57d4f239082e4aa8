package skein

import (
	"context"
	"errors"
	"time"

	"github.com/skein/skein/internal/config"
	"github.com/skein/skein/internal/setup"
	"github.com/skein/skein/natsconf"
	"github.com/skein/skein/protocol"
)

// reconnectTime is how long services get to find a node that has started. NATS clients try every two seconds.
const reconnectTime = 10 * time.Second

func (n *Node) openModels(context.Context) error {
	err := n.live.OpenModels(n.config, n.logger, n.temporary)
	if err == nil {
		n.closeOnStop(n.live.CloseModels)
	}
	return err
}

func (n *Node) openActions(context.Context) (err error) {
	sources := setup.Sources{Conn: n.conn, Served: n.place.Served, ReadBlob: n.store.Blob, Secrets: n.secrets, Hooks: n.hooks}
	if !n.temporary { // no service knows a temporary node's port
		sources.ReconnectedBy = time.Now().Add(reconnectTime)
	}
	for _, action := range n.actions {
		sources.Actions, err = append(sources.Actions, action.definition), errors.Join(err, action.err)
	}
	if err != nil {
		return config.Invalid(err)
	}
	if err = n.live.OpenActions(sources); err == nil {
		n.closeOnStop(n.live.CloseActions)
	}
	return err
}

func (n *Node) secrets() []string {
	secrets := n.console.Secrets()
	for _, role := range natsconf.Roles() {
		secrets = append(secrets, n.Context(role).Password)
	}
	return secrets
}

func (n *Node) allowReloads(context.Context) error {
	n.closeOnStop(n.live.AllowReloads())
	return nil
}

// Reload applies the configuration that WithReload's function returns now, on this node alone, and logs the outcome.
// Service does not pause, and calls in flight finish. After an error nothing has changed.
func (n *Node) Reload(ctx context.Context) (protocol.NodeReload, error) {
	return n.live.Reload(ctx, n.load)
}
