package wire

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

var (
	// ErrTooLarge says that a call holds more than protocol.MaxCallBytes of text, or more than maxItems elements.
	ErrTooLarge = errors.New("the call is too large")
	// ErrBroken says that the bytes are not a valid frame.
	ErrBroken = errors.New("broken frame")
)

// maxItems bounds the list elements of one call, which cost the node memory even when they hold no text.
const maxItems = protocol.MaxEvents

// A coder writes values or reads them, so that one layout serves
// both directions. While it writes it never stores through the pointers that it
// is given, whose targets other goroutines may be reading.
type coder struct {
	reading bool
	out     []byte
	in      string // the strings that are read are parts of this one
	err     error

	// bytesLeft and itemsLeft are what the value at hand may still hold.
	bytesLeft, itemsLeft int

	surfaces     map[string]host.Surface
	surfaceBytes int
}

func (c *coder) allow(bytes, items int) { c.bytesLeft, c.itemsLeft = bytes, items }

func (c *coder) fail(err error) {
	if c.err == nil {
		c.err, c.in = err, ""
	}
}

// word writes v and returns it, or returns what it reads.
func (c *coder) word(v uint64) uint64 {
	if !c.reading {
		c.out = binary.AppendUvarint(c.out, v)
		return v
	}
	v, n := binary.Uvarint([]byte(c.in[:min(len(c.in), binary.MaxVarintLen64)]))
	if n <= 0 {
		c.fail(ErrBroken)
		return 0
	}
	c.in = c.in[n:]
	return v
}

// length codes the size of a string or list, and takes it from what is left.
func (c *coder) length(n int, left *int) int {
	size := c.word(uint64(n))
	switch {
	case c.reading && size > uint64(len(c.in)):
		c.fail(ErrBroken)
	case size > uint64(*left):
		c.fail(ErrTooLarge)
	}
	if c.err != nil {
		return 0
	}
	*left -= int(size)
	return int(size)
}

func (c *coder) either(set bool) bool {
	if set {
		return c.word(1) != 0
	}
	return c.word(0) != 0
}

func (c *coder) flag(v *bool) {
	if set := c.either(*v); c.reading {
		*v = set
	}
}

func (c *coder) float(v *float64) {
	if bits := c.word(math.Float64bits(*v)); c.reading {
		*v = math.Float64frombits(bits)
	}
}

func number[T ~int | ~uint8](c *coder, v *T) {
	if n := c.word(uint64(*v)); c.reading {
		*v = T(n)
	}
}

func (c *coder) text(v *string) {
	n := c.length(len(*v), &c.bytesLeft)
	if c.reading {
		*v, c.in = c.in[:n], c.in[n:]
	} else {
		c.out = append(c.out, (*v)[:n]...)
	}
}

func (c *coder) table(v *map[string]string) {
	n := c.length(len(*v), &c.itemsLeft)
	if !c.reading {
		for key, value := range *v {
			c.text(&key)
			c.text(&value)
		}
		return
	}
	if n > 0 {
		*v = make(map[string]string)
	}
	for range n {
		var key, value string
		c.text(&key)
		c.text(&value)
		(*v)[key] = value
	}
}
