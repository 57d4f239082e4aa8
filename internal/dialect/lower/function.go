package lower

import (
	"fmt"
	"go/ast"
	"go/types"
	"strings"

	"github.com/skein/skein/internal/dialect/check"
	"github.com/skein/skein/internal/dialect/library"
)

var (
	anyType    = types.Universe.Lookup("any").Type()
	errorType  = types.Universe.Lookup("error").Type()
	boolType   = types.Typ[types.Bool]
	intType    = types.Typ[types.Int]
	floatType  = types.Typ[types.Float64]
	stringType = types.Typ[types.String]
	runeType   = types.Typ[types.Int32]
	siteType   = types.Typ[types.Int32]
)

// activation is the state of one function of the source while its body is lowered.
type activation struct {
	body    *ast.BlockStmt
	results *types.Tuple
	// caller is set if the function is inlined. It then returns by storing into outputs and jumping to exit.
	caller  *activation
	outputs []value
	exit    label

	labels map[types.Object]label
	// breakable are the loops and switches around the statement being lowered.
	breakable []breakable
}

// build returns the text of a function from its parameters on. A declared
// function takes the site first, and a closure uses that of the function around it.
func (l *lowerer) build(declared bool, in, out []types.Type, write func(parameters []value)) string {
	outer := l.frame
	l.frame = &frame{free: map[string][]*slot{}, site: -1, end: l.newLabel()}
	var list, results []string
	if declared {
		list = append(list, "site "+l.typeName(types.NewPointer(siteType)))
	}
	parameters := make([]value, len(in))
	for i, t := range in {
		s := &slot{name: l.unique("p"), typeName: l.typeName(t)}
		list, parameters[i] = append(list, s.name+" "+s.typeName), value{text: s.name, typ: t, slot: s, stable: true}
	}
	for _, t := range out {
		results = append(results, l.typeName(t))
	}
	write(parameters)
	l.place(l.end)
	body := l.render()
	l.frame = outer
	return fmt.Sprintf("(%s) (%s) %s", strings.Join(list, ", "), strings.Join(results, ", "), body)
}

func (l *lowerer) declare(name string, in, out []types.Type, write func(parameters []value)) {
	text := l.build(true, in, out, write)
	fmt.Fprintf(&l.out, "func %s%s\n", name, text)
}

func (l *lowerer) closure(t types.Type, write func(parameters []value)) value {
	signature := t.Underlying().(*types.Signature)
	return l.compute(t, "func%s", l.build(false, check.Parts(signature.Params()), check.Parts(signature.Results()), write))
}

// inputs returns a function's receiver, if it has one, and its parameters.
func inputs(signature *types.Signature) []*types.Var {
	var all []*types.Var
	if signature.Recv() != nil {
		all = append(all, signature.Recv())
	}
	for parameter := range signature.Params().Variables() {
		all = append(all, parameter)
	}
	return all
}

// function returns the lowered name of one of the source's functions or methods.
func (l *lowerer) function(f *types.Func) string {
	if name, ok := l.functions[f]; ok {
		return name
	}
	name := l.unique("f")
	if f == l.Entry {
		name = Entry
	}
	l.functions[f] = name
	l.todo = append(l.todo, func() {
		variables := inputs(f.Signature())
		in := make([]types.Type, len(variables))
		for i, v := range variables {
			// yaegi does not copy an argument that equals zero, which would turn -0.0 into 0.
			if in[i] = v.Type(); !check.Every(v.Type(), func(t types.Type) bool { return !isBasic(t, types.IsFloat) }) {
				in[i] = anyType
			}
		}
		l.declare(name, in, check.Parts(f.Signature().Results()), func(parameters []value) {
			for i, v := range variables {
				if in[i] != v.Type() {
					s := &slot{name: l.unique("p"), typeName: l.typeName(v.Type())}
					l.emit("%s := %s.(%s)", s.name, parameters[i].text, s.typeName)
					parameters[i] = value{text: s.name, typ: v.Type(), slot: s}
				}
			}
			if f == l.Entry {
				l.heat = 1
			}
			l.standalone(f.Signature(), l.bodies[f].Body, parameters)
		})
	})
	return name
}

// standalone lowers a function whose parameters are variables of the frame that are its alone.
func (l *lowerer) standalone(signature *types.Signature, body *ast.BlockStmt, parameters []value) {
	for i, v := range inputs(signature) {
		l.bind(v, parameters[i])
	}
	l.activate(&activation{body: body}, signature)
}

// activate lowers a function whose parameters have their homes.
func (l *lowerer) activate(a *activation, signature *types.Signature) {
	a.results, a.labels = signature.Results(), map[types.Object]label{}
	loops := l.loops
	l.activation = a
	for result := range signature.Results().Variables() {
		if result.Name() != "" {
			l.changes[result] = true
			l.defineZero(result)
		}
	}
	if l.jumps[a.body] {
		l.loops++
	}
	l.statement(a.body)
	l.activation, l.loops = a.caller, loops
}

// thunk returns the name of a function that calls a method of a boxed value.
func (l *lowerer) thunk(method *types.Selection) string {
	name := l.unique("M")
	l.todo = append(l.todo, func() {
		signature := method.Type().(*types.Signature)
		in := append([]types.Type{method.Recv()}, check.Parts(signature.Params())...)
		l.declare(name, in, check.Parts(signature.Results()), func(parameters []value) {
			pos := l.Entry.Pos()
			if !library.IsImported(method.Obj()) {
				pos = method.Obj().Pos()
			}
			l.finish(l.callMethod(method, l.receiver(parameters[0], method, pos), parameters[1:], pos))
		})
	})
	return name
}

// finish returns values from the frame.
func (l *lowerer) finish(results []value) {
	if len(results) == 0 {
		l.jump(l.end) // two paths to one bare return send yaegi into endless recursion
		return
	}
	if len(results) == 1 {
		if operation, ok := l.retract(results[0]); ok {
			results[0].text = operation
		}
	}
	l.emit("return %s", list(results))
}

func list(values []value) string {
	texts := make([]string, len(values))
	for i, v := range values {
		texts[i] = v.text
	}
	return strings.Join(texts, ", ")
}

func (l *lowerer) returnStatement(s *ast.ReturnStmt) {
	results := l.values(s.Results, l.results.Len())
	for i := range results {
		results[i] = l.assignable(results[i], l.results.At(i).Type())
	}
	if l.results.Len() > 0 && l.results.At(0).Name() != "" {
		for i := range results {
			results[i] = l.pin(results[i])
		}
		named := make([]value, l.results.Len())
		for i := range named {
			if named[i] = l.variable(l.results.At(i)); results != nil {
				l.move(named[i], results[i])
			}
		}
		results = named
	}
	if l.caller != nil {
		for i, result := range results {
			l.move(l.outputs[i], result)
		}
		l.jump(l.exit)
		return
	}
	if len(results) == 1 {
		results[0] = l.convert(results[0], l.results.At(0).Type())
	}
	l.finish(results)
}

// variable returns the value that names a variable of the source.
func (l *lowerer) variable(v *types.Var) value {
	if library.IsImported(v) {
		return l.compute(v.Type(), "%s", l.native(library.Name(v), nil))
	}
	if _, known := l.variables[v]; !known {
		l.variables[v] = value{text: l.global(v.Type()), typ: v.Type()}
	}
	return l.variables[v]
}

// bind makes v another name for home.
func (l *lowerer) bind(v *types.Var, home value) value {
	if home.typ, home.stable = v.Type(), !l.changes[v] && !l.escapes[v]; l.escapes[v] {
		home.slot = nil
	}
	l.variables[v] = home
	return home
}

// local gives a variable a home, and reports whether that is sure to hold zero.
func (l *lowerer) local(v *types.Var) (home value, isZero bool) {
	if !l.escapes[v] {
		s, isNew := l.allocate(v.Type())
		s.isTemporary = false
		s.uses++
		l.locals = append(l.locals, s)
		return l.bind(v, value{text: s.name, slot: s}), isNew && l.loops == 0
	}
	s := &slot{name: l.unique("v"), typeName: l.typeName(v.Type()), uses: 1}
	if l.loops > 0 {
		// Each time that this runs, it makes a new variable.
		l.emit("var %s %s", s.name, s.typeName)
	} else {
		l.slots = append(l.slots, s)
	}
	return l.bind(v, value{text: s.name}), true
}

func (l *lowerer) defineZero(v *types.Var) {
	if home, isZero := l.local(v); !isZero {
		l.move(home, l.zero(v.Type()))
	}
}

func (l *lowerer) define(v *types.Var, initial value) {
	initial = l.assignable(initial, v.Type())
	home, _ := l.local(v)
	l.move(home, initial)
}
