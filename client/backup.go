package client

import (
	"context"
	"fmt"
	"io"

	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/store/backup"
	"github.com/skein/skein/protocol"
)

type (
	// Restored counts what Restore has brought back.
	Restored = protocol.Restored
	// Verification is what Verify found.
	Verification = protocol.Verification
	// Damage is something that the stored data has lost.
	Damage = protocol.Damage
)

// Progress is called as a long job advances. Its numbers have no particular unit. It may be nil.
type Progress func(done, total int)

func (p Progress) tell(done, total int) {
	if p != nil {
		p(done, total)
	}
}

// Backup writes all stored data to w while the nodes go on working. It holds everything acknowledged
// before the call, and no credentials. What it has written before an error cannot be restored. It needs an admin.
//
// If the stored data is damaged, the error is an *IncompleteBackup, and w has a backup of all the rest.
func (c *Client) Backup(ctx context.Context, w io.Writer, progress Progress) error {
	var file *backup.Writer
	var lacks []Damage
	for request := (protocol.BackupRequest{}); ; {
		page, err := ask[protocol.BackupPage](ctx, c, protocol.SubjectBackup, paging, request)
		if err != nil {
			return err
		}
		if file == nil {
			file = backup.NewWriter(w, page.Format)
		}
		if err := file.Add(page.Data); err != nil {
			return err
		}
		progress.tell(page.Done, page.Total)
		lacks = append(lacks, page.Lacks...)
		if request.Cursor = page.Cursor; page.Cursor == "" {
			break
		}
	}
	if err := file.Close(); err != nil || len(lacks) == 0 {
		return err
	}
	return &IncompleteBackup{lacks}
}

// IncompleteBackup says what a backup lacks because the stored data has lost it. It is ErrDamaged.
type IncompleteBackup struct{ Lacks []Damage }

func (e *IncompleteBackup) Error() string {
	return fmt.Sprintf("the stored data is damaged in %d places, and the backup lacks those; the first is %s", len(e.Lacks), e.Lacks[0])
}

// Unwrap returns ErrDamaged.
func (*IncompleteBackup) Unwrap() error { return ErrDamaged }

// Verify reads all of the stored data, rebuilds what it can, and names what is lost. It needs an admin.
func (c *Client) Verify(ctx context.Context) (Verification, error) {
	return ask[Verification](ctx, c, protocol.SubjectVerify, slow, struct{}{})
}

// CheckedBackup is a file that CheckBackup has verified. It can be restored once.
type CheckedBackup struct{ plan *backup.Plan }

// CheckBackup reads a whole backup, and returns ErrInvalid if it is cut short, damaged or of a newer format.
// It needs no node. The file must stay open until it is restored.
func CheckBackup(ctx context.Context, file io.ReadSeeker, progress Progress) (CheckedBackup, error) {
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return CheckedBackup{}, err
	}
	plan, err := backup.Check(ctx, file, func() {
		if at, err := file.Seek(0, io.SeekCurrent); err == nil {
			progress.tell(int(at), int(size))
		}
	})
	return CheckedBackup{plan}, err
}

// Restore stores a backup in a node or a cluster that has no data, or returns ErrConflict. Threads that
// had not ended, and goals that were queued, come back suspended. If it fails halfway, the nodes
// refuse all work until their data is removed. It needs an admin.
func (c *Client) Restore(ctx context.Context, checked CheckedBackup, progress Progress) (Restored, error) {
	restored := Restored{Threads: checked.plan.Threads, Lacks: checked.plan.Lacks}
	step := func(step protocol.RestoreStep, page []byte) error {
		counts, err := ask[Restored](ctx, c, protocol.SubjectRestore, once, protocol.RestoreRequest{Step: step, Format: events.Format, Data: page})
		restored.Goals, restored.Suspended = restored.Goals+counts.Goals, restored.Suspended+counts.Suspended
		return err
	}
	if err := step(protocol.RestoreBegin, nil); err != nil {
		return Restored{}, err
	}
	err := checked.plan.Send(func(page []byte, done int) error {
		defer progress.tell(done, checked.plan.Records)
		return step(protocol.RestorePage, page)
	})
	if err == nil {
		err = step(protocol.RestoreFinish, nil)
	}
	if err != nil {
		return Restored{}, fmt.Errorf("the restore broke off, so remove the data before you try again: %w", err)
	}
	return restored, nil
}
