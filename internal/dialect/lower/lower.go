// Package lower translates accepted source into the few forms of Go that yaegi
// runs correctly. It makes text and tables; package link gives them values.
//
// The output is close to three-address code. A function is one flat block of
// assignments, labels and gotos, with at most one operation in a statement.
// Methods are functions. Every type, constant and outside function is a symbol
// of an imported package, so yaegi infers, converts and folds nothing.
//
// On each call, yaegi allocates every variable of the function and one more for
// each selector, index and call in it, reached or not. So variables are reused,
// and operators store straight into them.
package lower

import (
	"fmt"
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"strings"

	"golang.org/x/tools/go/types/typeutil"

	"github.com/skein/skein/internal/dialect/check"
	"github.com/skein/skein/internal/dialect/library"
)

// The names that lowered source and its linker agree on.
const (
	// Package is the lowered package's name, and Symbols the path that it imports its symbols from.
	Package = "lowered"
	Symbols = "symbols"
	// Init initializes the package and Entry is the source's entry point. Like
	// every lowered function, they take an *rt.Site first.
	Init  = "Init"
	Entry = "Entry"
	// Invoke starts the Name of a Native that calls the method so named through an interface.
	Invoke = "invoke."
	// Observe is the Name of the Native that is given the position of each host call when tracing.
	Observe = "trace.Observe"
)

// Unit is a lowered package.
type Unit struct {
	Source string
	// The symbols T0, K0, N0 and D0 are the first of Types, Constants, Natives and Descriptors.
	Types       []types.Type
	Constants   []Constant
	Natives     []Native
	Descriptors []Descriptor
	// Sites gives the "file:line" of each rt.Site.
	Sites []string
}

// Constant is a typed constant.
type Constant struct {
	Type  types.Type
	Value constant.Value
}

// Native is a compiled function, method or variable.
type Native struct {
	// Name is as library.Name gives it, or names a function of package rt.
	Name string
	// Signature is that of a generic function's instance, of an invocation, or of a method with its receiver first.
	Signature *types.Signature
}

// Descriptor describes a type that is needed at run time.
type Descriptor struct {
	Type types.Type
	// Parts are the descriptors of an own type's key and element, or of its fields.
	Parts []int
	// Methods are those of an own type, or those that an interface demands.
	Methods []Method
}

// Method is a method of a Descriptor.
type Method struct {
	Name      string
	Signature types.Type
	// Func names the lowered function that takes the receiver after the site. An interface has none.
	Func string
}

type lowerer struct {
	*check.Package
	*frame
	facts
	unit  Unit
	trace bool
	out   strings.Builder
	// todo writes the functions that have been named and not yet written.
	todo []func()

	typeNames, descriptors typeutil.Map
	symbols                map[string]string
	sites                  map[string]int
	functions              map[*types.Func]string
	variables              map[*types.Var]value
	// hoisted holds the results of calls until the expression around them is lowered.
	hoisted map[ast.Expr][]value
	serial  int
}

// Lower translates a package. With trace, each host call is announced to the Native named Observe.
func Lower(pkg *check.Package, trace bool) *Unit {
	l := &lowerer{
		Package: pkg, facts: gather(pkg), trace: trace,
		symbols: map[string]string{}, sites: map[string]int{}, functions: map[*types.Func]string{},
		variables: map[*types.Var]value{}, hoisted: map[ast.Expr][]value{},
	}
	fmt.Fprintf(&l.out, "package %s\nimport . %q\n", Package, Symbols)
	l.siteOf(pkg.Entry.Pos())
	l.function(pkg.Entry)
	l.todo = append(l.todo, l.initializer)
	for i := 0; i < len(l.todo); i++ {
		l.todo[i]()
	}
	l.unit.Source = l.out.String()
	return &l.unit
}

func (l *lowerer) unique(prefix string) string {
	l.serial++
	return fmt.Sprint(prefix, l.serial)
}

func (l *lowerer) initializer() {
	l.declare(Init, nil, nil, func([]value) {
		for _, initializer := range l.Info.InitOrder {
			scope := l.enter()
			for i, v := range l.values([]ast.Expr{initializer.Rhs}, len(initializer.Lhs)) {
				l.store(l.variable(initializer.Lhs[i]), v)
			}
			l.leave(scope)
		}
		for _, function := range l.inits {
			l.callOwn(function, nil)
		}
	})
}

// intern returns the symbol that stands for key, making it the first time.
func (l *lowerer) intern(key string, make func() string) string {
	if l.symbols[key] == "" {
		l.symbols[key] = make()
	}
	return l.symbols[key]
}

func (l *lowerer) typeName(t types.Type) string {
	if name, ok := l.typeNames.At(t).(string); ok {
		return name
	}
	name := fmt.Sprint("T", len(l.unit.Types))
	l.typeNames.Set(t, name)
	l.unit.Types = append(l.unit.Types, t)
	return name
}

func (l *lowerer) constant(t types.Type, c constant.Value) value {
	name := l.intern("constant "+l.typeName(t)+" "+c.ExactString(), func() string {
		l.unit.Constants = append(l.unit.Constants, Constant{t, c})
		return fmt.Sprint("K", len(l.unit.Constants)-1)
	})
	return value{text: name, typ: t, stable: true, constant: true}
}

func (l *lowerer) integer(t types.Type, n int64) value { return l.constant(t, constant.MakeInt64(n)) }

func (l *lowerer) global(t types.Type) string {
	name := l.unique("g")
	fmt.Fprintf(&l.out, "var %s %s\n", name, l.typeName(t))
	return name
}

// zero returns the zero value of t, as a package variable that nothing stores into.
func (l *lowerer) zero(t types.Type) value {
	return value{text: l.intern("zero "+l.typeName(t), func() string { return l.global(t) }), typ: t, stable: true}
}

func (l *lowerer) native(name string, signature *types.Signature) string {
	key := "native " + name
	if signature != nil {
		key += " " + l.typeName(signature)
	}
	return l.intern(key, func() string {
		l.unit.Natives = append(l.unit.Natives, Native{name, signature})
		return fmt.Sprint("N", len(l.unit.Natives)-1)
	})
}

func (l *lowerer) line(pos token.Pos) string {
	at := l.Position(pos)
	return fmt.Sprintf("%s:%d", at.Filename, at.Line)
}

func (l *lowerer) siteOf(pos token.Pos) int {
	line := l.line(pos)
	if _, known := l.sites[line]; !known {
		l.sites[line] = len(l.unit.Sites)
		l.unit.Sites = append(l.unit.Sites, line)
	}
	return l.sites[line]
}

// IsOwn reports whether the run-time type of t's values says less than t does,
// so that they must be boxed to go into an interface.
func IsOwn(t types.Type) bool {
	switch t := types.Unalias(t).(type) {
	case *types.Named:
		return library.GoType(t) == nil
	case *types.Struct:
		return true
	case *types.Interface:
		return !t.Empty()
	case *types.Signature:
		if t.Variadic() {
			return true
		}
	}
	for _, part := range check.Parts(t) {
		if IsOwn(part) {
			return true
		}
	}
	return false
}

// descriptor returns the symbol of t's *rt.Type.
func (l *lowerer) descriptor(t types.Type) value {
	return value{text: fmt.Sprint("D", l.describe(t)), stable: true}
}

func (l *lowerer) describe(t types.Type) int {
	if index, ok := l.descriptors.At(t).(int); ok {
		return index
	}
	index := len(l.unit.Descriptors)
	l.descriptors.Set(t, index)
	l.unit.Descriptors = append(l.unit.Descriptors, Descriptor{})
	d := Descriptor{Type: t}
	if IsOwn(t) {
		for _, part := range check.Parts(t.Underlying()) {
			d.Parts = append(d.Parts, l.describe(part))
		}
	}
	if IsOwn(t) || types.IsInterface(t) {
		for selection := range types.NewMethodSet(t).Methods() {
			method := Method{Name: selection.Obj().Name(), Signature: selection.Type()}
			if !types.IsInterface(t) {
				method.Func = l.thunk(selection)
			}
			d.Methods = append(d.Methods, method)
		}
	}
	l.unit.Descriptors[index] = d
	return index
}
