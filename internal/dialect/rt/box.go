// Package rt is what lowered code calls while it runs: interfaces, formatting
// and ordered maps. It keeps no state between calls and knows nothing of syntax
// or of the interpreter.
//
// Reflection cannot make a type with a name or methods, so at run time each of
// the source's own types is only its structure. Inside an interface, where the
// name matters, such a value travels in a box beside its Type.
package rt

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
)

// Site is where a run last began something that can panic: an index into its
// program's table of positions. Every lowered function gets a pointer to it.
type Site = int32

// Type holds what a run-time type lacks: the name and methods that the source gave it.
type Type struct {
	// Name is the type as %T prints it.
	Name string
	// Go is the type of its values at run time.
	Go reflect.Type
	// Own says that its values are boxed. Elem, Key and Fields are set only then.
	Own       bool
	Elem, Key *Type
	Fields    []Field
	// Methods are those that the type has or, for an interface, demands.
	Methods map[string]Method
}

// Field is a field of a struct.
type Field struct {
	Name string
	Type *Type
}

// Method is a method of a Type.
type Method struct {
	// Signature is its type, without the receiver, as %T prints it.
	Signature string
	// Func takes a *Site, the receiver and the arguments.
	Func reflect.Value
}

// box is comparable exactly when Go's interface value would be.
type box struct {
	typ   *Type
	value any
}

// errorBox is the box of a type that has an Error method.
type errorBox struct{ box }

const stringMethod = "func() string"

// Box puts a value of one of the source's own types into an interface.
func Box(t *Type, value any) any {
	if t.has("Error", stringMethod) {
		return BoxError(t, value)
	}
	return box{t, value}
}

// BoxError is Box for a type that implements error.
func BoxError(t *Type, value any) error { return errorBox{box{t, value}} }

// open returns what an interface holds, and its Type if it was boxed.
func open(x any) (any, *Type) {
	switch b := x.(type) {
	case box:
		return b.value, b.typ
	case errorBox:
		return b.value, b.typ
	}
	return x, nil
}

// Unbox returns the value that an interface holds, for code that needs only its structure.
func Unbox(x any) any {
	value, _ := open(x)
	return value
}

func (t *Type) has(name, signature string) bool {
	return t != nil && t.Methods[name].Signature == signature
}

// call calls a method on behalf of the standard library, which has no Site to pass on.
func (t *Type) call(name string, in ...reflect.Value) reflect.Value {
	return t.Methods[name].Func.Call(append([]reflect.Value{reflect.ValueOf(new(Site))}, in...))[0]
}

// MarshalJSON makes a box invisible to JSON. The outer encoder escapes HTML if it is to.
func (b box) MarshalJSON() ([]byte, error) {
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(b.value)
	return data.Bytes(), err
}

func (b errorBox) Error() string { return b.typ.call("Error", reflect.ValueOf(b.value)).String() }

func (b errorBox) Unwrap() error {
	if !b.typ.has("Unwrap", "func() error") {
		return nil
	}
	err, _ := b.typ.call("Unwrap", reflect.ValueOf(b.value)).Interface().(error)
	return err
}

func typeName(x any) string {
	if _, t := open(x); t != nil {
		return t.Name
	}
	return fmt.Sprintf("%T", x)
}

// holds reports whether x.(t) succeeds.
func holds(t *Type, x any) bool {
	value, dynamic := open(x)
	switch {
	case x == nil:
		return false
	case t.Go.Kind() == reflect.Interface:
		for name, wanted := range t.Methods {
			if dynamic == nil {
				if m := reflect.ValueOf(x).MethodByName(name); !m.IsValid() || m.Type().String() != wanted.Signature {
					return false
				}
			} else if !dynamic.has(name, wanted.Signature) {
				return false
			}
		}
		return true
	case t.Own:
		return dynamic == t
	}
	return dynamic == nil && reflect.TypeOf(value) == t.Go
}

// As is *to, ok = x.(t).
func As(t *Type, x, to any) bool {
	target := reflect.ValueOf(to).Elem()
	if !holds(t, x) {
		target.SetZero()
		return false
	}
	if t.Go.Kind() != reflect.Interface {
		x = Unbox(x)
	}
	target.Set(reflect.ValueOf(x))
	return true
}

// Assert is *to = x.(t).
func Assert(t *Type, x, to any) {
	if As(t, x, to) {
		return
	}
	held := "nil"
	if x != nil {
		held = typeName(x)
	}
	panic(fmt.Sprintf("interface conversion: interface {} is %s, not %s", held, t.Name))
}

// Invoke calls a method through an interface. Its arguments are a *Site, the
// interface and the method's own, with variadic ones as a slice.
func Invoke(name string, in []reflect.Value) []reflect.Value {
	value, t := open(in[1].Interface())
	if NotNil(value); t != nil {
		in[1] = reflect.ValueOf(value)
		return t.Methods[name].Func.Call(in)
	}
	method := reflect.ValueOf(value).MethodByName(name)
	if method.Type().IsVariadic() {
		return method.CallSlice(in[2:])
	}
	return method.Call(in[2:])
}
