package index

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/skein/skein/protocol"
)

// ErrDamaged says that the file must be discarded and built again. No data is lost by that.
var ErrDamaged = errors.New("the file of the index cannot be used")

// layout changes with the form of the buckets. A file of another layout is built again.
const layout = 5

const (
	// mapAhead is how much the file may grow before it must be mapped again, for which its readers would wait.
	mapAhead = 1 << 30
	// The pages that have been read count as the process's memory, until they are released after about mostMapped bytes.
	mostMapped = 48 << 20
	// randomRead is how much the kernel maps around a page that is read.
	randomRead = 64 << 10
)

// state is stored with each commit.
type state struct {
	Layout   int    `json:"layout"`
	Identity string `json:"identity"`
	// Session is set from the first write until the file is synced and closed. Commits are not synced,
	// so such a file is whole only while the kernel that took its writes still runs.
	Session   string           `json:"session"`
	Positions map[int]Position `json:"positions"`
	// IDSum adds up the checksums in ids, and Rows counts rows.
	IDSum uint32 `json:"id_sum"`
	Rows  int    `json:"rows"`
	// Deleted counts deleted threads, and Wiped those whose text has left the free pages.
	Deleted int `json:"deleted"`
	Wiped   int `json:"wiped"`
}

var stateKey = []byte("state")

// file is the engine's file, and the rules for using it.
type file struct {
	db *bolt.DB
	// handle is the engine's. path is "" for a file without a name.
	handle  *os.File
	path    string
	session string
	// unusable is set for good by damage, discard and close.
	unusable atomic.Bool
	mapped   atomic.Int64

	// writing guards state, and is held for each update.
	writing sync.Mutex
	state   state
	wiping  sync.Mutex

	mu sync.Mutex
	// readers counts the views that began since awaitReaders last ran.
	readers *sync.WaitGroup
}

func openFile(path, identity string) (*file, error) {
	if path == "" {
		temporary, err := os.CreateTemp("", "skein-index-")
		if err != nil {
			return nil, err
		}
		_ = os.Remove(temporary.Name()) // it goes when it is closed
		return start(temporary, "", identity)
	}
	open := func() (*file, error) {
		handle, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
		if err != nil {
			return nil, err
		}
		return start(handle, path, identity)
	}
	f, err := open()
	if err == nil || errors.Is(err, bolterrors.ErrTimeout) { // another process has it
		return f, err
	}
	if Remove(path) != nil {
		return nil, err
	}
	return open()
}

// Remove removes the file at a path, if there is one.
func Remove(path string) error {
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func start(handle *os.File, path, identity string) (*file, error) {
	f := &file{handle: handle, path: path, readers: new(sync.WaitGroup)}
	err := f.guard(func() error {
		info, err := handle.Stat()
		if err != nil {
			return err
		}
		f.session = sessionOf(info)
		f.db, err = bolt.Open(handle.Name(), 0o600, &bolt.Options{
			OpenFile: func(string, int, fs.FileMode) (*os.File, error) { return handle, nil },
			Timeout:  time.Nanosecond, NoSync: true, NoGrowSync: true, InitialMmapSize: int(info.Size()) + mapAhead,
		})
		if err != nil {
			return err
		}
		if info.Size() == 0 {
			return f.create(identity)
		}
		return f.view(func(t *tables) error {
			f.state = t.state()
			if s := f.state; s.Layout != layout || s.Identity != identity || s.Session != "" && s.Session != f.session || info.Size() < t.tx.Size() {
				return ErrDamaged
			}
			return nil
		})
	})
	if err != nil {
		f.abandon()
		return nil, err
	}
	return f, nil
}

func (f *file) create(identity string) error {
	f.state = state{Layout: layout, Identity: identity, Session: f.session}
	return f.db.Update(func(tx *bolt.Tx) error {
		for _, name := range bucketNames {
			if _, err := tx.CreateBucket(name); err != nil {
				return err
			}
		}
		return f.tables(tx).setState(f.state)
	})
}

// guard turns what a damaged file causes, a panic or a fault in the mapped memory, into ErrDamaged.
func (f *file) guard(work func() error) (err error) {
	if f.unusable.Load() {
		return ErrDamaged
	}
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			f.unusable.Store(true)
			err = fmt.Errorf("%w: %v", ErrDamaged, cause)
		}
	}()
	err = work()
	// A damaged page can pass for a nested bucket.
	if errors.Is(err, bolterrors.ErrDatabaseNotOpen) || errors.Is(err, bolterrors.ErrInvalidMapping) || errors.Is(err, bolterrors.ErrIncompatibleValue) {
		return fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return err
}

// view reads the last commit. It waits for no writer, and no writer for it.
func (f *file) view(read func(*tables) error) error {
	f.mu.Lock()
	readers := f.readers
	readers.Add(1)
	f.mu.Unlock()
	defer readers.Done()
	return f.guard(func() error {
		return f.db.View(func(tx *bolt.Tx) error { return read(f.tables(tx)) })
	})
}

// awaitReaders returns once the views that have begun have ended.
func (f *file) awaitReaders() {
	f.mu.Lock()
	readers := f.readers
	f.readers = new(sync.WaitGroup)
	f.mu.Unlock()
	readers.Wait()
}

// update commits a change of the tables and the state. The caller holds writing.
func (f *file) update(write func(*tables, *state) error) error {
	if err := f.beginSession(); err != nil {
		return err
	}
	return f.commit(write)
}

func (f *file) beginSession() error {
	if f.state.Session != "" {
		return nil
	}
	return f.setSession(f.session)
}

func (f *file) commit(write func(*tables, *state) error) error {
	next := f.state
	err := f.guard(func() error {
		return f.db.Update(func(tx *bolt.Tx) error {
			t := f.tables(tx)
			if err := write(t, &next); err != nil {
				return err
			}
			return t.setState(next)
		})
	})
	if err == nil {
		f.state = next
	}
	return err
}

// setSession is the one commit that is synced, with all those before it.
func (f *file) setSession(session string) error {
	f.db.NoSync = f.path == ""
	defer func() { f.db.NoSync = true }()
	return f.commit(func(_ *tables, s *state) error {
		s.Session = session
		return nil
	})
}

func (f *file) close() error {
	f.writing.Lock()
	defer f.writing.Unlock()
	var err error
	if f.state.Session != "" {
		err = f.setSession("")
	}
	if f.unusable.Load() {
		return f.discard()
	}
	f.unusable.Store(true)
	return errors.Join(err, f.db.Close())
}

func (f *file) discard() error {
	defer f.abandon()
	return Remove(f.path)
}

// abandon does not wait, because a panic may have left one of the engine's locks held.
func (f *file) abandon() {
	f.unusable.Store(true)
	if f.db == nil {
		_ = f.handle.Close() // the engine may have closed it
		return
	}
	go f.db.Close() // nothing in the file is needed
}

var bucketNames = [...][]byte{stateKey, []byte("ids"), []byte("rows"), []byte("previews"), []byte("words"), []byte("segments")}

// tables is one transaction.
type tables struct {
	file                                       *file
	tx                                         *bolt.Tx
	meta, ids, rows, previews, words, segments *bolt.Bucket
}

func (f *file) tables(tx *bolt.Tx) *tables {
	t := &tables{file: f, tx: tx}
	for i, bucket := range [...]**bolt.Bucket{&t.meta, &t.ids, &t.rows, &t.previews, &t.words, &t.segments} {
		*bucket = tx.Bucket(bucketNames[i])
	}
	t.previews.FillPercent, t.words.FillPercent = 1, 1 // new keys come last
	return t
}

func (t *tables) state() (s state) {
	if err := protocol.Unmarshal(unseal(stateKey, t.meta.Get(stateKey)), &s); err != nil {
		panic(err)
	}
	return s
}

func (t *tables) setState(s state) error {
	return t.meta.Put(stateKey, seal(stateKey, protocol.Marshal(s)))
}

// touch notes that about so many bytes of the file are being read. They stay in the kernel's cache when they are released.
func (t *tables) touch(bytes int) {
	if t.file.mapped.Add(int64(bytes)) > mostMapped {
		if t.file.mapped.Store(0); t.tx.Size() > mostMapped/2 {
			release(t.file.db.Info().Data, t.tx.Size())
		}
	}
}
