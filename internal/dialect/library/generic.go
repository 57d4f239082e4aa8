package library

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/skein/skein/internal/dialect/rt"
)

type (
	value  = reflect.Value
	values = []reflect.Value
)

// Body is a generic function for every instantiation. It gets the arguments,
// with variadic ones as a slice, and the type of its first result, if any.
type Body func(in []reflect.Value, result reflect.Type) []reflect.Value

// Generic returns the generic function of a name such as "slices.Sort", or nil
// if it is not exposed.
func Generic(name string) Body {
	for _, family := range []func(string) Body{searching, ordering, editing, iterating} {
		if body := family(name); body != nil {
			return body
		}
	}
	return nil
}

// MayBeGeneric reports whether any package has a generic function of this bare name.
func MayBeGeneric(name string) bool {
	return Generic("slices."+name) != nil || Generic("maps."+name) != nil || Generic("cmp."+name) != nil
}

// Instance returns a compiled instantiation of a generic function that has
// exactly this type, or nil. The commonest ones are spared reflection this way.
func Instance(name string, signature reflect.Type) any {
	var candidates []any
	switch name {
	case "slices.Contains":
		candidates = []any{slices.Contains[[]string], slices.Contains[[]int]}
	case "slices.Index":
		candidates = []any{slices.Index[[]string], slices.Index[[]int]}
	case "slices.Sort":
		candidates = []any{slices.Sort[[]string], slices.Sort[[]int], slices.Sort[[]float64]}
	case "slices.Collect":
		candidates = []any{func(all func(func(string) bool)) []string { return slices.Collect(all) }}
	case "cmp.Compare":
		candidates = []any{cmp.Compare[string], cmp.Compare[int], cmp.Compare[float64]}
	}
	for _, candidate := range candidates {
		if reflect.TypeOf(candidate) == signature {
			return candidate
		}
	}
	return nil
}

func results(all ...any) values {
	out := make(values, len(all))
	for i, result := range all {
		out[i] = reflect.ValueOf(result)
	}
	return out
}

// elements returns a view of a slice's elements that the real generic function can work on.
func elements(slice value) values {
	all := make(values, slice.Len())
	for i := range all {
		all[i] = slice.Index(i)
	}
	return all
}

func equal(a, b value) bool { return a.Interface() == b.Interface() }

func equalTo(a value) func(value) bool { return func(b value) bool { return equal(a, b) } }

func predicate(f value) func(value) bool {
	return func(a value) bool { return f.Call(values{a})[0].Bool() }
}

func relation(f value) func(a, b value) bool {
	return func(a, b value) bool { return f.Call(values{a, b})[0].Bool() }
}

func comparison(f value) func(a, b value) int {
	return func(a, b value) int { return int(f.Call(values{a, b})[0].Int()) }
}

func searching(name string) Body {
	var search func(s, in values) values
	switch name {
	case "slices.Contains":
		search = func(s, in values) values { return results(slices.ContainsFunc(s, equalTo(in[1]))) }
	case "slices.ContainsFunc":
		search = func(s, in values) values { return results(slices.ContainsFunc(s, predicate(in[1]))) }
	case "slices.Index":
		search = func(s, in values) values { return results(slices.IndexFunc(s, equalTo(in[1]))) }
	case "slices.IndexFunc":
		search = func(s, in values) values { return results(slices.IndexFunc(s, predicate(in[1]))) }
	case "slices.Equal":
		search = func(s, in values) values { return results(slices.EqualFunc(s, elements(in[1]), equal)) }
	case "slices.EqualFunc":
		search = func(s, in values) values { return results(slices.EqualFunc(s, elements(in[1]), relation(in[2]))) }
	case "slices.Compare":
		search = func(s, in values) values { return results(slices.CompareFunc(s, elements(in[1]), rt.Compare)) }
	case "slices.IsSorted":
		search = func(s, _ values) values { return results(slices.IsSortedFunc(s, rt.Compare)) }
	case "slices.IsSortedFunc":
		search = func(s, in values) values { return results(slices.IsSortedFunc(s, comparison(in[1]))) }
	case "slices.BinarySearch":
		search = func(s, in values) values { return results(slices.BinarySearchFunc(s, in[1], rt.Compare)) }
	case "slices.BinarySearchFunc":
		search = func(s, in values) values { return results(slices.BinarySearchFunc(s, in[1], comparison(in[2]))) }
	case "slices.Min":
		search = func(s, _ values) values { return extreme(s, slices.MinFunc, slices.Min) }
	case "slices.Max":
		search = func(s, _ values) values { return extreme(s, slices.MaxFunc, slices.Max) }
	case "slices.MinFunc":
		search = func(s, in values) values { return values{slices.MinFunc(s, comparison(in[1]))} }
	case "slices.MaxFunc":
		search = func(s, in values) values { return values{slices.MaxFunc(s, comparison(in[1]))} }
	case "cmp.Or":
		return func(in values, result reflect.Type) values {
			zero := reflect.Zero(result)
			for _, element := range elements(in[0]) {
				if !equal(element, zero) {
					return values{element}
				}
			}
			return values{zero}
		}
	default:
		return nil
	}
	return func(in values, _ reflect.Type) values { return search(elements(in[0]), in) }
}

// extreme finds a minimum or maximum. Floats have rules of their own for NaN and zero's sign.
func extreme(s values, ordered func(values, func(a, b value) int) value, floats func([]float64) float64) values {
	if len(s) == 0 || !s[0].CanFloat() {
		return values{ordered(s, rt.Compare)}
	}
	numbers := make([]float64, len(s))
	for i, element := range s {
		numbers[i] = element.Float()
	}
	return values{reflect.ValueOf(floats(numbers)).Convert(s[0].Type())}
}

func ordering(name string) Body {
	switch name {
	case "cmp.Compare":
		return func(in values, _ reflect.Type) values { return results(rt.Compare(in[0], in[1])) }
	case "cmp.Less":
		return func(in values, _ reflect.Type) values { return results(rt.Compare(in[0], in[1]) < 0) }
	case "slices.Sort":
		return reordering(func(s, _ values) { slices.SortFunc(s, rt.Compare) })
	case "slices.SortFunc":
		return reordering(func(s, in values) { slices.SortFunc(s, comparison(in[1])) })
	case "slices.SortStableFunc":
		return reordering(func(s, in values) { slices.SortStableFunc(s, comparison(in[1])) })
	case "slices.Reverse":
		return reordering(func(s, _ values) { slices.Reverse(s) })
	}
	return nil
}

// reordering runs Go's own algorithm on a copy's elements, so that equal ones
// end in the order that compiled code gives them.
func reordering(reorder func(s, in values)) Body {
	return func(in values, _ reflect.Type) values {
		s := elements(clone(in[0]))
		reorder(s, in)
		overwrite(in[0], s)
		return nil
	}
}

func clone(slice value) value {
	if slice.IsNil() {
		return slice
	}
	return reflect.AppendSlice(reflect.MakeSlice(slice.Type(), 0, 0), slice)
}

// overwrite stores kept at the start of slice, zeroes the rest and returns the start.
func overwrite(slice value, kept values) value {
	for i, element := range kept {
		slice.Index(i).Set(element)
	}
	slice.Slice(len(kept), slice.Len()).Clear()
	return slice.Slice(0, len(kept))
}

// splice replaces slice[i:j] with a copy of inserted, in place if there is room.
func splice(slice value, i, j int, inserted value) value {
	_ = slice.Slice3(i, j, slice.Len())
	tail := reflect.AppendSlice(clone(inserted), slice.Slice(j, slice.Len()))
	spliced := reflect.AppendSlice(slice.Slice(0, i), tail)
	if spliced.Len() < slice.Len() {
		slice.Slice(spliced.Len(), slice.Len()).Clear()
	}
	return spliced
}

func editing(name string) Body {
	var edit func(s value, in values, result reflect.Type) value
	switch name {
	case "slices.Clone":
		edit = func(s value, _ values, _ reflect.Type) value { return clone(s) }
	case "slices.Clip":
		edit = func(s value, _ values, _ reflect.Type) value { return s.Slice3(0, s.Len(), s.Len()) }
	case "slices.Grow":
		edit = func(s value, in values, _ reflect.Type) value { return grow(s, int(in[1].Int())) }
	case "slices.Insert":
		edit = func(s value, in values, _ reflect.Type) value {
			return splice(s, int(in[1].Int()), int(in[1].Int()), in[2])
		}
	case "slices.Replace":
		edit = func(s value, in values, _ reflect.Type) value {
			return splice(s, int(in[1].Int()), int(in[2].Int()), in[3])
		}
	case "slices.Delete":
		edit = func(s value, in values, result reflect.Type) value {
			return splice(s, int(in[1].Int()), int(in[2].Int()), reflect.Zero(result))
		}
	case "slices.DeleteFunc":
		edit = func(s value, in values, _ reflect.Type) value {
			return overwrite(s, slices.DeleteFunc(elements(s), predicate(in[1])))
		}
	case "slices.Compact":
		edit = func(s value, _ values, _ reflect.Type) value {
			return overwrite(s, slices.CompactFunc(elements(s), equal))
		}
	case "slices.CompactFunc":
		edit = func(s value, in values, _ reflect.Type) value {
			return overwrite(s, slices.CompactFunc(elements(s), relation(in[1])))
		}
	case "slices.Concat":
		edit = concat
	case "slices.Repeat":
		edit = func(s value, in values, result reflect.Type) value {
			repeated := reflect.MakeSlice(result, 0, len(slices.Repeat(make([]struct{}, s.Len()), int(in[1].Int()))))
			for repeated.Len() < repeated.Cap() {
				repeated = reflect.AppendSlice(repeated, s)
			}
			return repeated
		}
	case "slices.AppendSeq":
		edit = func(s value, in values, _ reflect.Type) value {
			for element := range in[1].Seq() {
				s = reflect.Append(s, element)
			}
			return s
		}
	case "maps.Clone":
		edit = func(m value, _ values, result reflect.Type) value {
			if m.IsNil() {
				return m
			}
			return copyMap(reflect.MakeMapWithSize(result, m.Len()), m)
		}
	default:
		return nil
	}
	return func(in values, result reflect.Type) values { return values{edit(in[0], in, result)} }
}

func grow(slice value, n int) value {
	grown := reflect.New(slice.Type()).Elem()
	grown.Set(slice)
	grown.Grow(n)
	return grown
}

func concat(parts value, _ values, result reflect.Type) value {
	size := 0
	for _, part := range elements(parts) {
		size += part.Len()
	}
	joined := grow(reflect.Zero(result), size)
	for _, part := range elements(parts) {
		joined = reflect.AppendSlice(joined, part)
	}
	return joined
}

func copyMap(to, from value) value {
	for key, element := range from.Seq2() {
		to.SetMapIndex(key, element)
	}
	return to
}
