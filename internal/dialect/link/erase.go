package link

import (
	"fmt"
	"go/types"
	"reflect"
	"slices"
	"sync/atomic"
	"unsafe"

	"golang.org/x/tools/go/types/typeutil"

	"github.com/skein/skein/internal/dialect/check"
	"github.com/skein/skein/internal/dialect/library"
	"github.com/skein/skein/internal/dialect/lower"
)

// eraser makes the run-time type of a type: its structure, without the source's names and methods.
type eraser struct {
	done typeutil.Map
	// open are the structs being made, and loose the fields that wait for one of them.
	open  []types.Type
	loose []looseField
}

type looseField struct {
	of    reflect.Type
	index int
	want  types.Type
}

// recursiveTypes numbers the structs that are completed in place, since reflection shares types that look alike.
var recursiveTypes atomic.Int64

func (e *eraser) erase(t types.Type) reflect.Type {
	erased := e.make(t)
	for len(e.loose) > 0 {
		field := e.loose[0]
		e.loose = e.loose[1:]
		setFieldType(field.of, field.index, e.make(field.want))
	}
	return erased
}

func (e *eraser) make(t types.Type) reflect.Type {
	if named, ok := types.Unalias(t).(*types.Named); ok && library.GoType(named) != nil {
		return library.GoType(named)
	}
	t = t.Underlying()
	erased, ok := e.done.At(t).(reflect.Type)
	if !ok {
		erased = e.structure(t)
		e.done.Set(t, erased)
	}
	return erased
}

func (e *eraser) makeAll(tuple *types.Tuple) []reflect.Type {
	var all []reflect.Type
	for _, t := range check.Parts(tuple) {
		all = append(all, e.make(t))
	}
	return all
}

func (e *eraser) structure(t types.Type) reflect.Type {
	switch t := t.(type) {
	case *types.Basic:
		return reflect.TypeOf([]any{
			types.Bool: false, types.String: "", types.Float32: float32(0), types.Float64: float64(0),
			types.Int: 0, types.Int8: int8(0), types.Int16: int16(0), types.Int32: int32(0), types.Int64: int64(0),
			types.Uint: uint(0), types.Uint8: uint8(0), types.Uint16: uint16(0), types.Uint32: uint32(0),
			types.Uint64: uint64(0), types.Uintptr: uintptr(0),
		}[t.Kind()])
	case *types.Pointer:
		return reflect.PointerTo(e.make(t.Elem()))
	case *types.Slice:
		return reflect.SliceOf(e.make(t.Elem()))
	case *types.Array:
		return reflect.ArrayOf(int(t.Len()), e.make(t.Elem()))
	case *types.Map:
		return reflect.MapOf(e.make(t.Key()), e.make(t.Elem()))
	case *types.Signature:
		return reflect.FuncOf(e.makeAll(t.Params()), e.makeAll(t.Results()), false)
	case *types.Struct:
		return e.fields(t)
	}
	if lower.IsError(t) {
		return reflect.TypeFor[error]()
	}
	return reflect.TypeFor[any]()
}

func (e *eraser) fields(t *types.Struct) reflect.Type {
	e.open = append(e.open, t)
	fields := make([]reflect.StructField, t.NumFields())
	var loose []int
	for i := range fields {
		field := t.Field(i)
		target := field.Type()
		if pointer, ok := target.Underlying().(*types.Pointer); ok {
			target = pointer.Elem()
		}
		// JSON promotes an embedded struct's fields, and otherwise skips what is unexported.
		fields[i] = reflect.StructField{
			Name: lower.FieldName(t, i), Tag: reflect.StructTag(t.Tag(i)), Anonymous: field.Embedded() && check.Is[*types.Struct](target),
		}
		if !field.Exported() && !fields[i].Anonymous {
			fields[i].Tag = `json:"-"`
		}
		if fields[i].Type = e.standIn(field.Type()); fields[i].Type == nil {
			fields[i].Type = e.make(field.Type())
			continue
		}
		fields[i].Tag += reflect.StructTag(fmt.Sprintf(` recursive:"%d"`, recursiveTypes.Add(1)))
		loose = append(loose, i)
	}
	e.open = e.open[:len(e.open)-1]
	erased := reflect.StructOf(fields)
	for _, i := range loose {
		e.loose = append(e.loose, looseField{erased, i, t.Field(i).Type()})
	}
	return erased
}

// standIn returns a type laid out like t if t refers to a struct that is still being made, and otherwise nil.
func (e *eraser) standIn(t types.Type) reflect.Type {
	if check.Is[*types.Struct](t) || !e.needsOpen(t, map[types.Type]bool{}) {
		return nil
	}
	switch t := t.Underlying().(type) {
	case *types.Array:
		if element := e.standIn(t.Elem()); element != nil {
			return reflect.ArrayOf(int(t.Len()), element)
		}
		return nil
	case *types.Pointer:
		return reflect.TypeFor[*struct{}]()
	case *types.Slice:
		return reflect.TypeFor[[]struct{}]()
	case *types.Map:
		return reflect.TypeFor[map[int]int]()
	}
	return reflect.TypeFor[func()]()
}

func (e *eraser) needsOpen(t types.Type, seen map[types.Type]bool) bool {
	if t = t.Underlying(); seen[t] || e.done.At(t) != nil {
		return false
	}
	seen[t] = true
	return slices.ContainsFunc(e.open, func(open types.Type) bool { return types.Identical(open, t) }) ||
		slices.ContainsFunc(check.Parts(t), func(part types.Type) bool { return e.needsOpen(part, seen) })
}

// setFieldType completes a recursive struct, which reflection offers no
// way to do. It relies on the runtime's layout of types, as yaegi itself does,
// and makes sure of that layout before it writes.
func setFieldType(of reflect.Type, i int, want reflect.Type) {
	type field struct {
		_   unsafe.Pointer // its name
		typ unsafe.Pointer
		_   uintptr // its offset
	}
	type structType struct {
		_      [6]uintptr     // what all types have
		_      unsafe.Pointer // the package's path
		fields []field
	}
	address := func(t reflect.Type) unsafe.Pointer { return reflect.ValueOf(t).UnsafePointer() }
	fields := (*structType)(address(of)).fields
	if len(fields) != of.NumField() || fields[i].typ != address(of.Field(i).Type) {
		panic("this release of Go lays out types in a way that skein does not know")
	}
	fields[i].typ = address(want)
}
