package library

import (
	"iter"
	"reflect"
	"slices"

	"github.com/skein/skein/internal/dialect/rt"
)

// iterating returns the generic functions that make or take an iterator, or that walk a map.
func iterating(name string) Body {
	switch name {
	case "maps.Keys":
		return sequence(rt.Entries, func(key, _ value) values { return values{key} })
	case "maps.Values":
		return sequence(rt.Entries, onlyElement)
	case "maps.All":
		return sequence(rt.Entries, keyAndElement)
	case "slices.Values":
		return sequence(indexed(slices.All), onlyElement)
	case "slices.All":
		return sequence(indexed(slices.All), keyAndElement)
	case "slices.Backward":
		return sequence(indexed(slices.Backward), keyAndElement)
	case "slices.Chunk":
		return chunk
	case "maps.Collect":
		return func(in values, result reflect.Type) values {
			collected := reflect.MakeMap(result)
			for key, element := range in[0].Seq2() {
				collected.SetMapIndex(key, element)
			}
			return values{collected}
		}
	case "maps.Copy":
		return func(in values, _ reflect.Type) values { copyMap(in[0], in[1]); return nil }
	case "maps.Equal":
		return func(in values, _ reflect.Type) values { return results(equalMaps(in[0], in[1])) }
	case "maps.DeleteFunc":
		return func(in values, _ reflect.Type) values {
			for key, element := range rt.Entries(in[0]) {
				if relation(in[1])(key, element) {
					in[0].SetMapIndex(key, value{})
				}
			}
			return nil
		}
	case "slices.Collect":
		return collecting(func(values, values) {})
	case "slices.Sorted":
		return collecting(func(s, _ values) { slices.SortFunc(s, rt.Compare) })
	case "slices.SortedFunc":
		return collecting(func(s, in values) { slices.SortFunc(s, comparison(in[1])) })
	case "slices.SortedStableFunc":
		return collecting(func(s, in values) { slices.SortStableFunc(s, comparison(in[1])) })
	}
	return nil
}

func equalMaps(a, b value) bool {
	if a.Len() != b.Len() {
		return false
	}
	for key, element := range rt.Entries(a) {
		if other := b.MapIndex(key); !other.IsValid() || !equal(element, other) {
			return false
		}
	}
	return true
}

func onlyElement(_, element value) values { return values{element} }

func keyAndElement(key, element value) values { return values{key, element} }

// indexed walks a slice in the order that walk gives.
func indexed(walk func(values) iter.Seq2[int, value]) func(value) iter.Seq2[value, value] {
	return func(slice value) iter.Seq2[value, value] {
		return func(yield func(index, element value) bool) {
			walk(elements(slice))(func(i int, element value) bool { return yield(reflect.ValueOf(i), element) })
		}
	}
}

// sequence is a function that returns an iterator over what pick takes from each entry of its first argument.
func sequence(entries func(value) iter.Seq2[value, value], pick func(key, element value) values) Body {
	return func(in values, result reflect.Type) values {
		// The interpreter may reuse the argument's variable before the iterator runs.
		of := reflect.ValueOf(in[0].Interface())
		return values{reflect.MakeFunc(result, func(yield values) values {
			for key, element := range entries(of) {
				if !yield[0].Call(pick(key, element))[0].Bool() {
					break
				}
			}
			return nil
		})}
	}
}

func chunk(in values, result reflect.Type) values {
	size := int(in[1].Int())
	if size < 1 {
		panic("cannot be less than 1")
	}
	return sequence(func(slice value) iter.Seq2[value, value] {
		return func(yield func(_, part value) bool) {
			for start := 0; start < slice.Len(); start += size {
				end := start + min(size, slice.Len()-start)
				if !yield(value{}, slice.Slice3(start, end, end)) {
					return
				}
			}
		}
	}, onlyElement)(in, result)
}

func collecting(order func(s, in values)) Body {
	return func(in values, result reflect.Type) values {
		s := slices.Collect(in[0].Seq())
		order(s, in)
		collected := reflect.Zero(result)
		for _, element := range s {
			collected = reflect.Append(collected, element)
		}
		return values{collected}
	}
}
