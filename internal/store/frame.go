package store

import (
	"bytes"
	"encoding/binary"
	"iter"

	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/store/index"
	"github.com/skein/skein/protocol"
)

// recoveryAction is what a partition's next owner must do for a thread.
// A value above zero is the Unix time in microseconds at which to wake the thread.
type recoveryAction int64

const (
	recoverUnchanged recoveryAction = -iota
	recoverNothing
	recoverRun
	// recoverErase finishes the erasure of a deleted thread. Format 1 also used the next value for that.
	recoverErase
)

func recoveryOf(e events.Entry) recoveryAction {
	switch {
	case e.State == nil:
		return recoverUnchanged
	case !e.State.Settled():
		return recoverRun
	case e.WakeAt.IsZero():
		return recoverNothing
	}
	return recoveryAction(e.WakeAt.UnixMicro())
}

// wakeAt returns the time of the thread's timer, or zero if it has none.
func (d recoveryAction) wakeAt() int64 { return max(int64(d), 0) }

func (d recoveryAction) erases() bool { return d <= recoverErase }

// A frame is an entry as the journal holds it: its size, its first and last
// seq, its recovery action, the sizes of its sections, and the sections. All of those but
// the thread's id are lines of JSON, so that flush has nothing to decode.
type frame []byte

type section int

const (
	sectionThread section = iota
	sectionEvents
	sectionState
	sectionResults
	sectionRuns
	sections
)

// Offsets in a frame.
const (
	frameFirst    = 4
	frameLast     = 8
	frameRecovery = 12
	frameEnds     = 20
	frameHead     = frameEnds + 4*int(sections)
)

var le = binary.LittleEndian

// encodeFrame encodes an entry into b's space.
func encodeFrame(b []byte, e events.Entry, d recoveryAction) frame {
	b = append(b[:0], make([]byte, frameHead)...)
	end := func(s section) { le.PutUint32(b[frameEnds+4*s:], uint32(len(b))) }
	b = append(b, e.Thread...)
	end(sectionThread)
	for _, event := range e.Events {
		b = append(event.AppendJSON(b), '\n')
	}
	end(sectionEvents)
	first := e.Events[0].Seq
	switch {
	case d.erases():
		b = appendLine(b, index.Record{ID: e.Thread, Deleted: true})
	case e.State != nil:
		b = appendLine(b, recordOf(e.Thread, *e.State))
	case first == 1:
		b = appendLine(b, index.Record{ID: e.Thread})
	}
	end(sectionState)
	for _, result := range e.Results {
		b = appendLine(b, result)
	}
	end(sectionResults)
	for _, run := range e.Runs {
		b = appendLine(b, run)
	}
	end(sectionRuns)
	le.PutUint32(b, uint32(len(b)))
	le.PutUint32(b[frameFirst:], uint32(first))
	le.PutUint32(b[frameLast:], uint32(first+len(e.Events)-1))
	le.PutUint64(b[frameRecovery:], uint64(d))
	return b
}

func appendLine[T any](b []byte, v T) []byte { return append(append(b, protocol.Marshal(v)...), '\n') }

func (f frame) recovery() recoveryAction { return recoveryAction(le.Uint64(f[frameRecovery:])) }

func (f frame) section(s section) []byte {
	start := uint32(frameHead)
	if s > 0 {
		start = le.Uint32(f[frameEnds+4*(s-1):])
	}
	end := le.Uint32(f[frameEnds+4*s:])
	return f[start:end:end]
}

func (f frame) of(thread string) bool { return string(f.section(sectionThread)) == thread }

func (f frame) span() span {
	return span{
		first: int(le.Uint32(f[frameFirst:])), last: int(le.Uint32(f[frameLast:])),
		deleted: f.recovery().erases(), lines: f.section(sectionEvents),
	}
}

// frames visits frames that stand one after another.
func frames(data []byte) iter.Seq[frame] {
	return func(yield func(frame) bool) {
		for rest := data; len(rest) > 0; {
			size := le.Uint32(rest)
			if !yield(rest[:size]) {
				return
			}
			rest = rest[size:]
		}
	}
}

// wellFramed reports whether frames and their methods stay within data.
func wellFramed(data []byte) bool {
	for len(data) >= frameHead {
		end := uint32(frameHead)
		for s := range sections {
			next := le.Uint32(data[frameEnds+4*s:])
			if next < end {
				return false
			}
			end = next
		}
		if end != le.Uint32(data) || int(end) > len(data) {
			return false
		}
		data = data[end:]
	}
	return len(data) == 0
}

// lines visits each line without its end.
func lines(text []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for line := range bytes.Lines(text) {
			if n := len(line) - 1; !yield(line[:n:n]) {
				return
			}
		}
	}
}

// appendArray appends lines of JSON, of which there is at least one, as an array.
func appendArray(b, text []byte) []byte {
	b = append(b, '[')
	for line := range lines(text) {
		b = append(append(b, line...), ',')
	}
	b[len(b)-1] = ']'
	return b
}
