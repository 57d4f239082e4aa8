package maintenance

import (
	"context"
	"encoding/base64"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/store"
	"github.com/skein/skein/internal/store/backup"
	"github.com/skein/skein/protocol"
)

// backupCursor is all that a backup under way consists of, so that any node can carry it on.
type backupCursor struct {
	Stage int            `json:"stage"`
	At    store.Position `json:"at"`
	// Cuts holds where each partition's log is cut.
	Cuts  []uint64 `json:"cuts"`
	Total int      `json:"total"`
	// Counted is how far the backup's tally has read.
	Counted events.RunCursor `json:"counted"`
	Began   time.Time        `json:"began"`
}

// queuedGoal is a Goal record's data. Its settings are those of the node that was backed up,
// as a thread's are. Without them the goal was invalid, and Refused says why.
type queuedGoal struct {
	Body     []byte           `json:"body"`
	Settings *events.Settings `json:"settings,omitzero"`
	Refused  string           `json:"refused,omitzero"`
}

// Backup returns the next page of a backup. The order of its stages keeps the data whole: a goal
// leaves the queue only once its thread is stored, and all that events name is stored before them.
func (m *Manager) Backup(ctx context.Context, request protocol.BackupRequest) (protocol.BackupPage, error) {
	var (
		c     = backupCursor{Began: time.Now()}
		page  backup.Page
		lacks []protocol.Damage
	)
	s, at := m.Store, &c.At
	stages := []func() (done bool, err error){
		func() (bool, error) { return true, m.countMessages(ctx, &c.Total) },
		func() (bool, error) { return s.ExportGoals(ctx, at, &page, m.encodeGoal) },
		func() (_ bool, err error) { c.Counted, err = m.exportTally(ctx, &page); return true, err },
		func() (bool, error) { return true, m.exportLessons(ctx, &page) },
		func() (_ bool, err error) { c.Cuts, err = m.Engine.FlushAll(ctx); return true, err },
		func() (bool, error) { return s.ExportLedgers(ctx, at, &page) },
		func() (bool, error) { return true, m.exportCells(ctx, &page) },
		func() (bool, error) { return s.ExportLog(ctx, at, &page, c.Cuts, c.Counted) },
		func() (bool, error) { return s.ExportBlobs(ctx, at, &page) },
		func() (bool, error) { return s.ExportResults(ctx, at, &page) },
		func() (bool, error) { return s.ExportDocuments(ctx, at, &page) },
		func() (_ bool, err error) { lacks, err = m.exportDamage(ctx, &page); return true, err },
		func() (bool, error) { return s.ExportIndex(ctx, at, &page) },
		func() (bool, error) { return true, m.exportExpiry(ctx, &page) },
		func() (bool, error) { return true, s.CheckNothingExpiredSince(ctx, c.Began) },
	}
	if request.Cursor != "" {
		text, err := base64.RawURLEncoding.DecodeString(request.Cursor)
		if err != nil || protocol.Unmarshal(text, &c) != nil || c.Stage < 0 || c.Stage >= len(stages) {
			return protocol.BackupPage{}, protocol.ErrInvalid.Errorf("the cursor is not valid; pass that of the page before, unchanged")
		}
	}
	for c.Stage < len(stages) && !page.Full() {
		done, err := stages[c.Stage]()
		if err != nil {
			return protocol.BackupPage{}, err
		}
		if done {
			c.Stage, c.At = c.Stage+1, store.Position{Read: at.Read}
		}
	}
	reply := protocol.BackupPage{Format: events.Format, Data: page.Take(), Lacks: lacks, Done: at.Read, Total: max(c.Total, at.Read)}
	if c.Stage < len(stages) {
		reply.Cursor = base64.RawURLEncoding.EncodeToString(protocol.Marshal(c))
	}
	return reply, nil
}

func (m *Manager) countMessages(ctx context.Context, total *int) error {
	streams, err := m.Store.Streams(ctx)
	for _, stream := range streams {
		*total += int(stream.Messages)
	}
	return err
}

func (m *Manager) encodeGoal(body []byte) []byte {
	goal, err := protocol.ParseGoal(body)
	var settings events.Settings
	if err == nil {
		settings, err = m.Settings(goal)
	}
	if err != nil {
		return protocol.Marshal(queuedGoal{Body: body, Refused: err.Error()})
	}
	return protocol.Marshal(queuedGoal{Body: body, Settings: &settings})
}

// exportDamage records what the backup lacks. A thread whose events are lost is restored as deleted, which keeps its id taken.
func (m *Manager) exportDamage(ctx context.Context, page *backup.Page) ([]protocol.Damage, error) {
	lacks, err := m.Store.KnownDamage(ctx)
	for _, lost := range lacks {
		page.Add(backup.Record{Kind: backup.Lacks, Data: protocol.Marshal(lost)})
		if lost.Events {
			page.Add(backup.Record{Kind: backup.Deleted, Thread: lost.Thread})
		}
	}
	return lacks, err
}

// Verify reads all of the stored data, with all that the owners have acknowledged.
func (m *Manager) Verify(ctx context.Context) (protocol.Verification, error) {
	if _, err := m.Engine.FlushAll(ctx); err != nil {
		return protocol.Verification{}, err
	}
	return m.Store.Verify(ctx)
}
