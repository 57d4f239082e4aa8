package rt

import (
	"cmp"
	"iter"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"
)

// Compare orders two values of one ordered type, or two map keys as fmt sorts
// them. Pointers tie: their addresses differ from one run to the next.
func Compare(a, b reflect.Value) int {
	switch {
	case a.CanInt():
		return cmp.Compare(a.Int(), b.Int())
	case a.CanUint():
		return cmp.Compare(a.Uint(), b.Uint())
	case a.CanFloat():
		return cmp.Compare(a.Float(), b.Float())
	}
	switch a.Kind() {
	case reflect.String:
		return strings.Compare(a.String(), b.String())
	case reflect.Bool:
		return compareBools(a.Bool(), b.Bool())
	case reflect.Struct:
		return compareParts(a.NumField(), a.Field, b.Field)
	case reflect.Array:
		return compareParts(a.Len(), a.Index, b.Index)
	case reflect.Interface:
		if a.IsNil() || b.IsNil() {
			return compareBools(!a.IsNil(), !b.IsNil())
		}
		x, y := a.Interface(), b.Interface()
		first, second := reflect.ValueOf(Unbox(x)), reflect.ValueOf(Unbox(y))
		if order := strings.Compare(typeName(x), typeName(y)); order != 0 || first.Type() != second.Type() {
			return order
		}
		return Compare(first, second)
	}
	return 0
}

func compareBools(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}

func compareParts(n int, a, b func(int) reflect.Value) int {
	for i := range n {
		if order := Compare(a(i), b(i)); order != 0 {
			return order
		}
	}
	return 0
}

type entry struct{ key, element reflect.Value }

// cursor ranges over a map in the order of its keys, which is one of the orders
// that Go allows and the same in every replay.
type cursor struct {
	of   reflect.Value
	rest []entry
}

// Range starts a range over the map m.
func Range(m any) any { return newCursor(reflect.ValueOf(m)) }

func newCursor(m reflect.Value) *cursor {
	entries := make([]entry, 0, m.Len())
	for it := m.MapRange(); it.Next(); {
		entries = append(entries, entry{it.Key(), it.Value()})
	}
	slices.SortFunc(entries, func(a, b entry) int {
		if order := Compare(a.key, b.key); order != 0 {
			return order
		}
		// Keys tie only if they hold NaNs or pointers.
		return strings.Compare(a.text(), b.text())
	})
	return &cursor{m, entries}
}

func (e entry) text() string { return Sprintf("%#v %#v", e.key.Interface(), e.element.Interface()) }

// next skips entries deleted since the start and sees the others' present elements.
func (c *cursor) next() (entry, bool) {
	for len(c.rest) > 0 {
		e := c.rest[0]
		c.rest = c.rest[1:]
		if present := c.of.MapIndex(e.key); present.IsValid() {
			return entry{e.key, present}, true
		}
		if isNaN := !e.key.Equal(e.key); isNaN && c.of.Len() > 0 { //nolint:gocritic // NaN differs from itself
			return e, true
		}
	}
	return entry{}, false
}

// Next stores a range's next entry through the pointers key and element, and reports whether there was one.
func Next(ranging, key, element any) bool {
	e, ok := ranging.(*cursor).next()
	if ok {
		reflect.ValueOf(key).Elem().Set(e.key)
		reflect.ValueOf(element).Elem().Set(e.element)
	}
	return ok
}

// Entries ranges over a map in the order of its keys.
func Entries(m reflect.Value) iter.Seq2[reflect.Value, reflect.Value] {
	return func(yield func(key, element reflect.Value) bool) {
		c := newCursor(m)
		for e, ok := c.next(); ok && yield(e.key, e.element); {
			e, ok = c.next()
		}
	}
}

// RuneAt returns the rune that starts at s[i], and where the next one starts.
func RuneAt(s string, i int) (rune, int) {
	r, size := utf8.DecodeRuneInString(s[i:])
	return r, i + size
}

// Clear is the built-in clear.
func Clear(x any) { reflect.ValueOf(x).Clear() }

// Min is the built-in min of floats.
func Min(a, b float64) float64 { return min(a, b) }

// Max is the built-in max of floats.
func Max(a, b float64) float64 { return max(a, b) }

// Shift panics as Go does if a shift's count is negative.
func Shift(count int64) { _ = 1 << count }

// NotNil panics as Go does when a method is taken from a nil interface.
func NotNil(x any) {
	if x == nil {
		panic(nilDereference)
	}
}

// Intrinsic returns the function of this package that has a name such as "rt.Box", or nil.
func Intrinsic(name string) any {
	return map[string]any{
		"rt.As": As, "rt.Assert": Assert, "rt.Box": Box, "rt.BoxError": BoxError, "rt.Clear": Clear,
		"rt.Max": Max, "rt.Min": Min, "rt.Next": Next, "rt.NotNil": NotNil,
		"rt.Panic": Panic, "rt.Range": Range, "rt.RuneAt": RuneAt, "rt.Shift": Shift,
	}[name]
}
