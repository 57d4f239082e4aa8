package rt

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"sort"
)

// Substitute returns what stands in for a standard function or method that
// looks inside an interface, and so must see through boxes, or nil for any
// other. What fmt.Print and its kin print goes to stdout.
func Substitute(name string, stdout io.Writer) any {
	switch name {
	case "fmt.Sprint":
		return Sprint
	case "fmt.Sprintf":
		return Sprintf
	case "fmt.Sprintln":
		return sprintln
	case "fmt.Errorf":
		return errorf
	case "fmt.Print":
		return func(a ...any) (int, error) { return io.WriteString(stdout, Sprint(a...)) }
	case "fmt.Printf":
		return func(format string, a ...any) (int, error) { return io.WriteString(stdout, Sprintf(format, a...)) }
	case "fmt.Println":
		return func(a ...any) (int, error) { return io.WriteString(stdout, sprintln(a...)) }
	case "fmt.Fprint":
		return func(w io.Writer, a ...any) (int, error) { return io.WriteString(w, Sprint(a...)) }
	case "fmt.Fprintf":
		return func(w io.Writer, format string, a ...any) (int, error) {
			return io.WriteString(w, Sprintf(format, a...))
		}
	case "fmt.Fprintln":
		return func(w io.Writer, a ...any) (int, error) { return io.WriteString(w, sprintln(a...)) }
	case "fmt.Sscan":
		return func(text string, a ...any) (int, error) {
			targets := unboxAll(a)
			return fmt.Sscan(text, targets...)
		}
	case "fmt.Sscanf":
		return func(text, format string, a ...any) (int, error) {
			targets := unboxAll(a)
			return fmt.Sscanf(text, format, targets...)
		}
	case "fmt.Sscanln":
		return func(text string, a ...any) (int, error) {
			targets := unboxAll(a)
			return fmt.Sscanln(text, targets...)
		}
	case "errors.Is":
		return errorsIs
	case "errors.As":
		return errorsAs
	case "json.Marshal":
		return func(x any) ([]byte, error) { return json.Marshal(Unbox(x)) }
	case "json.MarshalIndent":
		return func(x any, prefix, indent string) ([]byte, error) {
			return json.MarshalIndent(Unbox(x), prefix, indent)
		}
	case "json.Unmarshal":
		return func(data []byte, x any) error {
			return decode(x, func(target any) error { return json.Unmarshal(data, target) })
		}
	case "json.Decoder.Decode":
		return func(d *json.Decoder, x any) error { return decode(x, d.Decode) }
	case "json.Encoder.Encode":
		return func(e *json.Encoder, x any) error { return e.Encode(Unbox(x)) }
	case "sort.Slice":
		return func(x any, less func(i, j int) bool) { sort.Slice(Unbox(x), less) }
	case "sort.SliceStable":
		return func(x any, less func(i, j int) bool) { sort.SliceStable(Unbox(x), less) }
	case "sort.SliceIsSorted":
		return func(x any, less func(i, j int) bool) bool { return sort.SliceIsSorted(Unbox(x), less) }
	}
	return sortingSubstitute(name)
}

func unboxAll(a []any) []any {
	plain := make([]any, len(a))
	for i, x := range a {
		plain[i] = Unbox(x)
	}
	return plain
}

// inChain reports whether err, or an error that it wraps, matches.
func inChain(err error, matches func(error) bool) bool {
	for err != nil {
		if matches(err) {
			return true
		}
		if joined, ok := err.(interface{ Unwrap() []error }); ok {
			for _, part := range joined.Unwrap() {
				if inChain(part, matches) {
					return true
				}
			}
		}
		err = errors.Unwrap(err)
	}
	return false
}

func errorsIs(err, target error) bool {
	if err == nil || target == nil {
		return err == target //nolint:errorlint // this is errors.Is
	}
	comparable := reflect.TypeOf(Unbox(target)).Comparable()
	return inChain(err, func(link error) bool {
		if comparable && link == target { //nolint:errorlint // this is errors.Is
			return true
		}
		value, t := open(link)
		return t.has("Is", "func(error) bool") && t.call("Is", reflect.ValueOf(value), reflect.ValueOf(target)).Bool()
	})
}

func errorsAs(err error, target any) bool {
	pointer, t := open(target)
	if t == nil || t.Go.Kind() != reflect.Pointer {
		return errors.As(err, target)
	}
	if err != nil && t.Elem.Go.Kind() != reflect.Interface && !t.Elem.has("Error", stringMethod) {
		panic("errors: *target must be interface or implement error")
	}
	return inChain(err, func(link error) bool { return holds(t.Elem, link) && As(t.Elem, link, pointer) })
}
