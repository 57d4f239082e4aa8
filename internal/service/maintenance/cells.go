package maintenance

import (
	"context"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/mission"
	"github.com/skein/skein/internal/schedules"
	"github.com/skein/skein/internal/store/backup"
	"github.com/skein/skein/internal/webhook"
	"github.com/skein/skein/orchestrator"
	"github.com/skein/skein/protocol"
)

// Some cells cannot be worked out from the log, so a backup has them: the schedules', the receivers' of
// notifications, how far lessons are written, how far ids have expired, and the supervisor's tally, since runs expire.

// expiryRecord names the record that holds Store.ExpiredBefore.
const expiryRecord = "expired_before"

// exportExpiry comes after the index, so that its time covers every freed id that the backup lacks.
func (m *Manager) exportExpiry(ctx context.Context, page *backup.Page) error {
	before, err := m.Store.ExpiredBefore(ctx)
	if !before.IsZero() {
		page.Add(backup.Record{Kind: backup.Cell, Name: expiryRecord, Data: protocol.Marshal(before)})
	}
	return err
}

// exportLessons comes before the versions' log, so that the cell names no event that the backup lacks.
func (m *Manager) exportLessons(ctx context.Context, page *backup.Page) error {
	value, _, err := m.Store.Cell(mission.LessonsCell).Get(ctx)
	if value != nil {
		page.Add(backup.Record{Kind: backup.Cell, Name: mission.LessonsCell, Data: value})
	}
	return err
}

func (m *Manager) exportTally(ctx context.Context, page *backup.Page) (events.RunCursor, error) {
	tally, counted, err := m.Versions.ExportTally(ctx)
	page.Add(backup.Record{Kind: backup.Cell, Name: orchestrator.TallyCell, Data: tally})
	return counted, err
}

func (m *Manager) exportCells(ctx context.Context, page *backup.Page) error {
	cells, err := webhook.Export(ctx, m.Store)
	if err != nil {
		return err
	}
	if cells[schedules.CellName], _, err = m.Store.Cell(schedules.CellName).Get(ctx); err != nil {
		return err
	}
	for name, value := range cells {
		if value != nil {
			page.Add(backup.Record{Kind: backup.Cell, Name: name, Data: value})
		}
	}
	return nil
}

func (m *Manager) restoreCell(ctx context.Context, record backup.Record) error {
	if record.Name == expiryRecord {
		var before time.Time
		if err := protocol.Unmarshal(record.Data, &before); err != nil {
			return err
		}
		return m.Store.RestoreExpiredBefore(ctx, before)
	}
	value, err := record.Data, protocol.CheckID(record.Name)
	if record.Name == schedules.CellName {
		value, err = schedules.Restored(value, time.Now())
	}
	if err != nil {
		return err
	}
	return m.Store.Cell(record.Name).Overwrite(ctx, value)
}
