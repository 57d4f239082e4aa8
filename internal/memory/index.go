package memory

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/google/renameio/v2"

	"github.com/skein/skein/internal/store"
	"github.com/skein/skein/protocol"
)

const (
	// format changes with anything that decides what a segment holds, words included.
	format    = 2
	stateFile = "index.json"

	// A segment is merged with the later ones once they are this many times its size.
	mergeRatio = 4
	// mergeBytes bounds a segment, and so the wait for a merge or an erasure.
	mergeBytes = 16 << 20
)

// index is a list of bleve's segment files, which never change. Bleve's own
// manager of them, scorch, is not used: importing it adds milliseconds to the start
// of every command and worker, it maps files without checking them, and it leaves a
// deleted document on disk until a merge happens to come by.
//
// One goroutine calls the methods that change it.
type index struct {
	dir   string
	open  bool
	state state

	mu       sync.RWMutex // searches hold it while they read segments
	segments []*segment   // oldest first
}

// state is what stateFile holds. A file that it does not list is left over.
type state struct {
	Format   int                    `json:"format"`
	Through  store.DocumentPosition `json:"through"`
	Segments []segmentFile          `json:"segments"`
}

// load opens what is on disk, and says what is wrong with it. A missing index counts as empty.
func (x *index) load() error {
	data, err := os.ReadFile(filepath.Join(x.dir, stateFile))
	if errors.Is(err, fs.ErrNotExist) {
		return x.reset()
	}
	var saved state
	if err == nil {
		err = protocol.Unmarshal(data, &saved)
	}
	if err != nil {
		return err
	}
	if saved.Format != format {
		return fmt.Errorf("its format is %d, not %d", saved.Format, format)
	}
	var segments []*segment
	for _, file := range saved.Segments {
		s, err := openSegment(x.dir, file)
		if err != nil {
			closeOthers(segments, nil)
			return err
		}
		segments = append(segments, s)
	}
	return x.use(saved, segments)
}

func (x *index) reset() error {
	if err := os.Remove(filepath.Join(x.dir, stateFile)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return x.use(state{}, nil)
}

// use switches searches to segments, and removes every other segment's file.
func (x *index) use(next state, segments []*segment) error {
	x.swap(segments)
	x.state, x.open = next, true
	files, err := os.ReadDir(x.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, file := range files {
		listed := slices.ContainsFunc(segments, func(s *segment) bool { return s.Name == file.Name() })
		if !listed && filepath.Ext(file.Name()) == segmentSuffix {
			err = errors.Join(err, os.Remove(filepath.Join(x.dir, file.Name())))
		}
	}
	return err
}

func (x *index) swap(segments []*segment) {
	x.mu.Lock()
	defer x.mu.Unlock()
	closeOthers(x.segments, segments)
	x.segments = segments
}

func (x *index) close() { x.swap(nil) }

func (x *index) empty() bool {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return len(x.segments) == 0
}

// apply adds documents and then deletes some, all or nothing.
func (x *index) apply(written []protocol.Document, deleted []string, through store.DocumentPosition) (err error) {
	defer func() { x.open = err == nil }() // after a failure, whatever is on disk is checked again
	if err := os.MkdirAll(x.dir, 0o700); err != nil {
		return err
	}
	var made []*segment
	defer func() { closeOthers(made, x.segments) }()
	keep := func(s *segment, err error) (*segment, error) {
		if err == nil {
			made = append(made, s)
		}
		return s, err
	}

	all := slices.Clone(x.segments)
	if len(written) > 0 {
		s, err := keep(buildSegment(x.dir, written))
		if err != nil {
			return err
		}
		all = append(all, s)
	}
	var segments []*segment
	for _, s := range all {
		drop, err := s.DocNumbers(deleted)
		if err == nil && drop.GetCardinality() == s.Count() {
			continue
		}
		if err == nil && !drop.IsEmpty() {
			s, err = keep(mergeSegments(x.dir, []*segment{s}, []*roaring.Bitmap{drop}))
		}
		if err != nil {
			return err
		}
		segments = append(segments, s)
	}
	if from := mergeFrom(segments); from < len(segments) {
		s, err := keep(mergeSegments(x.dir, segments[from:], make([]*roaring.Bitmap, len(segments)-from)))
		if err != nil {
			return err
		}
		segments = append(segments[:from], s)
	}

	next := state{Format: format, Through: through}
	for _, s := range segments {
		next.Segments = append(next.Segments, s.segmentFile)
	}
	if err := renameio.WriteFile(filepath.Join(x.dir, stateFile), protocol.Marshal(next), 0o600, renameio.WithTempDir(x.dir)); err != nil {
		return err
	}
	return x.use(next, segments)
}

// mergeFrom returns the first of the segments that should become one, or their
// number. The rewrites of a document, and the number of segments, grow only with the
// logarithm of the index's size, until they are full.
func mergeFrom(segments []*segment) int {
	from, later := len(segments), int64(0)
	for i, s := range slices.Backward(segments) {
		if later+s.Bytes > mergeBytes {
			break
		}
		if later >= mergeRatio*s.Bytes {
			from = i
		}
		later += s.Bytes
	}
	return from
}
