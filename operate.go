package skein

import (
	"context"
	"fmt"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/service/maintenance"
	"github.com/skein/skein/internal/store"
)

// checkRestores keeps a node off data that a restore has left incomplete. In a cluster
// the restore may be going on through another node, so the node starts and refuses work.
func (n *Node) checkRestores(context.Context) error {
	if !n.place.Alone {
		n.background("follow restores", n.store.FollowRestores)
	} else if n.store.Restoring() != nil {
		return fmt.Errorf("a restore into %s was interrupted, so the data is incomplete; remove that folder and restore again", n.config.Data)
	}
	return nil
}

func (n *Node) maintenance() *maintenance.Manager {
	return &maintenance.Manager{Engine: n.engine, Store: n.store, Memory: n.memory, Versions: n.versions, Keys: n.keys, Settings: n.live.Settings, Logger: n.logger}
}

// expiry is zero for a temporary node, which deletes nothing by itself.
func (n *Node) expiry() (expiry store.Expiry) {
	if !n.temporary {
		expiry.IDs = time.Duration(n.config.IDRetention)
	}
	if n.config.Retention > 0 {
		expiry.Markers = max(time.Duration(n.config.Retention), expiry.IDs)
	}
	expiry.Readers = func(ctx context.Context) ([]events.RunCursor, error) {
		return n.engine.RunReaders(ctx, len(n.live.Current().Config.Scorers()) > 0)
	}
	return expiry
}

// retain is the singleton job that deletes expired threads. A temporary node does not.
func (n *Node) retain(ctx context.Context) error {
	if n.temporary || n.config.Retention == 0 {
		<-ctx.Done()
		return nil
	}
	return n.maintenance().Retain(ctx, time.Duration(n.config.Retention))
}

// loadIndex comes last, so that it does not hold up the start.
func (n *Node) loadIndex(context.Context) error {
	if !n.temporary {
		n.store.LoadIndex()
	}
	return nil
}

// awaitScrub holds a node's start until its files are rid of what was deleted while it was down.
// If that takes long, as when its replicas are far behind, it goes on in the background.
func (n *Node) awaitScrub(ctx context.Context) error {
	if n.temporary {
		return nil
	}
	bounded, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	if err := n.store.Scrubbed(bounded); err != nil && ctx.Err() == nil {
		n.logger.Warn("deleted text is still being removed from the data folder", "error", err)
	}
	return ctx.Err()
}
