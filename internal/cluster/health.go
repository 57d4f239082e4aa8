package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/skein/skein/protocol"
)

// AwaitReplicas returns once the node's own replicas are current. With the user's own NATS it has none.
func (p Place) AwaitReplicas(ctx context.Context) error {
	if p.Server == nil {
		return nil
	}
	return p.Server.AwaitReplicas(ctx)
}

// CheckReplicas returns why the node's own replicas are not current, if they are not.
func (p Place) CheckReplicas(ctx context.Context) error {
	if p.Server == nil {
		return nil
	}
	return p.Server.CheckReplicas(ctx)
}

// canStore writes to the disk, since an idle node would not notice that it is full or has no quorum.
func (c Config) canStore(ctx context.Context) error {
	cell := c.Store.Cell("health")
	_, revision, err := cell.Get(ctx)
	if err == nil {
		_, err = cell.Set(ctx, revision, []byte("ok"))
	}
	if errors.Is(err, protocol.ErrConflict) {
		return nil // another node has just written it
	}
	return err
}

func (s *single) Health(ctx context.Context) error {
	if owned := len(s.report().Lags); owned < s.Store.Partitions() {
		return fmt.Errorf("the node runs %d of %d partitions", owned, s.Store.Partitions())
	}
	return cmp.Or(s.Background.Err(), s.canStore(ctx))
}

func (m *peer) Health(ctx context.Context) error {
	if err := cmp.Or(m.Background.Err(), m.canStore(ctx)); err != nil {
		return err
	}
	return m.CheckReplicas(ctx)
}
