package rt

import (
	"fmt"
	"reflect"
	"strings"
)

const nilDereference = "runtime error: invalid memory address or nil pointer dereference"

// Exit is a panic that ends a code step on purpose. Nothing but the step's runner stops it.
type Exit struct{}

// raised is a panic that the source asked for, already in words: a value's
// Error method is interpreted code, which must not run during recovery.
type raised string

// Panic is the built-in panic.
func Panic(x any) {
	if x == nil {
		panic(raised("panic called with nil argument"))
	}
	panic(raised(Sprint(x)))
}

// Explain returns a recovered value's text. The interpreter works by
// reflection, whose complaints are put back into the words that Go uses.
func Explain(recovered any) string {
	switch r := recovered.(type) {
	case raised:
		return string(r)
	case *reflect.ValueError:
		if r.Kind == reflect.Invalid {
			return nilDereference
		}
	}
	text := fmt.Sprint(recovered)
	switch {
	case !strings.HasPrefix(text, "reflect"):
		return text
	case strings.Contains(text, "index out of range"):
		return "runtime error: index out of range"
	case strings.Contains(text, "out of bounds"):
		return "runtime error: slice bounds out of range"
	case strings.Contains(text, "MakeSlice"):
		return "runtime error: makeslice: len or cap out of range"
	case strings.Contains(text, "nil func"), strings.Contains(text, "nil pointer"), strings.Contains(text, "zero Value"):
		return nilDereference
	}
	return "runtime error: " + text[strings.Index(text, " ")+1:]
}
