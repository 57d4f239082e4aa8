package actions

import (
	"cmp"
	"context"
	"io"
	"os"
	"strings"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/skein/skein/protocol"
)

const (
	// outputBudget is how many bytes of large outputs a node handles at one time. The others wait their turn.
	outputBudget = protocol.MaxOutputBytes * 3 / 2
	// largeOutput is the size from which an output counts against the budget.
	largeOutput = 256 << 10
)

// Reservation is one call's share of the node's budget for large outputs. A nil one holds nothing.
type Reservation struct {
	budget *semaphore.Weighted

	mu       sync.Mutex
	bytes    int64
	released bool
}

// reserve waits until the budget has room for an output of this size. A call
// reserves at most once, so no call waits while it holds a share.
func (r *Reservation) reserve(ctx context.Context, size int) error {
	if r == nil || size < largeOutput {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.bytes > 0 || r.released {
		return nil
	}
	bytes := int64(min(size, protocol.MaxOutputBytes))
	if err := r.budget.Acquire(ctx, bytes); err != nil {
		return err
	}
	r.bytes = bytes
	return nil
}

// Release returns the share to the budget. It is idempotent.
func (r *Reservation) Release() {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.bytes > 0 {
		r.budget.Release(r.bytes)
	}
	r.bytes, r.released = 0, true
}

// spool collects a command's output. A large one goes to an unnamed file, so
// that a running command neither holds memory nor has to wait for it.
type spool struct {
	dir  string
	head []byte
	file *os.File
	size int
	err  error
}

// Write keeps one byte more than protocol.MaxOutputBytes, so that the cut is reported, and drops the rest.
func (s *spool) Write(data []byte) (int, error) {
	kept := data[:min(len(data), protocol.MaxOutputBytes+1-s.size)]
	if s.size += len(kept); s.size < largeOutput {
		s.head = append(s.head, kept...)
		return len(data), nil
	}
	if s.file == nil {
		if s.file, s.err = os.CreateTemp(s.dir, "output-"); s.err == nil {
			s.err = os.Remove(s.file.Name())
		}
		if s.err != nil {
			return 0, s.err
		}
	}
	_, s.err = s.file.Write(kept)
	return len(data), s.err
}

// text returns the output and closes the spool. If ctx ends before there is room for all of it, it returns the start.
func (s *spool) text(ctx context.Context, memory *Reservation) (string, error) {
	if s.file == nil {
		return string(s.head), s.err
	}
	defer s.file.Close()
	if err := memory.reserve(ctx, s.size); err != nil {
		wholeLines := string(s.head[:strings.LastIndexByte(string(s.head), '\n')+1]) // half a secret would not be redacted
		return wholeLines + "[The rest of the output was dropped.]", nil             // the command's own outcome is what counts
	}
	var text strings.Builder
	text.Grow(s.size)
	text.Write(s.head)
	_, err := io.Copy(&text, io.NewSectionReader(s.file, 0, int64(s.size)))
	return text.String(), cmp.Or(s.err, err)
}
