package events

import (
	"slices"

	"github.com/skein/skein/protocol"
)

// RunPosition is where some run records are stored: a shard of the log, and a sequence in it.
type RunPosition struct {
	Shard int
	Seq   uint64
}

// RunCursor holds, for each shard of the log, the sequence up to which its run records are read. Nil is the start.
type RunCursor []uint64

// Of returns a shard's sequence.
func (c RunCursor) Of(shard int) uint64 {
	if shard >= len(c) {
		return 0
	}
	return c[shard]
}

// Has reports whether a position is read.
func (c RunCursor) Has(at RunPosition) bool { return at.Seq <= c.Of(at.Shard) }

// With returns a copy whose shard is at a position.
func (c RunCursor) With(at RunPosition) RunCursor {
	moved := slices.Concat(c, make(RunCursor, max(at.Shard+1-len(c), 0)))
	moved[at.Shard] = at.Seq
	return moved
}

// Covers reports whether c has read all that another cursor has.
func (c RunCursor) Covers(other RunCursor) bool {
	for shard, seq := range other {
		if seq > c.Of(shard) {
			return false
		}
	}
	return true
}

// UnmarshalJSON also takes one number, which is how format 1 stores a cursor.
func (c *RunCursor) UnmarshalJSON(data []byte) error {
	if len(data) > 0 && '0' <= data[0] && data[0] <= '9' {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	return protocol.Unmarshal(data, (*[]uint64)(c))
}
