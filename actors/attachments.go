package actors

import (
	"context"
	"slices"

	"github.com/skein/skein/internal/retry"
	"github.com/skein/skein/protocol"
)

// LoadAttachments returns a thread's stored attachments with their data, as another thread needs them.
func (e *Engine) LoadAttachments(ctx context.Context, thread string, stored []protocol.Attachment) (loaded []protocol.Attachment, err error) {
	loaded = slices.Clone(stored)
	for i := range loaded {
		if loaded[i].Data, err = e.ownBlob(ctx, thread, loaded[i].Hash); err != nil {
			return nil, err
		}
	}
	return loaded, nil
}

// ownBlob reads one of a thread's blobs, and waits out an outage of the store.
func (e *Engine) ownBlob(ctx context.Context, thread, hash string) ([]byte, error) {
	return retry.Do(ctx, func() ([]byte, error) { return e.config.Store.Blob(ctx, thread, hash) })
}
