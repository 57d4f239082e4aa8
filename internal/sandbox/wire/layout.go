package wire

import (
	"math"
	"reflect"
	"strings"
	"sync"
	"unsafe"

	"github.com/skein/skein/host"
)

// A layout says how to encode the values of one type. It is derived from the
// type once, so a new field needs no code here. Values are then reached by
// offset, which keeps reflection off the hot path.
type layout []field

// A field is a part of a value that is not itself a struct: those are flattened.
type field struct {
	offset uintptr
	kind   reflect.Kind
	typ    reflect.Type
	// elem and elemSize describe what a slice holds or a pointer points to.
	elem     layout
	elemSize uintptr
}

var layouts sync.Map // of reflect.Type to layout

// derive panics at a type that cannot be sent, which the package's tests reveal.
func derive(t reflect.Type, offset uintptr) layout {
	f := field{offset: offset, kind: t.Kind(), typ: t}
	switch f.kind {
	case reflect.Bool, reflect.Int, reflect.Uint8, reflect.Float64, reflect.String:
	case reflect.Slice, reflect.Pointer:
		f.elem, f.elemSize = derive(t.Elem(), 0), t.Elem().Size()
	default:
		if t == reflect.TypeFor[host.Surface]() || t == reflect.TypeFor[map[string]string]() {
			break
		}
		if f.kind != reflect.Struct {
			panic("wire: a " + t.String() + " cannot be sent to or from a worker")
		}
		var fields layout
		for member := range t.Fields() {
			fields = append(fields, derive(member.Type, offset+member.Offset)...)
		}
		return fields
	}
	return layout{f}
}

// code writes or reads *v.
func code[T any](c *coder, v *T) {
	t := reflect.TypeFor[T]()
	l, known := layouts.Load(t)
	if !known {
		l, _ = layouts.LoadOrStore(t, derive(t, 0))
	}
	c.value(l.(layout), unsafe.Pointer(v))
}

// Copy returns v as the other end of a socket would get it: it shares no memory with v.
func Copy[T any](v T) (copied T) {
	var w coder
	w.allow(math.MaxInt, math.MaxInt)
	code(&w, &v)
	r := coder{reading: true, in: string(w.out)}
	r.allow(math.MaxInt, math.MaxInt)
	code(&r, &copied)
	return copied
}

func (c *coder) value(l layout, base unsafe.Pointer) {
	for i := range l {
		f := &l[i]
		switch at := unsafe.Add(base, f.offset); f.kind {
		case reflect.Bool:
			c.flag((*bool)(at))
		case reflect.Int:
			number(c, (*int)(at))
		case reflect.Uint8:
			number(c, (*uint8)(at))
		case reflect.Float64:
			c.float((*float64)(at))
		case reflect.String:
			c.text((*string)(at))
		case reflect.Slice:
			c.list(f, at)
		case reflect.Pointer:
			c.optional(f, (*unsafe.Pointer)(at))
		case reflect.Map:
			c.table((*map[string]string)(at))
		default:
			c.surface((*host.Surface)(at))
		}
	}
}

// list reads an empty list as nil.
func (c *coder) list(f *field, at unsafe.Pointer) {
	header := (*[]struct{})(at) // all slices have the same header
	n := c.length(len(*header), &c.itemsLeft)
	if c.reading && n > 0 {
		slice := reflect.NewAt(f.typ, at).Elem()
		slice.Grow(n)
		slice.SetLen(n)
		slice.SetCap(n)
	}
	for i := 0; i < n && c.err == nil; i++ {
		c.value(f.elem, unsafe.Add(unsafe.Pointer(unsafe.SliceData(*header)), uintptr(i)*f.elemSize))
	}
}

func (c *coder) optional(f *field, pointer *unsafe.Pointer) {
	if !c.either(*pointer != nil) {
		return
	}
	if c.reading {
		*pointer = reflect.New(f.typ.Elem()).UnsafePointer()
	}
	c.value(f.elem, *pointer)
}

// Both ends forget all surfaces when they hold this much. They see the same
// surfaces in the same order, so they forget at the same moment.
const (
	maxSurfaces     = 256
	maxSurfaceBytes = 16 << 20
)

// surface sends a surface's actions only the first time that its ID appears.
func (c *coder) surface(s *host.Surface) {
	id := s.ID()
	c.text(&id)
	known, ok := c.surfaces[id]
	if !ok {
		var actions []host.Action
		if !c.reading {
			actions = s.List()
		}
		before := c.bytesLeft
		code(c, &actions)
		if c.surfaces == nil || len(c.surfaces) >= maxSurfaces || c.surfaceBytes >= maxSurfaceBytes {
			c.surfaces, c.surfaceBytes = map[string]host.Surface{}, 0
		}
		c.surfaceBytes += before - c.bytesLeft
		if id = strings.Clone(id); c.reading {
			// The list outlives the run that brought it, and must not keep that run's whole frame in memory.
			known = host.NewSurface(id, Copy(actions))
		}
		c.surfaces[id] = known
	}
	if c.reading {
		*s = known
	}
}

// body codes the field that f's kind names. Calls are coded one by one, by Writer.Call and Reader.Body.
func (c *coder) body(f *Frame) {
	switch f.Kind {
	case Load:
		code(c, &f.Source)
	case StartRun:
		code(c, &f.Run)
	case StartCode:
		code(c, &f.Code)
	case Answer:
		code(c, &f.Answer)
	case Hello:
		code(c, &f.Protections)
	case Fault:
		code(c, &f.Fault)
	case Abort, Loaded, Full:
	default:
		c.fail(ErrBroken)
	}
}
