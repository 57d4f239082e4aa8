package store

import (
	"context"
	"encoding/base32"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/store/index"
)

const (
	// SnapshotEvery is how many events a thread must have gained before a snapshot is worth saving.
	SnapshotEvery = 1000
	// maxSnapshotBytes bounds the files of all snapshots. Past it the oldest are removed, down to three quarters.
	maxSnapshotBytes = 1 << 30
	// A file is the data, and then its seq, time, log bytes and place in the log (64 bits each) and a checksum (32 bits).
	snapshotTrailer = 4*8 + 4
	// partialSnapshot is the file that is being written. No thread's has this name.
	partialSnapshot = "partial.tmp"
)

// snapshotNames makes file names of ids, which some file systems would confuse if they differ only in case.
var snapshotNames = base32.HexEncoding.WithPadding(base32.NoPadding)

// Snapshot is a thread's state after some of its events, in a form that the store does not know.
type Snapshot struct {
	// Seq and Time are those of the last event, and LogBytes is the size of the JSON of all of them.
	Seq      int
	Time     time.Time
	LogBytes int
	Data     []byte
	// logSequence is that of a message of the thread at or shortly before the last event, or zero.
	logSequence uint64
}

// snapshots is this node's cache of snapshots, one file a thread. Nothing is synced, and any file may be missing or wrong.
type snapshots struct {
	// program describes the executable as it was at the start, since an upgrade may replace the file.
	program string
	// dir is the folder for this data and this program. It is set once those of all others are removed.
	dir atomic.Pointer[string]
	// mu orders the saving of a snapshot with the removal of deleted threads'.
	mu sync.Mutex
	// room is how much can still be saved before the files must be counted.
	room int64
	// swept is the index's state when the snapshots of deleted threads were last removed.
	swept deletions
}

type deletions struct {
	file  *index.Index
	count int
}

// snapshotDir returns the folder of this node's snapshots. After a failure, the next call tries again.
func (s *Store) snapshotDir() (string, error) {
	if dir := s.snapshots.dir.Load(); dir != nil {
		return *dir, nil
	}
	dir, err := s.claimSnapshotDir(s.snapshots.program)
	if err == nil {
		s.snapshots.dir.Store(&dir)
	}
	return dir, err
}

// claimSnapshotDir names the folder after the program, since another build may fold the same events into another state. It removes all others.
func (s *Store) claimSnapshotDir(program string) (string, error) {
	root := s.options.SnapshotDir
	if root == "" {
		return "", fs.ErrNotExist
	}
	name := events.Hash(fmt.Append(nil, program, s.created.UnixMicro()))
	others, err := os.ReadDir(root)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	for _, other := range others {
		if other.Name() != name {
			err = errors.Join(err, os.RemoveAll(filepath.Join(root, other.Name())))
		}
	}
	return filepath.Join(root, name), err
}

// identifyProgram describes the executable by its size, its time and its first bytes, which hold Go's build id.
// If it cannot be read, the description is of this process alone.
func identifyProgram() string {
	path, _ := os.Executable() // opening "" fails
	if file, err := os.Open(path); err == nil {
		defer file.Close()
		info, statErr := file.Stat()
		if head, err := io.ReadAll(io.LimitReader(file, 32<<10)); err == nil && statErr == nil {
			return fmt.Sprint(info.Size(), info.ModTime().UnixNano(), events.Hash(head))
		}
	}
	return fmt.Sprint(os.Getpid(), time.Now().UnixNano())
}

func snapshotChecksum(id string, data []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE([]byte(id)), crc32.IEEETable, data)
}

// SaveSnapshot replaces a thread's snapshot, whose events must all be committed. It takes over snapshot.Data.
func (p *Partition) SaveSnapshot(ctx context.Context, id string, snapshot Snapshot) error {
	s := p.store
	if s.options.SnapshotDir == "" {
		return nil
	}
	dir, err := s.snapshotDir()
	if err != nil {
		return err
	}
	r := p.readUnflushed(id)
	if r.findTip(ctx) == nil && r.tip != nil { // without it, the next load searches the log
		snapshot.logSequence = r.tip.Sequence
	}
	data := snapshot.Data
	for _, n := range []int64{int64(snapshot.Seq), snapshot.Time.UnixMicro(), int64(snapshot.LogBytes), int64(snapshot.logSequence)} {
		data = le.AppendUint64(data, uint64(n))
	}
	data = le.AppendUint32(data, snapshotChecksum(id, data))

	s.snapshots.mu.Lock()
	defer s.snapshots.mu.Unlock()
	if s.index.isDeleted(id) || s.ctx.Err() != nil || len(data) > maxSnapshotBytes/4 {
		return nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if s.snapshots.room -= int64(len(data)); s.snapshots.room < 0 {
		kept, err := keepNewest(dir, maxSnapshotBytes/4*3)
		if err != nil {
			return err
		}
		s.snapshots.room = maxSnapshotBytes - kept - int64(len(data))
	}
	partial := filepath.Join(dir, partialSnapshot)
	if err := os.WriteFile(partial, data, 0o600); err != nil {
		return errors.Join(err, os.RemoveAll(partial))
	}
	return os.Rename(partial, filepath.Join(dir, snapshotNames.EncodeToString([]byte(id))))
}

// keepNewest removes a folder's oldest files until the rest fit in limit bytes, and returns their size.
func keepNewest(dir string, limit int64) (kept int64, err error) {
	entries, err := os.ReadDir(dir)
	var files []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			files, kept = append(files, info), kept+info.Size()
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	for ; kept > limit && err == nil; files = files[1:] {
		kept, err = kept-files[0].Size(), os.RemoveAll(filepath.Join(dir, files[0].Name()))
	}
	return kept, err
}

// removeDeletedSnapshots removes the snapshots of the threads that are deleted or unknown, and any file that a crash has left.
func (s *Store) removeDeletedSnapshots(file *index.Index) error {
	now := deletions{file, file.Deleted()}
	s.snapshots.mu.Lock()
	defer s.snapshots.mu.Unlock()
	if now == s.snapshots.swept || !s.hasSnapshots() {
		return nil
	}
	dir, err := s.snapshotDir()
	if err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		live, err := isLiveSnapshot(file, path)
		if err == nil && !live {
			err = os.RemoveAll(path)
		}
		if err != nil {
			return err
		}
	}
	s.snapshots.swept = now
	return nil
}

// isLiveSnapshot reports whether a file is the snapshot of a thread that exists. While this node
// was down, its thread may have been deleted and the id given to a new one, so the times are compared too.
func isLiveSnapshot(file *index.Index, path string) (bool, error) {
	id, err := snapshotNames.DecodeString(filepath.Base(path))
	if err != nil {
		return false, nil //nolint:nilerr // it is no thread's
	}
	_, thread, err := file.Preview(string(id))
	return thread != nil && !snapshotTime(path).Before(thread.CreatedAt), err
}

// snapshotTime returns the time of a snapshot's last event, or the zero time if it cannot be read.
func snapshotTime(path string) time.Time {
	file, err := os.Open(path)
	if err != nil {
		return time.Time{}
	}
	defer file.Close()
	trailer := make([]byte, snapshotTrailer)
	if _, err = file.Seek(-snapshotTrailer, io.SeekEnd); err == nil {
		_, err = io.ReadFull(file, trailer)
	}
	if err != nil {
		return time.Time{}
	}
	return parseSnapshot(trailer).Time
}

func (s *Store) hasSnapshots() bool {
	_, err := os.Stat(s.options.SnapshotDir)
	return !errors.Is(err, fs.ErrNotExist)
}

// readSnapshot returns the zero Snapshot unless the thread has one that is whole.
func (s *Store) readSnapshot(id string) Snapshot {
	dir, err := s.snapshotDir()
	if err != nil {
		return Snapshot{}
	}
	data, err := os.ReadFile(filepath.Join(dir, snapshotNames.EncodeToString([]byte(id))))
	if err != nil || len(data) < snapshotTrailer || le.Uint32(data[len(data)-4:]) != snapshotChecksum(id, data[:len(data)-4]) {
		return Snapshot{}
	}
	return parseSnapshot(data)
}

// parseSnapshot takes at least a trailer.
func parseSnapshot(data []byte) Snapshot {
	data, trailer := data[:len(data)-snapshotTrailer], data[len(data)-snapshotTrailer:]
	number := func(i int) int64 { return int64(le.Uint64(trailer[8*i:])) }
	return Snapshot{Seq: int(number(0)), Time: time.UnixMicro(number(1)), LogBytes: int(number(2)), Data: data, logSequence: uint64(number(3))}
}

// LoadSinceSnapshot is Load, except that the events in a snapshot are left out if this node has one that fits the log.
func (p *Partition) LoadSinceSnapshot(ctx context.Context, id string) (Log, error) {
	return p.load(ctx, id, func(r *threadReader) (Log, error) {
		// After a sign of damage all events are read, which shows whether any are lost.
		if r.last < SnapshotEvery || p.store.suspected.Load() {
			return r.all(ctx)
		}
		snapshot := p.store.readSnapshot(id)
		if snapshot.Seq < 1 || snapshot.Seq > r.last {
			return r.all(ctx)
		}
		r.near = snapshot.logSequence
		// A thread that was restored from a backup may since have had other events with the same seqs.
		log, err := r.after(ctx, snapshot.Seq-1)
		if err != nil || len(log.Events) == 0 || !log.Events[0].Time.Equal(snapshot.Time) {
			return r.all(ctx)
		}
		return Log{Snapshot: snapshot, Events: log.Events[1:], Bytes: snapshot.LogBytes + log.Bytes}, nil
	})
}
