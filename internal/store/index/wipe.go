package index

import (
	"bytes"
	"cmp"
	"context"
	"slices"
)

// wipeStep is how much of the file is wiped while commits wait.
const wipeStep = 4 << 20

// Wipe returns once the file has no text of the threads whose deletion is committed. The engine never
// changes a page in place, so old copies stay in its free pages until those are overwritten with zeros.
func (x *Index) Wipe(ctx context.Context) error {
	f := x.file
	f.wiping.Lock()
	defer f.wiping.Unlock()
	f.writing.Lock()
	began := f.state
	f.writing.Unlock()
	if began.Wiped == began.Deleted || f.path == "" {
		return nil
	}
	buffer := make([]byte, wipeStep)
	for offset, more := int64(0), true; more; offset += wipeStep {
		var err error
		if more, err = f.wipeFrom(offset, buffer); err != nil || ctx.Err() != nil {
			return cmp.Or(err, context.Cause(ctx))
		}
	}
	if err := f.guard(f.handle.Sync); err != nil {
		return err
	}
	f.writing.Lock()
	defer f.writing.Unlock()
	return f.update(func(_ *tables, s *state) error {
		s.Wiped = began.Deleted
		return nil
	})
}

// Deleted counts the threads whose deletion is committed.
func (x *Index) Deleted() int {
	x.file.writing.Lock()
	defer x.file.writing.Unlock()
	return x.file.state.Deleted
}

func (f *file) wipeFrom(offset int64, buffer []byte) (more bool, err error) {
	f.writing.Lock()
	defer f.writing.Unlock()
	if err := f.beginSession(); err != nil {
		return false, err
	}
	f.awaitReaders() // they may be reading pages that later commits have freed
	err = f.guard(func() error {
		// Only a writer may ask which pages are free.
		tx, err := f.db.Begin(true)
		if err != nil {
			return err
		}
		defer tx.Rollback() //nolint:errcheck // it has changed nothing
		if more = offset < tx.Size(); !more {
			return f.handle.Truncate(tx.Size()) // a commit that was cut short may have written past the end
		}
		// Reading in one piece also brings the pages into the cache, where the engine would fetch them one by one.
		buffer = buffer[:min(wipeStep, tx.Size()-offset)]
		if _, err := f.handle.ReadAt(buffer, offset); err != nil {
			return err
		}
		f.tables(tx).touch(len(buffer))
		zeros := make([]byte, f.db.Info().PageSize)
		for page := range slices.Chunk(buffer, len(zeros)) {
			info, err := tx.Page(int(offset) / len(zeros))
			if err == nil && info.Type == "free" && !bytes.Equal(page, zeros) {
				_, err = f.handle.WriteAt(zeros, offset)
			}
			if offset += int64(len(page)); err != nil {
				return err
			}
		}
		return nil
	})
	return more, err
}
