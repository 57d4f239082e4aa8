package actors

import (
	"context"

	"golang.org/x/sync/errgroup"
)

// FlushAll flushes the write-ahead log of every partition, on whichever node owns it. For each partition it
// returns the position up to which the threads' log holds complete entries.
func (e *Engine) FlushAll(ctx context.Context) ([]uint64, error) {
	positions := make([]uint64, e.config.Store.Partitions())
	var owners errgroup.Group
	for partition := range positions {
		owners.Go(func() error {
			reply, err := e.Do(ctx, Command{Op: OpFlush, Thread: e.config.Store.KeyOf(partition)})
			positions[partition] = reply.Position
			return err
		})
	}
	return positions, owners.Wait()
}

func (o *Owned) flush(r *request) {
	position, err := o.log.Cut(o.ctx)
	r.done(Reply{Position: position}, err)
}
