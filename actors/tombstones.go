package actors

import (
	"time"

	"github.com/skein/skein/internal/store"
	"github.com/skein/skein/protocol"
)

// CheckEnded refuses to delete a thread that does not exist or has not ended, or, unless before is zero, has changed since then.
func CheckEnded(directory store.Directory, ids []string, before time.Time) error {
	for _, id := range ids {
		switch summary := directory.Summary(id); {
		case !summary.Taken():
			return protocol.ErrNotFound.Errorf("there is no thread %s; `skein threads` lists those there are", id)
		case !summary.Ended():
			return protocol.ErrConflict.Errorf("thread %s is %s, and only one that has ended can be deleted; `skein stop %[1]s` ends it", id, summary.Status)
		case !before.IsZero() && !summary.UpdatedAt.Before(before):
			return protocol.ErrConflict.Errorf("thread %s has changed since it expired", id)
		}
	}
	return nil
}

// writeTombstones carries out an OpDelete, whose threads take no other command meanwhile.
// Only here can the check that they have ended not be overtaken by a follow-up.
func (o *Owned) writeTombstones(c Command) error {
	directory, err := o.engine.config.Store.Directory(o.ctx)
	if err == nil {
		err = CheckEnded(directory, c.IDs, c.Before)
	}
	if err != nil {
		return err
	}
	return o.log.Delete(o.ctx, c.IDs...)
}
