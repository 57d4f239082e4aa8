package flatten

import (
	"reflect"
	"slices"
	"time"
	"unsafe"
)

// A plan encodes and decodes the values of one type. It reaches fields by their offsets, as reflection cannot set an
// unexported one. decode is given a zero value.
type plan struct {
	encode func(e *encoder, at unsafe.Pointer)
	decode func(d *decoder, at unsafe.Pointer)
	// pointedTo says that the graph has pointers to this type, so an element of a slice of it is an object too.
	pointedTo bool
}

type planner struct {
	plans   map[reflect.Type]*plan
	dynamic []reflect.Type
}

func (r planner) plan(t reflect.Type) *plan {
	if known := r.plans[t]; known != nil {
		return known
	}
	p := &plan{}
	r.plans[t] = p // before it is filled in, since a type may refer to itself
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[time.Time]():
		p.time()
	case kind == reflect.Bool, kind == reflect.Uint8:
		number[uint8](p)
	case kind == reflect.Int:
		number[uint](p)
	case kind == reflect.Int64, kind == reflect.Uint64, kind == reflect.Float64:
		number[uint64](p)
	case kind == reflect.String:
		p.encode = func(e *encoder, at unsafe.Pointer) { e.string(*(*string)(at)) }
		p.decode = func(d *decoder, at unsafe.Pointer) { *(*string)(at) = d.string() }
	case kind == reflect.Struct:
		p.fields(r, t)
	case kind == reflect.Pointer:
		p.pointer(t, r.plan(t.Elem()))
	case kind == reflect.Slice:
		p.slice(t, r.plan(t.Elem()))
	case kind == reflect.Map:
		p.table(t, r.plan(t.Key()), r.plan(t.Elem()))
	case kind == reflect.Interface && t.NumMethod() > 0 && len(r.dynamic) > 0 && r.dynamic[0].Implements(t):
		p.oneOf(r, t)
	default:
		panic("flatten: a " + t.String() + " cannot be encoded")
	}
	return p
}

// number codes the bits of any value that has the size of a T.
func number[T uint8 | uint | uint64](p *plan) {
	p.encode = func(e *encoder, at unsafe.Pointer) { e.word(uint64(*(*T)(at))) }
	p.decode = func(d *decoder, at unsafe.Pointer) { *(*T)(at) = T(d.word()) }
}

func (p *plan) time() {
	p.encode = func(e *encoder, at unsafe.Pointer) {
		data, _ := (*time.Time)(at).AppendBinary(make([]byte, 0, 16)) // a zone that cannot be encoded leaves bytes that Decode refuses
		e.word(uint64(len(data)))
		e.out = append(e.out, data...)
	}
	p.decode = func(d *decoder, at unsafe.Pointer) {
		if (*time.Time)(at).UnmarshalBinary(d.take(d.word())) != nil {
			d.fail()
		}
	}
}

func (p *plan) fields(r planner, t reflect.Type) {
	type field struct {
		*plan
		offset uintptr
	}
	var fields []field
	for f := range t.Fields() {
		fields = append(fields, field{r.plan(f.Type), f.Offset})
	}
	p.encode = func(e *encoder, at unsafe.Pointer) {
		for _, f := range fields {
			f.encode(e, unsafe.Add(at, f.offset))
		}
	}
	p.decode = func(d *decoder, at unsafe.Pointer) {
		for _, f := range fields {
			f.decode(d, unsafe.Add(at, f.offset))
		}
	}
}

// pointer codes 0 for nil, 1 before a new object, and otherwise an earlier object's number plus 1.
func (p *plan) pointer(t reflect.Type, target *plan) {
	target.pointedTo = true
	p.encode = func(e *encoder, at unsafe.Pointer) {
		o := object{*(*unsafe.Pointer)(at), target}
		if o.at == nil {
			e.word(0)
			return
		}
		number := e.objects[o]
		if e.word(number + 1); number == 0 {
			e.add(o)
			target.encode(e, o.at)
		}
	}
	p.decode = func(d *decoder, at unsafe.Pointer) {
		switch n := d.upTo(len(d.objects) + 1); {
		case n == 0:
		case n == 1:
			o := object{reflect.New(t.Elem()).UnsafePointer(), target}
			*(*unsafe.Pointer)(at), d.objects = o.at, append(d.objects, o)
			target.decode(d, o.at)
		case d.objects[n-2].plan == target:
			*(*unsafe.Pointer)(at) = d.objects[n-2].at
		default:
			d.fail()
		}
	}
}

// slice codes 0 for nil, and otherwise the length plus 1 and the elements.
func (p *plan) slice(t reflect.Type, element *plan) {
	size := t.Elem().Size()
	// All slices have the same header.
	first := func(at unsafe.Pointer) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(*(*[]struct{})(at))) }
	p.encode = func(e *encoder, at unsafe.Pointer) {
		if first(at) == nil {
			e.word(0)
			return
		}
		n := len(*(*[]struct{})(at))
		e.word(uint64(n) + 1)
		for i := range uintptr(n) {
			o := object{unsafe.Add(first(at), i*size), element}
			if element.pointedTo {
				e.add(o)
			}
			element.encode(e, o.at)
		}
	}
	p.decode = func(d *decoder, at unsafe.Pointer) {
		n := d.upTo(len(d.in)) - 1 // an element takes at least a byte
		if n < 0 {
			return
		}
		slice := reflect.NewAt(t, at).Elem()
		slice.Grow(max(n+n/16, 1)) // so that the first append does not copy a long list
		slice.SetLen(n)
		for i := range uintptr(n) {
			o := object{unsafe.Add(first(at), i*size), element}
			if element.pointedTo {
				d.objects = append(d.objects, o)
			}
			element.decode(d, o.at)
		}
	}
}

// table codes a map as slice does a slice, with a key before each element.
func (p *plan) table(t reflect.Type, key, element *plan) {
	p.encode = func(e *encoder, at unsafe.Pointer) {
		table := reflect.NewAt(t, at).Elem()
		if table.IsNil() {
			e.word(0)
			return
		}
		e.word(uint64(table.Len()) + 1)
		k, v := reflect.New(t.Key()), reflect.New(t.Elem())
		for entries := table.MapRange(); entries.Next(); {
			k.Elem().SetIterKey(entries)
			v.Elem().SetIterValue(entries)
			key.encode(e, k.UnsafePointer())
			element.encode(e, v.UnsafePointer())
		}
	}
	p.decode = func(d *decoder, at unsafe.Pointer) {
		n := d.upTo(len(d.in)) - 1
		if n < 0 {
			return
		}
		table, k, v := reflect.MakeMapWithSize(t, n), reflect.New(t.Key()), reflect.New(t.Elem())
		for range n {
			key.decode(d, k.UnsafePointer())
			element.decode(d, v.UnsafePointer())
			table.SetMapIndex(k.Elem(), v.Elem())
			k.Elem().SetZero()
			v.Elem().SetZero()
		}
		reflect.NewAt(t, at).Elem().Set(table)
	}
}

// oneOf codes an interface as 0 for nil, and otherwise as its type's index plus 1, and the pointer that it holds.
func (p *plan) oneOf(r planner, t reflect.Type) {
	var pointers []*plan
	for _, dynamic := range r.dynamic {
		if dynamic.Kind() != reflect.Pointer || !dynamic.Implements(t) {
			panic("flatten: a " + dynamic.String() + " is not a pointer that a " + t.String() + " can hold")
		}
		pointers = append(pointers, r.plan(dynamic))
	}
	p.encode = func(e *encoder, at unsafe.Pointer) {
		held := reflect.NewAt(t, at).Elem().Elem()
		if !held.IsValid() {
			e.word(0)
			return
		}
		i, pointer := slices.Index(r.dynamic, held.Type()), held.UnsafePointer()
		e.word(uint64(i) + 1)
		pointers[i].encode(e, unsafe.Pointer(&pointer))
	}
	p.decode = func(d *decoder, at unsafe.Pointer) {
		if i := d.upTo(len(pointers)) - 1; i >= 0 {
			var pointer unsafe.Pointer
			pointers[i].decode(d, unsafe.Pointer(&pointer))
			reflect.NewAt(t, at).Elem().Set(reflect.NewAt(r.dynamic[i], unsafe.Pointer(&pointer)).Elem())
		}
	}
}
