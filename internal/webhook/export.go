package webhook

import (
	"context"
	"time"

	"github.com/skein/skein/internal/store"
	"github.com/skein/skein/protocol"
)

// cellPrefix starts the name of the cell that holds a receiver's progress.
const cellPrefix = "notify-"

// Export returns each receiver's progress for a backup, by the name of its cell. The results must have been flushed.
func Export(ctx context.Context, s *store.Store) (map[string][]byte, error) {
	names, err := s.CellNames(ctx, cellPrefix)
	if err != nil {
		return nil, err
	}
	cells := map[string][]byte{}
	for _, name := range names {
		var stored progress
		value, _, err := s.Cell(name).Get(ctx)
		if err == nil {
			err = protocol.Unmarshal(value, &stored)
		}
		if err == nil {
			stored, err = stored.withoutPositions(ctx, s)
		}
		if err != nil {
			return nil, err
		}
		cells[name] = protocol.Marshal(stored)
	}
	return cells, nil
}

// withoutPositions names the same notifications by id and by time, since a restore gives results new positions.
func (p progress) withoutPositions(ctx context.Context, s *store.Store) (progress, error) {
	portable := progress{Since: time.Now(), Restored: p.Restored}
	for _, due := range p.Pending {
		thread, err := s.ResultAt(ctx, due.Position)
		if err != nil {
			return portable, err
		}
		if thread != nil {
			portable.Restored = append(portable.Restored, notificationID(*thread))
		}
	}
	_, err := s.ResultsAfter(ctx, p.Read, func(_ uint64, thread protocol.Thread) bool {
		if at := thread.UpdatedAt; at.Before(portable.Since) && !at.Before(p.Since) {
			portable.Since = at
		}
		return true
	})
	return portable, err
}
