// Package link gives a lowered unit's symbols their values and hands it to
// yaegi. It is the only package that touches the interpreter. The types that it
// makes are never freed, so it belongs in a worker and not in a node.
package link

import (
	"fmt"
	"go/constant"
	"go/types"
	"io"
	"io/fs"
	"reflect"
	"strings"

	"github.com/traefik/yaegi/interp"

	"github.com/skein/skein/internal/dialect/check"
	"github.com/skein/skein/internal/dialect/library"
	"github.com/skein/skein/internal/dialect/lower"
	"github.com/skein/skein/internal/dialect/rt"
)

// Environment is all that a unit can reach beyond the library.
type Environment struct {
	// Stdout gets what fmt.Print and its kin print.
	Stdout io.Writer
	// Supplied holds functions, and pointers to variables, by the name of their Native.
	Supplied map[string]any
}

// Module is a unit that is ready to run. Its functions take an *rt.Site first.
type Module struct {
	Init  func(*rt.Site)
	Entry any
}

type linker struct {
	eraser
	Environment
	symbols map[string]reflect.Value
}

// noFiles keeps yaegi from looking for source on disk.
type noFiles struct{}

func (noFiles) Open(string) (fs.File, error) { return nil, fs.ErrNotExist }

// Link compiles a unit. It runs none of the source's code.
func Link(unit *lower.Unit, environment Environment) (*Module, error) {
	l := linker{Environment: environment, symbols: map[string]reflect.Value{}}
	for i, t := range unit.Types {
		l.symbols[fmt.Sprint("T", i)] = reflect.Zero(reflect.PointerTo(l.erase(t)))
	}
	for i, c := range unit.Constants {
		l.symbols[fmt.Sprint("K", i)] = l.constant(c)
	}
	for i, native := range unit.Natives {
		l.symbols[fmt.Sprint("N", i)] = l.native(native)
	}
	described := make([]rt.Type, len(unit.Descriptors))
	for i := range described {
		l.symbols[fmt.Sprint("D", i)] = reflect.ValueOf(&described[i])
	}

	interpreter := interp.New(interp.Options{
		Stdin: strings.NewReader(""), Stdout: io.Discard, Stderr: io.Discard, SourcecodeFilesystem: noFiles{},
	})
	if err := interpreter.Use(interp.Exports{lower.Symbols + "/" + lower.Symbols: l.symbols}); err != nil {
		return nil, err
	}
	if _, err := interpreter.Eval(unit.Source); err != nil {
		return nil, err
	}
	functions := interpreter.Symbols(lower.Package)[lower.Package]
	for i, d := range unit.Descriptors {
		described[i] = l.describe(d, described, functions)
	}
	return &Module{Init: functions[lower.Init].Interface().(func(*rt.Site)), Entry: functions[lower.Entry].Interface()}, nil
}

func (l *linker) constant(c lower.Constant) reflect.Value {
	v := reflect.New(l.erase(c.Type)).Elem()
	switch {
	case v.CanInt():
		n, _ := constant.Int64Val(constant.ToInt(c.Value))
		v.SetInt(n)
	case v.CanUint():
		n, _ := constant.Uint64Val(constant.ToInt(c.Value))
		v.SetUint(n)
	case v.Kind() == reflect.Float32:
		x, _ := constant.Float32Val(constant.ToFloat(c.Value))
		v.SetFloat(float64(x) + 0) // a constant is never -0
	case v.Kind() == reflect.Float64:
		x, _ := constant.Float64Val(constant.ToFloat(c.Value))
		v.SetFloat(x + 0)
	case v.Kind() == reflect.Bool:
		v.SetBool(constant.BoolVal(c.Value))
	default:
		v.SetString(constant.StringVal(c.Value))
	}
	// A value that is not addressable goes into an interface without being copied.
	return reflect.ValueOf(v.Interface())
}

func (l *linker) native(native lower.Native) reflect.Value {
	name := native.Name
	for _, symbol := range []any{l.Supplied[name], rt.Intrinsic(name), rt.Substitute(name, l.Stdout), library.Symbol(name)} {
		if symbol != nil {
			return reflect.Indirect(reflect.ValueOf(symbol))
		}
	}
	signature := l.erase(native.Signature)
	if method, ok := strings.CutPrefix(name, lower.Invoke); ok {
		return reflect.MakeFunc(signature, func(in []reflect.Value) []reflect.Value { return rt.Invoke(method, in) })
	}
	if instance := library.Instance(name, signature); instance != nil {
		return reflect.ValueOf(instance)
	}
	if body := library.Generic(name); body != nil {
		var result reflect.Type
		if signature.NumOut() > 0 {
			result = signature.Out(0)
		}
		return reflect.MakeFunc(signature, func(in []reflect.Value) []reflect.Value { return body(in, result) })
	}
	method, _ := signature.In(0).MethodByName(name[strings.LastIndex(name, ".")+1:])
	return method.Func
}

func (l *linker) describe(d lower.Descriptor, all []rt.Type, functions map[string]reflect.Value) rt.Type {
	t := rt.Type{Name: check.TypeName(d.Type), Go: l.erase(d.Type), Own: lower.IsOwn(d.Type), Methods: map[string]rt.Method{}}
	for _, method := range d.Methods {
		t.Methods[method.Name] = rt.Method{Signature: check.TypeName(method.Signature), Func: functions[method.Func]}
	}
	if !t.Own {
		return t
	}
	switch under := d.Type.Underlying().(type) {
	case *types.Struct:
		for i, part := range d.Parts {
			t.Fields = append(t.Fields, rt.Field{Name: under.Field(i).Name(), Type: &all[part]})
		}
	case *types.Map:
		t.Key, t.Elem = &all[d.Parts[0]], &all[d.Parts[1]]
	case *types.Pointer, *types.Slice, *types.Array:
		t.Elem = &all[d.Parts[0]]
	}
	return t
}
