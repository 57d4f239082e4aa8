// Package flatten turns a graph of Go values into bytes and back. It follows every field, exported or not, so
// a new field needs no code. Pointers to one value still point to one value afterwards, and long strings that share
// their memory are stored once. The bytes have no version: only the program that wrote them may read them.
package flatten

import (
	"encoding/binary"
	"errors"
	"reflect"
	"strings"
	"unsafe"
)

// ErrBroken says that the bytes are not what Encode returned.
var ErrBroken = errors.New("the bytes are not a flattened value")

const (
	// The header is the number of objects, so that a decoder makes its table of them once.
	headerBytes = 8
	// shortString is the length up to which a decoded string is a copy, so that a name that is kept does not keep all the bytes.
	shortString = 128
)

// Codec encodes and decodes a T. It is safe for concurrent use.
type Codec[T any] struct{ root *plan }

// New returns the codec of T. dynamic lists the pointer types that an interface in T may hold.
// It panics if T can hold something that cannot be encoded, such as a function.
func New[T any](dynamic ...reflect.Type) Codec[T] {
	p := planner{plans: map[reflect.Type]*plan{}, dynamic: dynamic}
	return Codec[T]{p.plan(reflect.TypeFor[T]())}
}

// Encode returns the bytes of *v. A pointer to an element of a slice stays one only if the slice comes first in T.
func (c Codec[T]) Encode(v *T) []byte {
	e := encoder{out: make([]byte, headerBytes), objects: map[object]uint64{}, texts: map[text]uint64{}}
	c.root.encode(&e, unsafe.Pointer(v))
	binary.LittleEndian.PutUint64(e.out, e.count)
	return e.out
}

// Decode returns the value that was encoded. Its long strings are parts of data, which must not be changed afterwards.
func (c Codec[T]) Decode(data []byte) (*T, error) {
	if len(data) < headerBytes {
		return nil, ErrBroken
	}
	objects := min(binary.LittleEndian.Uint64(data), uint64(len(data))) // each takes at least a byte
	v, d := new(T), decoder{in: data[headerBytes:], objects: make([]object, 0, objects)}
	if c.root.decode(&d, unsafe.Pointer(v)); d.broken || len(d.in) > 0 {
		return nil, ErrBroken
	}
	return v, nil
}

// An object is a value that a pointer may point to. Both ends number objects from 1, in the order that they meet them.
type object struct {
	at   unsafe.Pointer
	plan *plan
}

// A text is the memory of a long string. Texts are numbered as objects are.
type text struct {
	at     *byte
	length int
}

type encoder struct {
	out     []byte
	objects map[object]uint64
	count   uint64
	texts   map[text]uint64
}

func (e *encoder) word(v uint64) { e.out = binary.AppendUvarint(e.out, v) }

func (e *encoder) add(o object) {
	e.count++
	e.objects[o] = e.count
}

func (e *encoder) string(s string) {
	if e.word(uint64(len(s))); len(s) > shortString {
		key := text{unsafe.StringData(s), len(s)}
		number := e.texts[key]
		if e.word(number); number != 0 {
			return
		}
		e.texts[key] = uint64(len(e.texts) + 1)
	}
	e.out = append(e.out, s...)
}

// A decoder reads zeros once it is broken, so that its callers need not check each read.
type decoder struct {
	in      []byte
	broken  bool
	objects []object
	texts   []string
}

func (d *decoder) fail() { d.in, d.broken = nil, true }

func (d *decoder) word() uint64 {
	v, n := binary.Uvarint(d.in)
	if n <= 0 {
		d.fail()
		return 0
	}
	d.in = d.in[n:]
	return v
}

// upTo reads a number that is at most limit.
func (d *decoder) upTo(limit int) int {
	v := d.word()
	if v > uint64(limit) {
		d.fail()
		return 0
	}
	return int(v)
}

func (d *decoder) take(n uint64) (data []byte) {
	if n > uint64(len(d.in)) {
		d.fail()
		return nil
	}
	data, d.in = d.in[:n], d.in[n:]
	return data
}

func (d *decoder) string() string {
	length := d.word()
	if length > shortString {
		if number := d.upTo(len(d.texts)); number != 0 {
			return d.texts[number-1]
		}
	}
	data := d.take(length)
	s := unsafe.String(unsafe.SliceData(data), len(data))
	if length <= shortString {
		return strings.Clone(s)
	}
	d.texts = append(d.texts, s)
	return s
}
