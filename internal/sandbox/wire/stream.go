package wire

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/kernel/hostcall"
	"github.com/skein/skein/protocol"
)

const (
	// A frame starts with its kind, its ID and the size of its body.
	headBytes = 1 + 8 + 8
	// BatchBytes is how much is worth gathering for one read or write.
	BatchBytes = 64 << 10
	// MaxWorkerFrame exceeds any frame that a worker sends: a batch, and then the largest call.
	MaxWorkerFrame = 32 << 20
)

// Writer gathers frames in memory. The zero value is ready for use.
type Writer struct {
	coder coder
	frame Frame // spares each Put an allocation
	call  hostcall.Call
	last  int // where the last frame starts
}

// Len returns how many bytes have gathered.
func (w *Writer) Len() int { return len(w.coder.out) }

// Take returns what has gathered. It may be given what it returned before, to use again.
func (w *Writer) Take(used []byte) []byte {
	if cap(used) > 4*BatchBytes {
		used = nil
	}
	out := w.coder.out
	w.coder.out = used[:0]
	return out
}

func (w *Writer) begin(kind Kind, id uint64) {
	w.last = w.Len()
	out := binary.LittleEndian.AppendUint64(append(w.coder.out, byte(kind)), id)
	w.coder.out = binary.LittleEndian.AppendUint64(out, 0)
}

func (w *Writer) end() {
	binary.LittleEndian.PutUint64(w.coder.out[w.last+9:], uint64(w.Len()-w.last-headBytes))
}

func parseHead(head []byte) (kind Kind, id, size uint64) {
	return Kind(head[0]), binary.LittleEndian.Uint64(head[1:]), binary.LittleEndian.Uint64(head[9:])
}

// Put adds a frame of any kind but Calls, and returns its size.
func (w *Writer) Put(f *Frame) int {
	w.coder.out = slices.Grow(w.coder.out, likelySize(f.Run.Input.History))
	w.begin(f.Kind, f.ID)
	w.coder.allow(math.MaxInt, math.MaxInt)
	w.frame = *f
	w.coder.body(&w.frame)
	w.frame = Frame{}
	w.end()
	return w.Len() - w.last
}

// likelySize estimates the bytes of a history. A buffer that grew to megabytes step by step would be copied many times.
func likelySize(history []host.Message) (size int) {
	const rest = 48 // the numbers, names and ids of a message or a call
	for i := range history {
		size += len(history[i].Text) + len(history[i].Opaque) + rest
		for _, call := range history[i].Calls {
			size += len(call.Arguments) + len(call.Opaque) + rest
		}
	}
	return size
}

// Call adds a call, to the last frame if that holds this run's calls, and
// returns its size. After ErrTooLarge it has added nothing.
func (w *Writer) Call(id uint64, call hostcall.Call) (int, error) {
	before, last := w.Len(), w.last
	if !w.endsWithCalls(id) {
		w.begin(Calls, id)
	}
	w.coder.allow(protocol.MaxCallBytes, maxItems)
	w.call = call
	code(&w.coder, &w.call)
	w.call = hostcall.Call{}
	if err := w.coder.err; err != nil {
		w.coder.out, w.last, w.coder.err = w.coder.out[:before], last, nil
		return 0, err
	}
	w.end()
	return w.Len() - before, nil
}

func (w *Writer) endsWithCalls(id uint64) bool {
	if w.Len() == 0 {
		return false
	}
	kind, lastID, _ := parseHead(w.coder.out[w.last:])
	return kind == Calls && lastID == id
}

// Reader reads frames. It is of no use after an error.
type Reader struct {
	in    *bufio.Reader
	limit uint64
	size  int
	call  hostcall.Call // spares each call an allocation
	coder coder
}

// NewReader returns a Reader that refuses frames of more than limit bytes.
func NewReader(in io.Reader, limit int) *Reader {
	return &Reader{in: bufio.NewReaderSize(in, BatchBytes), limit: uint64(limit), coder: coder{reading: true}}
}

// Head waits for the next frame and sets f to its Kind and ID. Body must follow.
func (r *Reader) Head(f *Frame) error {
	head, err := r.in.Peek(headBytes)
	if err != nil {
		return err
	}
	kind, id, size := parseHead(head)
	if size > r.limit {
		return fmt.Errorf("%w: it claims %d bytes", ErrBroken, size)
	}
	*f, r.size = Frame{Kind: kind, ID: id}, int(size)
	_, err = r.in.Discard(headBytes)
	return err
}

// Body reads the rest of the frame. What it puts in f is the caller's to keep.
func (r *Reader) Body(f *Frame) error {
	var body strings.Builder
	for body.Grow(r.size); body.Len() < r.size; {
		part, err := r.in.Peek(min(r.size-body.Len(), BatchBytes))
		if err != nil {
			return err
		}
		body.Write(part)
		_, _ = r.in.Discard(len(part)) // cannot fail after Peek
	}
	c := &r.coder
	c.in = body.String()
	if f.Kind == Calls {
		f.Calls = r.calls()
	} else {
		// An element takes at least a byte. Counting them against the frame's
		// size keeps nested lists from claiming the same bytes again and again.
		c.allow(r.size, r.size)
		c.body(f)
	}
	if c.in != "" {
		c.fail(ErrBroken)
	}
	c.in = "" // lets go of the frame
	return c.err
}

// calls reads calls to the end of the frame, and refuses any that lacks what its kind promises.
func (r *Reader) calls() []hostcall.Call {
	c := &r.coder
	var first [8]hostcall.Call
	calls := first[:0]
	for c.in != "" {
		call := &r.call
		c.allow(protocol.MaxCallBytes, maxItems)
		code(c, call)
		if call.Kind < hostcall.Model || call.Kind > hostcall.Print ||
			call.Kind == hostcall.Model && call.Request == nil ||
			call.Kind == hostcall.Return && call.Outcome == nil ||
			call.Kind == hostcall.CodeReturn && call.Code == nil ||
			Last(call.Kind) && c.in != "" {
			c.fail(ErrBroken)
		}
		calls, *call = append(calls, *call), hostcall.Call{}
	}
	return append([]hostcall.Call(nil), calls...)
}

// Last reports whether a call of this kind ends its run.
func Last(kind hostcall.Kind) bool { return kind == hostcall.Return || kind == hostcall.CodeReturn }
