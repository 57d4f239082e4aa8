package check

import (
	"fmt"
	"go/types"
	"strconv"
	"strings"
)

// TypeName formats a type as %T does.
func TypeName(t types.Type) string {
	switch t := types.Unalias(t).(type) {
	case *types.Basic:
		return types.Typ[t.Kind()].Name() // uint8, not byte
	case *types.Named:
		return types.TypeString(t, (*types.Package).Name)
	case *types.Pointer:
		return "*" + TypeName(t.Elem())
	case *types.Slice:
		return "[]" + TypeName(t.Elem())
	case *types.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), TypeName(t.Elem()))
	case *types.Map:
		return "map[" + TypeName(t.Key()) + "]" + TypeName(t.Elem())
	case *types.Signature:
		return signatureName(t)
	case *types.Struct:
		return braced("struct", t.NumFields(), func(i int) string {
			field := TypeName(t.Field(i).Type())
			if !t.Field(i).Embedded() {
				field = t.Field(i).Name() + " " + field
			}
			if t.Tag(i) != "" {
				field += " " + strconv.Quote(t.Tag(i))
			}
			return field
		})
	case *types.Interface:
		return braced("interface", t.NumMethods(), func(i int) string {
			method := t.Method(i)
			name := method.Name()
			if !method.Exported() {
				name = method.Pkg().Name() + "." + name
			}
			return name + strings.TrimPrefix(TypeName(method.Type()), "func")
		})
	}
	return t.String()
}

func braced(keyword string, n int, member func(int) string) string {
	if n == 0 {
		return keyword + " {}"
	}
	members := make([]string, n)
	for i := range members {
		members[i] = member(i)
	}
	return keyword + " { " + strings.Join(members, "; ") + " }"
}

func signatureName(t *types.Signature) string {
	names := func(tuple *types.Tuple) (list []string) {
		for v := range tuple.Variables() {
			list = append(list, TypeName(v.Type()))
		}
		return list
	}
	in, out := names(t.Params()), names(t.Results())
	if t.Variadic() {
		in[len(in)-1] = "..." + strings.TrimPrefix(in[len(in)-1], "[]")
	}
	name := "func(" + strings.Join(in, ", ") + ")"
	switch len(out) {
	case 0:
		return name
	case 1:
		return name + " " + out[0]
	}
	return name + " (" + strings.Join(out, ", ") + ")"
}

// Parts returns the types that t is directly made of. Names and interfaces have none.
func Parts(t types.Type) []types.Type {
	var parts []types.Type
	switch t := types.Unalias(t).(type) {
	case *types.Map:
		return []types.Type{t.Key(), t.Elem()}
	case interface{ Elem() types.Type }:
		return []types.Type{t.Elem()}
	case *types.Struct:
		for field := range t.Fields() {
			parts = append(parts, field.Type())
		}
	case *types.Tuple:
		for v := range t.Variables() {
			parts = append(parts, v.Type())
		}
	case *types.Signature:
		return append(Parts(t.Params()), Parts(t.Results())...)
	}
	return parts
}

// Every reports whether all that a value of type t holds directly, in its
// fields and array elements, is of types that pass the test.
func Every(t types.Type, test func(types.Type) bool) bool {
	switch under := t.Underlying().(type) {
	case *types.Struct, *types.Array:
		for _, part := range Parts(under) {
			if !Every(part, test) {
				return false
			}
		}
		return true
	default:
		return test(under)
	}
}

// Is reports whether the underlying type of t is a T.
func Is[T types.Type](t types.Type) bool {
	_, ok := t.Underlying().(T)
	return ok
}

// isPlain reports whether a copy of a value of type t shares nothing with the original.
func isPlain(t types.Type) bool { return Every(t, Is[*types.Basic]) }
