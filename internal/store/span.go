package store

import (
	"iter"
	"slices"

	"github.com/klauspost/compress/s2"
)

// span is a consecutive range of a thread's events. Each message of the log holds one:
// its first and last seq, whether it is a tombstone, and its compressed lines.
type span struct {
	first, last int
	// deleted says that this is a tombstone, which stands in for all the thread's events.
	deleted bool
	lines   []byte
}

const spanHead = 9

// logged is a message of the log. Its span has no lines until it is expanded.
type logged struct {
	span
	*stored
}

// readLogged decodes the result of a read of the log. It returns nil if there was no message.
func readLogged(msg *stored, err error) (*logged, error) {
	if msg == nil {
		return nil, err
	}
	if len(msg.Data) < spanHead {
		return nil, damaged("message %d of the log is cut short", msg.Sequence)
	}
	return &logged{span{first: int(le.Uint32(msg.Data)), last: int(le.Uint32(msg.Data[4:])), deleted: msg.Data[8] != 0}, msg}, nil
}

func (l *logged) expand() (span, error) {
	text, err := s2.Decode(nil, l.Data[spanHead:])
	if err != nil {
		return span{}, damaged("message %d of the log: %w", l.Sequence, err)
	}
	s := l.span
	s.lines = text
	return s, nil
}

// spanWriter keeps its buffers from one thread to the next.
type spanWriter struct{ text, other []byte }

// join visits a thread's frames as spans of up to partBytes, or of one larger event.
// A span's lines last until the next one.
func (w *spanWriter) join(list []frame) iter.Seq[span] {
	return func(yield func(span) bool) {
		s := span{lines: w.text[:0]}
		for _, f := range list {
			from := f.span()
			seq := from.first
			for line := range lines(from.lines) {
				if len(s.lines) > 0 && (len(s.lines)+len(line) > partBytes || seq != s.last+1 || s.deleted) {
					if !yield(s) {
						return
					}
					s.lines = s.lines[:0]
				}
				if len(s.lines) == 0 {
					s.first, s.deleted = seq, from.deleted
				}
				s.lines, s.last = append(append(s.lines, line...), '\n'), seq
				seq++
			}
		}
		yield(s)
		if w.text = s.lines; cap(w.text) > 2*partBytes {
			*w = spanWriter{}
		}
	}
}

// encode returns a message of the log.
func (w *spanWriter) encode(s span) []byte {
	w.other = slices.Grow(w.other[:0], s2.MaxEncodedLen(len(s.lines)))
	return s.pack(s2.Encode(w.other[:cap(w.other)], s.lines))
}

// pack puts the span's head before its lines, which are given compressed.
func (s span) pack(packed []byte) []byte {
	b := make([]byte, spanHead, spanHead+len(packed))
	le.PutUint32(b, uint32(s.first))
	le.PutUint32(b[4:], uint32(s.last))
	if s.deleted {
		b[8] = 1
	}
	return append(b, packed...)
}

// array returns the events as a JSON array, which lasts until the writer's next use.
func (w *spanWriter) array(s span) []byte {
	w.other = appendArray(w.other[:0], s.lines)
	return w.other
}
